import { Argument, type Command, Option } from "commander";
import type { Effects } from "../../host/broker/effects.ts";
import { type Effect, EffectState } from "../../protocol/effects.ts";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import { type Build, usageError, withHost } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine, shorten } from "../terminal/text.ts";

const SHORT_ID = 8;

interface ListFlags {
  conversation?: string;
  state?: EffectState;
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command
    .description("list the calls that could change something, oldest first, and what became of each")
    .option("--conversation <id>", "only those of this conversation")
    .addOption(new Option("--state <state>", "only those in this state").choices(EffectState.options))
    .option(
      "--json",
      "print one JSON list of {operationId, conversationId, runId, toolCallId, tool, target, state, createdAt, settledAt}",
    )
    .action((flags: ListFlags) => withEffects(build, (effects, ids) => list(effects, ids, flags)));

  command
    .command("resolve")
    .description("say whether an indeterminate call happened; nothing is run")
    .argument("<operation-id>", "its id, or enough of the start to tell it from the others")
    .addArgument(new Argument("<finding>", "what you found").choices(["done", "partly", "not-done"]))
    .option("--note <text>", "tell the agent more, such as which part happened")
    .action((typed: string, finding: string, { note }: { note?: string }) =>
      withEffects(build, (effects) => {
        const id = completeEffect(typed, effects);
        effects.resolve(id, { done: finding === "partly" ? finding : finding === "done", note });
        printNotice(`Recorded ${id} as ${finding.replace("-", " ")}. The agent is told when the conversation goes on.`);
      }),
    );

  command
    .command("restore")
    .description("put back the git hooks, git configuration or .belay/ files that a command changed")
    .argument("<operation-id>", "its id, or enough of the start to tell it from the others")
    .action((typed: string) =>
      withEffects(build, async (effects) => {
        const aside = await effects.restoreAlert(completeEffect(typed, effects));
        printNotice(`Put back. What was taken away is kept in ${aside}.`);
      }),
    );
}

type Work = (effects: Effects, ids: ConversationId[]) => void | Promise<void>;

/** A whole host is started only if a run is open, since its process may have died and left calls to be settled. */
async function withEffects(build: Build, work: Work): Promise<void> {
  const { createEffects } = await import("../../host/broker/effects.ts");
  const { openHome } = await import("../../host/base/home.ts");
  const { openLog } = await import("../../host/base/log/log.ts");
  const { openDatabase } = await import("../../host/store/open.ts");
  const { Store } = await import("../../host/store/store.ts");

  const home = openHome(process.env);
  const store = new Store(openDatabase(home), openLog(home));
  try {
    const ids = store.conversations.list({ withSubagents: true }).map(({ id }) => id);
    if (store.owners.all().length === 0) await work(createEffects(home, store), ids);
    else await withHost(build, { attended: false }, async (host) => work(host.effects, ids));
  } finally {
    store.close();
  }
}

function list(effects: Effects, ids: ConversationId[], { conversation, state, json }: ListFlags): void {
  const conversationId = conversation === undefined ? undefined : complete(conversation, ids, "conversation");
  const found = effects.list({ conversationId, state });

  if (json) process.stdout.write(jsonLine(found));
  else if (found.length === 0) printNotice("There are no such calls.");
  else process.stdout.write(table(found));

  if (!json && found.some((effect) => effect.state === "indeterminate")) {
    printNotice("Check what an indeterminate call did, then: belay effects resolve OPERATION done|partly|not-done");
  }
}

function table(effects: Effect[]): string {
  const toolWidth = effects.reduce((widest, { tool }) => Math.max(widest, tool.length), "TOOL".length);
  const row = (operation: string, conversation: string, state: string, tool: string, target: string): string =>
    `${operation.padEnd(9)}  ${conversation.padEnd(12)}  ${state.padEnd(13)}  ${tool.padEnd(toolWidth)}  ${target}\n`;

  const rows = effects.map(({ operationId, conversationId, state, tool, target }) =>
    row(
      operationId.slice(0, SHORT_ID),
      conversationId.slice(0, SHORT_ID),
      state,
      exactLine(tool),
      exactLine(shorten(target, 200)),
    ),
  );
  return row("OPERATION", "CONVERSATION", "STATE", "TOOL", "TARGET") + rows.join("");
}

function completeEffect(typed: string, effects: Effects): OperationId {
  const ids = effects.list().map(({ operationId }) => operationId);
  return complete(typed, ids, "effect");
}

function complete<Id extends string>(typed: string, ids: Id[], noun: string): Id {
  const start = typed.trim().toLowerCase();
  const [match, ...others] = start ? ids.filter((id) => id.startsWith(start)) : [];
  if (!match) throw usageError(`There is no ${noun} "${typed}".`, '"belay effects" lists the ids.');
  if (others.length > 0) {
    throw usageError(
      `${others.length + 1} ${noun}s begin with "${typed}".`,
      "Give more of the id; --json shows it all.",
    );
  }
  return match;
}
