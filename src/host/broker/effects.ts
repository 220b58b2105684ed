import type { AuditEntry } from "../../protocol/audit.ts";
import type { Effect, EffectState, Finding } from "../../protocol/effects.ts";
import type { EventOf } from "../../protocol/events.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import { type Contact, sumContacts } from "../../protocol/hosts.ts";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Lapse } from "../../protocol/permission.ts";
import { say } from "../../protocol/phrases/say.ts";
import { asShown } from "../../protocol/terminal-text.ts";
import type { Home } from "../base/home.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { restoreProtected } from "../sandbox/protected-files/restore.ts";
import type { LedgerRow } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { recoverWrite } from "../tools/files/save.ts";
import { readAudit } from "./audit.ts";
import { INDETERMINATE, lapseText, NOT_STARTED, TASK_CUT_SHORT } from "./wording.ts";

const OUTPUT_CHARS = 4000;

/** It is for the model, and would push what the command printed out of sight. */
const STOP_NOTE = /^\[The command was stopped\..*\]$/m;

const FINDINGS = {
  true: { state: "completed", words: "did happen. Do not repeat it" },
  false: { state: "not_started", words: "did not happen. You may make it again" },
  partly: { state: "canceled", words: "happened in part. Find out what is left, and do only that" },
} as const;

type Settlement = Pick<EventOf<"call.settled">, "state" | "output" | "operationId" | "decision">;

/** The ledger, as a person reads it and rules on it. */
export interface Effects {
  list(filter?: { conversationId?: ConversationId; state?: EffectState }): Effect[];
  /** Takes the person's word on an indeterminate effect. It runs nothing. */
  resolve(id: OperationId, finding: Finding): void;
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
    throw notFound(say("changes.noEffect", { id }));
  }

  function resolve(id: OperationId, { done, note }: Finding): void {
    store.transaction(() => {
      const { conversationId, state, messageId, index, toolCallId, tool, target } = find(id);
      if (state !== "indeterminate") throw conflict(say("changes.nothingToResolve", { state }));

      const call = { messageId, index, toolCallId, tool, operationId: id };
      const found = FINDINGS[`${done}`];
      store.append(
        { conversationId },
        { type: "effect.resolved", ...call, state: found.state, note: note || undefined },
      );

      const said = note ? ` They add: ${note}` : "";
      const text = `The person checked the ${tool} call whose outcome was unknown (${target.slice(0, 500)}): it ${found.words}.${said}`;
      store.append({ conversationId }, { type: "note.added", text });
    });
  }

  function withOutput(effect: Effect): Effect {
    if (effect.state !== "indeterminate") return effect;

    const { messageId, index } = find(effect.operationId);
    const group = store.messages.get(messageId);
    const result = (group?.type === "tool_group" && group.content[index]?.resultDisplay) || "";
    const output = result
      .replace(INDETERMINATE, "")
      .replace(STOP_NOTE, "")
      .trimEnd()
      .slice(-OUTPUT_CHARS)
      .toWellFormed();
    return output ? { ...effect, output } : effect;
  }

  async function restoreAlert(id: OperationId): Promise<string> {
    const { conversationId, messageId, index } = find(id);
    const group = store.messages.get(messageId);
    const alert = group?.type === "tool_group" ? group.content[index]?.alert : undefined;
    if (!alert || alert.restored) throw conflict(say("changes.nothingToRestore"));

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
    list: (filter) => store.ledger.list(filter).map(withOutput),
    resolve,
    restoreAlert,
    hosts,
    audit: (id) => readAudit(store, id),
  };
}

/** Says what became of a call that has no recorded end. It never runs the call. With no `lapse`, its card stays open. */
export async function settleFromEvidence(
  store: Store,
  call: ToolCall,
  lapse: Lapse | undefined,
  printed = "",
): Promise<Settlement> {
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
  if (!row.evidence) {
    const output = [asShown(printed).trimEnd(), INDETERMINATE].filter(Boolean).join("\n");
    return { state: "indeterminate", output, operationId };
  }

  const state = await recoverWrite(row.evidence, row.operationId);
  const output = { completed: row.evidence.summary, not_started: NOT_STARTED, indeterminate: INDETERMINATE }[state];
  return { state, output, operationId };
}
