import { resolve } from "node:path";
import type { FileChange } from "../../../protocol/changes.ts";
import type { Run } from "../../../protocol/conversations.ts";
import type { Event, EventBody } from "../../../protocol/events.ts";
import { notFound } from "../../../protocol/failure.ts";
import { sumContacts } from "../../../protocol/hosts.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Message, ToolCall } from "../../../protocol/messages.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Check, RanCommand, Receipt } from "../../../protocol/receipt.ts";
import { reduceMessage } from "../../../protocol/reducer/message.ts";
import { sumOf } from "../../../protocol/usage-sums.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { Store } from "../../store/store.ts";

const MOST_LISTED = 200;
const COMMAND_CHARS = 1000;

/** Lists what changed while the background jobs of these runs worked. */
export type JobChanges = (runIds: RunId[]) => Promise<FileChange[]>;

/** A turn that is still going, or that an earlier release stored, gets its receipt made now. A job may outlast its turn. */
export async function readReceipt(
  store: Store,
  id: ConversationId,
  wanted: number | undefined,
  jobChanges: JobChanges,
): Promise<Receipt> {
  const turn = wanted ?? store.conversation(id).state.turn;
  const runs = store.runs.ofTurn(id, turn);
  const last = runs.findLast(({ kind }) => kind === "reply" || kind === "shell");
  if (!last) throw notFound(turn === 0 ? say("conversations.noTurnYet") : say("conversations.noTurn", { turn }));
  return withJobs(last.receipt ?? (await compile(store, runs, [], 0)), runs, jobChanges);
}

/** For a run that is ending. `closing` is what is about to be stored with its end. */
export async function writeReceipt(
  store: Store,
  run: Run,
  closing: EventBody[],
  jobChanges?: JobChanges,
): Promise<Receipt> {
  const runs = [...store.runs.ofTurn(run.conversationId, run.turn).filter(({ id }) => id !== run.id), run];

  // The disk also knows of the edits that commands made.
  const { workspace } = store.conversation(run.conversationId).extra;
  const sources = runs.flatMap(({ changes }) => changes?.files ?? []).filter(({ ignored }) => !ignored);
  const times = sources.map(({ path }) => Math.floor(inspect(resolve(workspace, path))?.mtimeMs ?? 0));
  return withJobs(await compile(store, runs, closing, Math.max(0, ...times)), runs, jobChanges);
}

/** These do not count as edits, or a server's log would make every check look out of date. */
async function withJobs(receipt: Receipt, runs: Run[], jobChanges: JobChanges | undefined): Promise<Receipt> {
  const found = (await jobChanges?.(runs.map(({ id }) => id))) ?? [];
  if (found.length === 0) return receipt;

  const ofCalls = mergeFiles(runs);
  const paths = new Set(ofCalls.map(({ path }) => path));
  return { ...receipt, ...listFiles(runs, [...ofCalls, ...found.filter(({ path }) => !paths.has(path))]) };
}

function listFiles(runs: Run[], files: FileChange[]): Pick<Receipt, "files" | "totalFiles"> {
  const unlisted = runs.reduce((sum, { changes }) => sum + (changes ? changes.total - changes.files.length : 0), 0);
  return { files: files.slice(0, MOST_LISTED), totalFiles: files.length + unlisted };
}

async function compile(store: Store, runs: Run[], closing: EventBody[], changedOnDiskAt: number): Promise<Receipt> {
  const { conversationId, turn, seq } = runs[0] as Run;
  const isOfTurn = ({ runId }: { runId?: string | null }): boolean => runs.some(({ id }) => id === runId);
  const ownCalls = store.messages
    .toolGroups(conversationId, seq)
    .filter(isOfTurn)
    .map((group) => closing.reduce(applyTo, group))
    .flatMap((group) => (group.type === "tool_group" ? group.content : []));
  const delegated = callsOfSubagents(store, runs);
  const byEnd = (one: ToolCall, other: ToolCall): number => (one.endedAt ?? 0) - (other.endedAt ?? 0);
  const calls = delegated.length > 0 ? [...ownCalls, ...delegated].sort(byEnd) : ownCalls;
  const contacts = sumContacts(
    store.events
      .ofTypes(conversationId, ["hosts.contacted"], seq)
      .filter(isOfTurn)
      .flatMap((event) => event.contacts),
  );

  const commands = calls.filter(
    ({ preview, startedAt, state }) => preview?.kind === "command" && preview.shell !== false && startedAt && state,
  );
  const edits = ownCalls.filter(({ preview, state }) => preview?.kind === "diff" && state === "completed");
  const editedAt = Math.max(changedOnDiskAt, edits.at(-1)?.endedAt ?? 0);
  const gaps = runs.flatMap(({ changes }) => changes?.uncovered ?? []);
  const uncovered = new Map(gaps.map((gap) => [JSON.stringify(gap), gap]));
  const usage = sumOf(runs.map((run) => run.usage));

  return {
    turn,
    ...listFiles(runs, mergeFiles(runs)),
    uncovered: uncovered.size > 0 ? [...uncovered.values()] : undefined,
    commands: commands.slice(-MOST_LISTED).map(describeCommand),
    totalCommands: commands.length,
    checks: commands.length > 0 ? await pickChecks(commands, editedAt) : [],
    hosts: contacts.filter(({ connections }) => connections > 0).map(({ host }) => host),
    refusals: calls.flatMap(refusalsOf).slice(-MOST_LISTED),
    unknown: calls.filter(({ state }) => state === "indeterminate").length,
    cost: usage.unpriced > 0 ? null : usage.cost,
    usage,
    durationMs: runs.reduce(addDuration, 0),
  };
}

