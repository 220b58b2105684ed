import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { Trust } from "../../host/addons/trust/trust.ts";
import type { TrustOffer } from "../../protocol/trust.ts";
import { usageError } from "../command.ts";
import { EXIT } from "../exit.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";

interface Flags {
  list?: boolean;
  revoke?: boolean;
  decline?: boolean;
  show?: boolean;
  yes?: boolean;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description("let a folder's own skills, extensions, MCP servers and settings load")
    .argument("[dir]", "the folder")
    .option("--yes", "do not ask, even in a terminal")
    .addOption(new Option("--show", "only show what the folder brings").conflicts(["revoke", "list"]))
    .addOption(new Option("--revoke", "forget the answer for the folder").conflicts("list"))
    .addOption(
      new Option("--decline", "do not trust it, and keep its instructions from the agents too").conflicts([
        "show",
        "revoke",
        "list",
      ]),
    )
    .option("--list", "list the folders that you have answered for")
    .option("--json", "print JSON")
    .action(act);
}

async function act(typed: string | undefined, flags: Flags): Promise<void> {
  const { realPath } = await import("../../host/base/paths.ts");
  const { openHome } = await import("../../host/base/home.ts");
  const { Trust } = await import("../../host/addons/trust/trust.ts");
  const trust = new Trust(openHome(process.env));

  if (flags.list) return list(trust, flags);
  if (!typed) throw usageError("Name a folder.", 'Use "belay trust ." for this one, or --list.');

  const folder = realPath(resolve(typed));
  if (flags.revoke) {
    const revoked = (await trust.revoke(resolve(typed))) || (await trust.revoke(folder));
    return printNotice(revoked ? `${folder} is no longer trusted.` : `${folder} was not trusted.`);
  }

  const offer = await trust.offer(folder);
  if (flags.decline) {
    await trust.answer({ ...offer, trusted: false });
    return printNotice(`Declined ${folder}. Nothing of its own is loaded, not even its AGENTS.md.`);
  }

  process.stdout.write(flags.json ? jsonLine(offer) : describe(offer));
  if (flags.show) return;

  const isNews = offer.state !== "trusted" || offer.changed.length > 0;
  if (!flags.yes && process.stdin.isTTY && process.stderr.isTTY && isNews) {
    const { confirm } = await import("@clack/prompts");
    if ((await confirm({ message: "Trust this folder?", initialValue: false, output: process.stderr })) !== true) {
      process.exitCode = EXIT.failed;
      return printNotice("Nothing was changed.");
    }
  }
  await trust.answer({ ...offer, trusted: true });
  printNotice(`Trusted ${folder}. A change to its extensions, MCP servers or rules asks again.`);
}

function list(trust: Trust, { json }: Flags): void {
  const folders = trust.list();
  const lines = folders.map(({ folder, trusted }) => `${trusted ? "trusted " : "declined"}  ${exactLine(folder)}\n`);

  if (json) process.stdout.write(jsonLine(folders));
  else if (folders.length === 0) printNotice("No folder is trusted.");
  else process.stdout.write(lines.join(""));
}

const STATES: Record<TrustOffer["state"], string> = {
  empty: "brings nothing of its own",
  unasked: "is not trusted yet",
  trusted: "is trusted",
  changed: "has changed since you trusted it",
  declined: "was declined",
};

function describe(offer: TrustOffer): string {
  const servers = offer.servers.flatMap(({ name, command, details }) => [
    `${name}: ${command}`,
    ...details.map((detail) => `  ${detail}`),
  ]);
  const sections = Object.entries({
    Changed: offer.changed,
    "MCP servers, which get this folder and the paths and hosts that they name": servers,
    Extensions: offer.extensions,
    Skills: offer.skills,
    "Prompt templates": offer.templates,
    Subagents: offer.subagents,
    "Other agents' settings, which can run code and turn their questions off": offer.agentSettings,
    "Deny rules": offer.rules,
    "Ignored, since a workspace can only tighten your rules": offer.ignored,
    "Not loaded": offer.problems,
  });

  const lines = sections
    .filter(([, items]) => items.length > 0)
    .flatMap(([title, items]) => ["", `${title}:`, ...items.map((item) => `  ${item}`)]);
  return `${[`${offer.folder} ${STATES[offer.state]}.`, ...lines].map(exactLine).join("\n")}\n`;
}
