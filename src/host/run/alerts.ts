import { type ConversationId, type MessageId, newId, type OperationId, type RunId } from "../../protocol/ids.ts";
import type { Alert, ToolCall } from "../../protocol/messages.ts";
import type { Store } from "../store/store.ts";

const TOOL = "protected_files";

/** What was found outside any call gets a card and a row in the ledger, since those are what a person restores from. */
export function recordAlert(
  store: Store,
  origin: { conversationId: ConversationId; runId: RunId },
  { operationId, alert, when }: { operationId: OperationId; alert: Alert; when: string },
): void {
  const messageId = newId<MessageId>();
  const target = alert.paths.join(", ");
  const card: ToolCall = {
    callId: operationId,
    name: TOOL,
    description: `Changed ${when}`,
    status: "Executing",
    resultDisplay: "",
    renderOutputAsMarkdown: false,
    operationId,
  };
  const call = { messageId, index: 0, toolCallId: operationId, tool: TOOL, operationId, target };

  const body = { type: "tool_group" as const, content: [card] };
  store.append(origin, { type: "message.added", messageId, msgId: messageId, position: "left", status: "work", body });
  store.append(origin, { type: "call.settled", ...call, state: "completed", output: "", alert });
}
