import type { Command } from "commander";
import type { Host } from "../../host/host.ts";
import { listOffers } from "../../protocol/extension-offers.ts";
import type { ExtensionInfo, ExtensionListing } from "../../protocol/extensions.ts";
import type { Added } from "../../protocol/skills.ts";
import { withInstaller } from "../adding.ts";
import { type Build, withHost } from "../command.ts";
import { EXIT } from "../exit.ts";
import { printExactLines, printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import { noteWithheld, offerHere } from "../trust-notice.ts";

const STATES = { on: "on", partial: "works in part", idle: "has no effect", broken: "broken", off: "off" };

export function define(command: Command, build: Build): void {
  command.description("list, add and remove extensions");
  command
    .command("list", { isDefault: true })
    .description("load your extensions, and this folder's if it is trusted, and say what each offers")
    .option("--json", "print one JSON object")
    .action(({ json }: { json?: boolean }) => withHost(build, { attended: false }, (host) => list(host, json)));

  command
    .command("add")
    .alias("install")
    .description("install a Pi package, and say what it offers; exits 1 if it cannot work")
    .argument("<source>", "an npm package, a git address, a folder, an archive or a script")
    .option("--replace", "update or overwrite the one that has its name")
    .action((source: string, { replace }: { replace?: boolean }) =>
      withInstaller(build, async (installer, host) => {
        printNotice("Installing…");
        await report(host, await installer.addExtension({ source, replace, cwd: process.cwd() }));
      }),
    );

  command
    .command("remove")
    .alias("uninstall")
    .description("delete one of your extensions, and what it was granted")
    .argument("<name>", "as listed, or its package's name")
    .action((name: string) =>
      withInstaller(build, async (installer) => printNotice(`Removed ${await installer.removeExtension(name)}.`)),
    );
}

async function report({ extensions }: Host, { names }: Added): Promise<void> {
  const listing = await extensions.list();
  for (const extension of listing.extensions.filter(({ key }) => names.includes(key))) {
    printExactLines(describe(extension, listing));
    if (extension.state !== "broken" && extension.state !== "idle") {
      printNotice(`Added ${extension.name}. Settings that it wants in ~/.pi/agent go in ${listing.settingsFolder}.`);
    } else {
      printNotice(`${extension.name} is installed, but does not work. "belay extensions remove" takes it out.`);
      process.exitCode = EXIT.failed;
    }
  }
}

async function list({ extensions, trust }: Host, json = false): Promise<void> {
  const offer = await offerHere(trust);
  const listing = await extensions.list(offer?.folder);
  const lines = listing.extensions.flatMap((extension) => describe(extension, listing));

  if (json) process.stdout.write(jsonLine(listing));
  else if (lines.length === 0)
    printNotice(`There are no extensions. Yours go in ${listing.folder}. "belay extensions add" installs one.`);
  else printExactLines(lines);
  noteWithheld(offer, "extensions");
}

function describe(extension: ExtensionInfo, { extensions, conflicts }: ExtensionListing): string[] {
  const { key, name, source, state, config, error, warnings } = extension;
  const lists = {
    ...Object.fromEntries(listOffers(extension)),
    "may read": config.read,
    "may write": config.write,
    "may use": [...(config.network ? ["the network"] : []), ...config.keys],
  };
  const nameOf = (winner: string | null): string => extensions.find(({ key }) => key === winner)?.name ?? "Belay";

  const details = [
    ...Object.entries(lists).flatMap(([title, items]) => (items.length > 0 ? `${title}: ${items.join(", ")}` : [])),
    ...conflicts
      .filter(({ loser }) => loser === key)
      .map(({ kind, name, winner }) => `The ${kind} ${name} is not used: ${nameOf(winner)} wins.`),
    ...warnings,
    ...(state === "idle" ? ["It loads, but has no tool, command or hook that Belay can use."] : []),
    ...(error?.split(/\s*\n\s*/) ?? []),
  ];
  const version = /^\d/.test(extension.version ?? "") ? ` ${extension.version}` : "";
  return [`${name}${version}  (${source}, ${STATES[state]})`, ...details.map((detail) => `    ${detail}`)];
}