/** Those that ended in this turn. What they changed is among its files once it is merged. */
function callsOfSubagents(store: Store, runs: Run[]): (ToolCall & Pick<RanCommand, "subagent">)[] {
  const { conversationId, seq } = runs[0] as Run;
  if (!store.conversation(conversationId).state.subagents) return [];

  const ends = store.events
    .ofTypes(conversationId, ["call.settled"], seq)
    .filter(({ subagent, runId }) => subagent && runs.some(({ id }) => id === runId));
  return [...Map.groupBy(ends, ({ messageId }) => messageId)].flatMap(([messageId, events]) => {
    const group = store.messages.get(messageId);
    const calls = group?.type === "tool_group" ? group.content : [];
    return events.flatMap(({ index, subagent }) => (calls[index] ? { ...calls[index], subagent: subagent?.name } : []));
  });
}

/** An earlier run's own receipt leaves out the time for which its process was dead. */
function addDuration(sum: number, { receipt, startedAt, endedAt }: Run): number {
  return receipt?.durationMs ?? sum + (endedAt ?? Date.now()) - startedAt;
}

function applyTo(group: Message, body: EventBody): Message {
  const isOwn = body.type === "call.settled" && body.messageId === group.id;
  return isOwn ? reduceMessage(group, { ...body, at: Date.now() } as Event) : group;
}

function describeCommand({
  target,
  description,
  jobEnd,
  exitCode = jobEnd?.exitCode,
  state = "canceled",
  subagent,
}: ToolCall & Pick<RanCommand, "subagent">): RanCommand {
  return { command: shorten(target ?? description), exitCode: exitCode ?? null, state, subagent };
}

function refusalsOf({ name: tool, target, description, decision, further = [] }: ToolCall): Receipt["refusals"] {
  const asked = [{ wants: target ?? description, decision }, ...further];
  return asked.flatMap(({ wants, decision }) =>
    decision?.allowed === false ? { tool, target: shorten(wants), by: decision.by } : [],
  );
}

/** A linter that passes must not hide a test that failed before it, so each kind is told by itself. */
async function pickChecks(commands: ToolCall[], editedAt: number): Promise<Check[]> {
  const { findCheck } = await import("./checks.ts");
  const latest = new Map<string, Check>();

  for (const call of commands) {
    const found = await findCheck(call.target ?? call.description);
    if (!found) continue;

    const ran = describeCommand(call);
    const hasPassed = ran.exitCode === 0 && found.showsThrough;
    const result = ran.state === "failed" || ran.exitCode ? "failed" : hasPassed ? "passed" : "unknown";
    const afterLastEdit = (call.endedAt ?? 0) >= editedAt;
    latest.delete(found.words);
    latest.set(found.words, { ...ran, kind: found.kind, result, afterLastEdit });
  }

  return (["test", "other"] as const).flatMap((kind) => {
    const ofKind = [...latest.values()].filter((check) => check.kind === kind);
    const current = ofKind.filter(({ afterLastEdit }) => afterLastEdit);
    return current.length > 0 ? current.slice(-MOST_LISTED) : ofKind.slice(-1);
  });
}

/** A turn that was continued has a list for each of its runs. */
function mergeFiles(runs: Run[]): FileChange[] {
  const merged = new Map<string, FileChange>();

  for (const change of runs.flatMap(({ changes }) => changes?.files ?? [])) {
    const { path, ignored } = change;
    const earlier = merged.get(path)?.kind;
    if (earlier === "added" && change.kind === "deleted") merged.delete(path);
    else if (!earlier) merged.set(path, change);
    else
      merged.set(path, {
        path,
        ignored,
        kind: earlier === "added" ? earlier : change.kind === "deleted" ? "deleted" : "modified",
      });
  }
  return [...merged.values()];
}

function shorten(text: string): string {
  return text.slice(0, COMMAND_CHARS).toWellFormed();
}
