import type { Command } from "commander";
import type { Host } from "../../host/host.ts";
import type { ExtensionInfo, ExtensionListing } from "../../protocol/extensions.ts";
import { type Build, withHost } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";
import { noteWithheld, offerHere } from "../trust-notice.ts";

const STATES = { on: "on", partial: "works in part", idle: "has no effect", broken: "broken", off: "off" };

export function define(command: Command, build: Build): void {
  command.description("list extensions");
  command
    .command("list", { isDefault: true })
    .description("load your extensions, and this folder's if it is trusted, and say what each offers")
    .option("--json", "print one JSON object")
    .action(({ json }: { json?: boolean }) => withHost(build, { attended: false }, (host) => list(host, json)));
}

async function list({ extensions, trust }: Host, json = false): Promise<void> {
  const offer = await offerHere(trust);
  const listing = await extensions.list(offer?.folder);
  const lines = listing.extensions.flatMap((extension) => describe(extension, listing));

  if (json) process.stdout.write(jsonLine(listing));
  else if (lines.length === 0) printNotice(`There are no extensions. Yours go in ${listing.folder}.`);
  else process.stdout.write(lines.map((line) => `${exactLine(line)}\n`).join(""));
  noteWithheld(offer, "extensions");
}

function describe(extension: ExtensionInfo, { extensions, conflicts }: ExtensionListing): string[] {
  const { key, name, source, state, config, error, warnings, tools, commands, flags, hooks, routes } = extension;
  const lists = {
    tools,
    commands: commands.map(({ name }) => `/${name}`),
    flags: flags.map(({ name }) => name),
    hooks,
    routes,
    skills: extension.skills,
    templates: extension.templates.map((name) => `/${name}`),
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
  return [`${name}  (${source}, ${STATES[state]})`, ...details.map((detail) => `    ${detail}`)];
}
