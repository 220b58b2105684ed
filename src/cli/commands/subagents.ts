import { resolve } from "node:path";
import type { Command } from "commander";
import type { Conversation } from "../../protocol/conversations.ts";
import type { SubagentType } from "../../protocol/subagents.ts";
import { withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { findNamedOrNewest, shortId } from "../conversations/find.ts";
import { findFolder } from "../run/begin.ts";
import { describeUsage } from "../terminal/figures.ts";
import { printExactLines, printNotice, printProblem } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

interface Flags {
  cwd?: string;
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command.description("show a conversation's subagents, and the types that it can start");

  command
    .command("list", { isDefault: true })
    .description("list a conversation's subagents, each with its state and cost")
    .argument("[conversation]", "its id, or enough of the start (default: this folder's newest)")
    .option("--cwd <dir>", "the folder whose newest conversation is meant")
    .option("--json", "print one JSON list")
    .action((typed: string | undefined, { cwd, json }: Flags) =>
      withClient(build, { attended: false }, async (client) => {
        const parent = await findNamedOrNewest(client.api, typed, () => findFolder(cwd, client));

        const subagents = await client.api.listSubagents({ params: { conversationId: parent.id } });
        if (json) process.stdout.write(jsonLine(subagents));
        else if (subagents.length === 0) printNotice("That conversation has started no subagent.");
        else printExactLines(drawTree(parent, subagents));
      }),
    );

  command
    .command("types")
    .description("list Belay's types, those of the home, and those of the folder if it is trusted")
    .option("--cwd <dir>", "the folder; by default the current one")
    .option("--json", "print one JSON object")
    .action(({ cwd = ".", json }: Flags) =>
      withClient(build, { attended: false }, async ({ api }) => {
        const listing = await api.listSubagentTypes({ query: { folder: resolve(cwd) } });
        if (json) process.stdout.write(jsonLine(listing));
        else printExactLines(listing.types.flatMap(describeType));

        for (const { path, message } of listing.problems) printProblem(`${path} is not used. ${message}`);
        if (listing.problems.length > 0) process.exitCode = 1;
        const { state, subagents } = await api.getTrust({ query: { folder: resolve(cwd) } });
        if (subagents.length > 0 && state !== "trusted") printNotice('This folder has its own. See "belay trust".');
      }),
    );
}

function drawTree(parent: Conversation, subagents: Conversation[]): string[] {
  const lines = subagents.map(({ id, name, type, model, extra, state, status }, place) => {
    const branch = place === subagents.length - 1 ? "└" : "├";
    const phase = state.waiting > 0 ? "waiting" : (state.lastOutcome ?? status);
    const facts = [extra.parent?.type, type !== "builtin" && type, model, phase, describeUsage(state.usage)];
    return `${branch} ${shortId(id)}  ${name} · ${facts.filter(Boolean).join(" · ")}`;
  });
  return [`${shortId(parent.id)}  ${parent.name} · in all: ${describeUsage(parent.state.usage)}`, ...lines];
}

function describeType(type: SubagentType): string[] {
  const { name, description, path = "built in", agent, model, readOnly, tools, withoutTools, notes } = type;
  const facts = [
    readOnly ? "read-only" : "may change files",
    agent && `agent ${agent}`,
    model && `model ${model}`,
    tools && `tools: ${tools.join(", ") || "none"}`,
    withoutTools && `without: ${withoutTools.join(", ")}`,
    ...Object.entries(type.patterns ?? {}).map(([tool, only]) => `${tool} only for: ${only.join(", ")}`),
  ];
  return [
    `${name}  (${path})`,
    ...[description, facts.filter(Boolean).join(" · "), ...notes].map((line) => `  ${line}`),
  ];
}
