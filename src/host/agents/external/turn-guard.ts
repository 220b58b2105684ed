import { type MessageId, newId, type OperationId } from "../../../protocol/ids.ts";
import type { Alert, ToolCall } from "../../../protocol/messages.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import type { Store } from "../../store/store.ts";
import { ownHistory } from "../own-history.ts";

const TOOL = "protected_files";

/** An agent that runs its own tools can change files at any moment, so what goes round a command goes round its turn. */
export async function guardTurn<Result>(
  store: Store,
  broker: RunBroker,
  boundary: Boundary,
  work: () => Promise<Result>,
): Promise<Result> {
  await using guard = new CheckpointGuard(broker);
  await guard.spanRun(boundary);

  const checkProtectedFiles = watchProtectedFiles({ script: "", boundary, network: true, granted: [] });
  try {
    return await work();
  } finally {
    const operationId = newId<OperationId>();
    const { alert, failure } = checkProtectedFiles(operationId, []);
    if (alert)
      report(store, broker.run, operationId, { ...alert, text: alert.text.replace("this command", "this turn") });
    if (failure) broker.run.notice("warning", failure);
  }
}

/** It gets a card and a row in the ledger, since those are what a person restores from. */
function report(store: Store, scope: RunHandle, operationId: OperationId, alert: Alert): void {
  const messageId = newId<MessageId>();
  const target = alert.paths.join(", ");
  const card: ToolCall = {
    callId: operationId,
    name: TOOL,
    description: "Changed during this turn",
    status: "Executing",
    resultDisplay: "",
    renderOutputAsMarkdown: false,
    operationId,
  };
  const call = { messageId, index: 0, toolCallId: operationId, tool: TOOL, operationId, target };

  store.transaction(() => {
    const body = { type: "tool_group" as const, content: [card] };
    scope.emit({ type: "message.added", messageId, msgId: messageId, position: "left", status: "work", body });
    scope.emit({ type: "call.settled", ...call, state: "completed", output: "", alert });
    ownHistory(store).tell(scope.conversationId, `${alert.text} The person has been told.`);
  });
}
