import type { AuditEntry } from "../../protocol/audit.ts";
import type { Effect, EffectState } from "../../protocol/effects.ts";
import type { EventOf } from "../../protocol/events.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import { type Contact, sumContacts } from "../../protocol/hosts.ts";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Lapse } from "../../protocol/permission.ts";
import type { Home } from "../base/home.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { restoreProtected } from "../sandbox/protected-files/restore.ts";
import type { LedgerRow } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { recoverWrite } from "../tools/files/save.ts";
import { INDETERMINATE, lapseText, NOT_STARTED, TASK_CUT_SHORT } from "./wording.ts";

const OUTPUT_CHARS = 1000;

type Settlement = Pick<EventOf<"call.settled">, "state" | "output" | "operationId" | "decision">;

/** The ledger, as a person reads it and rules on it. */
export interface Effects {
  list(filter?: { conversationId?: ConversationId; state?: EffectState }): Effect[];
  /** Takes the person's word on an indeterminate effect. It runs nothing. */
  resolve(id: OperationId, done: boolean): void;
  /** Does what a call's alert about protected files offers. Gives the folder that keeps what it removed. */
  restoreAlert(id: OperationId): Promise<string>;
  audit(id: ConversationId): AuditEntry[];
  /** Of all its turns, also those that were rewound: what was sent stays sent. */
  hosts(id: ConversationId): Contact[];
}

/** Runs work where a conversation's files are, which may be a draft. */
type Inside = (id: ConversationId, work: () => Promise<string>) => Promise<string>;

export function createEffects(home: Home, store: Store, inside: Inside = (_, work) => work()): Effects {
  function find(id: OperationId): LedgerRow {
    const row = store.ledger.get(id);
    if (row) return row;
    throw notFound(`There is no effect ${id}.`);
  }

  function resolve(id: OperationId, done: boolean): void {
    store.transaction(() => {
      const { conversationId, state, messageId, index, toolCallId, tool, target } = find(id);
      if (state !== "indeterminate") throw conflict(`The effect is ${state}, so there is nothing to resolve.`);

      const call = { messageId, index, toolCallId, tool, operationId: id };
      store.append({ conversationId }, { type: "effect.resolved", ...call, state: done ? "completed" : "not_started" });

      const finding = done ? "did happen. Do not repeat it" : "did not happen. You may make it again";
      const text = `The person checked the ${tool} call whose outcome was unknown (${target.slice(0, 500)}): it ${finding}.`;
      store.append({ conversationId }, { type: "note.added", text });
    });
  }

  async function restoreAlert(id: OperationId): Promise<string> {
    const { conversationId, messageId, index } = find(id);
    const group = store.messages.get(messageId);
    const alert = group?.type === "tool_group" ? group.content[index]?.alert : undefined;
    if (!alert || alert.restored) throw conflict("That call left nothing to restore.");

    const aside = await inside(conversationId, () =>
      restoreProtected(drawBoundary(home, store.conversation(conversationId)), id),
    );
    store.transaction(() => {
      store.append({ conversationId }, { type: "alert.restored", messageId, index });
      const text = alert.undone
        ? `The person has put back what was undone in ${alert.paths.join(", ")}.`
        : `The person has undone the changes in this report. Do not make them again: ${alert.text}`;
      store.append({ conversationId }, { type: "note.added", text });
    });
    return aside;
  }

  function hosts(id: ConversationId): Contact[] {
    const events = store.events.ofTypes(store.conversation(id).id, ["hosts.contacted"]);
    return sumContacts(events.flatMap(({ contacts }) => contacts));
  }

  return {
    list: (filter) => store.ledger.list(filter),
    resolve,
    restoreAlert,
    hosts,
    audit: (id) => readAudit(store, id),
  };
}

/** Every call on every branch, and every rewind, in the order in which they happened. */
function readAudit(store: Store, id: ConversationId): AuditEntry[] {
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

  return entries.sort((one, other) => one.seq - other.seq).map(({ entry }) => entry);
}

/** Says what became of a call that has no recorded end. It never runs the call. With no `lapse`, its card stays open. */
export async function settleFromEvidence(store: Store, call: ToolCall, lapse: Lapse | undefined): Promise<Settlement> {
  const { status, operationId, decision } = call;
  // One that was allowed and still waited had begun, and was asking for something further.
  const wasAllowed = decision?.allowed && decision.by !== "agent";
  if (status === "Confirming" && !wasAllowed) {
    if (!lapse) return { state: "not_started", output: NOT_STARTED };
    return { state: "denied", output: lapseText(lapse), decision: { allowed: false, by: lapse } };
  }

  // A call that can change something is in the ledger before it starts, so one that is not there changed nothing.
  const row = operationId && store.ledger.get(operationId);
  if (!row) return { state: "not_started", output: NOT_STARTED };
  // What a subagent did is in its own rows, and its merge is safe to try again.
  if (call.preview?.kind === "task") {
    const hasBegun = call.subagentId ?? call.preview.reportOf;
    return {
      state: hasBegun ? "canceled" : "not_started",
      output: hasBegun ? TASK_CUT_SHORT : NOT_STARTED,
      operationId,
    };
  }
  if (!row.evidence) return { state: "indeterminate", output: INDETERMINATE, operationId };

  const state = await recoverWrite(row.evidence, row.operationId);
  const output = { completed: row.evidence.summary, not_started: NOT_STARTED, indeterminate: INDETERMINATE }[state];
  return { state, output, operationId };
}
