import type { EventOf } from "../../protocol/events.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Store } from "../store/store.ts";
import { recoverWrite } from "../tools/files/save.ts";
import { INDETERMINATE, lapseText, NOT_STARTED } from "./wording.ts";

type Settlement = Pick<EventOf<"call.settled">, "state" | "output" | "operationId" | "decision">;

/** Says what became of a call that has no recorded end. It never runs the call. */
export async function settleFromEvidence(store: Store, call: ToolCall): Promise<Settlement> {
  const { operationId } = call;
  if (call.status === "Confirming") {
    return { state: "denied", output: lapseText("restart"), decision: { allowed: false, by: "restart" } };
  }

  // A call that can change something is in the ledger before it starts, so one that is not there changed nothing.
  const row = operationId && store.ledger.get(operationId);
  if (!row) return { state: "not_started", output: NOT_STARTED };
  if (!row.evidence) return { state: "indeterminate", output: INDETERMINATE, operationId };

  const state = await recoverWrite(row.evidence, row.operationId);
  const output = { completed: row.evidence.summary, not_started: NOT_STARTED, indeterminate: INDETERMINATE }[state];
  return { state, output, operationId };
}
