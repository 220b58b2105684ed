import type { AuditEntry } from "../../protocol/audit.ts";
import type { EventOf } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Store } from "../store/store.ts";

const OUTPUT_CHARS = 1000;

/** Every call on every branch, every rewind, and all that went wrong or ended early, in the order in which they happened. */
export function readAudit(store: Store, id: ConversationId): AuditEntry[] {
  const subagents = store.conversations.subagentsOf(store.conversation(id));
  const runs = subagents.length > 0 ? store.runs.ofConversation(id) : [];
  const entries: { seq: number; entry: AuditEntry }[] = [];

  for (const group of [id, ...subagents.map((one) => one.id)].flatMap((one) => store.messages.toolGroups(one))) {
    if (group.type !== "tool_group") continue;
    const subagent = subagents.find((one) => one.id === group.conversationId)?.name;
    const run = subagent ? runs.findLast(({ seq }) => seq < group.seq) : group.runId && store.runs.get(group.runId);
    const active = subagent && run ? Boolean(store.messages.get(run.askedIn)?.active) : group.active;
    const turn = run?.turn ?? 0;

    for (const { resultDisplay, ...call } of group.content) {
      const brief = { ...call, resultDisplay: resultDisplay.slice(0, OUTPUT_CHARS).toWellFormed() };
      const at = call.startedAt ?? call.endedAt ?? group.createdAt;
      entries.push({ seq: group.seq, entry: { kind: "call", at, turn, active, call: brief, subagent } });
    }
  }

  for (const event of store.events.ofTypes(id, ["rewind.done", "rewind.undone", "rewind.failed"])) {
    const { type, seq, at, rewind, restored, left } = event;
    const failed = type === "rewind.failed" || undefined;
    const undone = type === "rewind.undone" || (failed === true && rewind.undoes !== undefined);
    const { turn, what, only } = rewind;
    entries.push({ seq, entry: { kind: "rewind", at, undone, rewind: { turn, what, only }, restored, left, failed } });
  }

  for (const event of store.events.ofTypes(id, ["llm/request", "job.ended", "run.ended"])) {
    const entry = entryOf(event);
    if (entry) entries.push({ seq: event.seq, entry });
  }

  return entries.sort((one, other) => one.seq - other.seq).map(({ entry }) => entry);
}

function entryOf(event: EventOf<"llm/request" | "job.ended" | "run.ended">): AuditEntry | undefined {
  const { at, turn } = event;
  if (event.type === "job.ended") {
    const { id, command, status, exitCode } = event.job;
    return { kind: "job", at, job: { id, command, status, exitCode } };
  }
  if (event.type === "run.ended") {
    const { outcome, steered, failure, abandonedAt } = event;
    if (outcome === "finished" && !steered) return undefined;
    return { kind: "run", at: abandonedAt ?? at, turn, outcome, steered, failure };
  }

  const { route, model, outcome, status, requestId } = event.attempt;
  if (outcome === "ok" || outcome === "canceled") return undefined;
  return {
    kind: "request",
    at,
    turn,
    attempt: { route, model, outcome, status, requestId },
    subagent: event.subagent?.name,
  };
}
