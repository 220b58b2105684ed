import { type ConversationId, type MessageId, newId, type OperationId, type RunId } from "../../protocol/ids.ts";
import type { Alert, ToolCall } from "../../protocol/messages.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { Store } from "../store/store.ts";

const TOOL = "protected_files";

interface FoundAlert {
  operationId: OperationId;
  alert: Alert;
  when: Text;
}

/** What was found outside any call gets a card and a row in the ledger, since those are what a person restores from. */
export function recordAlert(
  store: Store,
  origin: { conversationId: ConversationId; runId: RunId },
  { operationId, alert, when }: FoundAlert,
): void {
  const messageId = newId<MessageId>();
  const target = alert.paths.join(", ");
  const card: ToolCall = {
    callId: operationId,
    name: TOOL,
    ...worded({ description: say("sandbox.changedWhen", { when }) }),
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

/** For what was found outside any run. It is shown with the conversation's latest, and the agent is told. */
export function announceAlert(store: Store, conversationId: ConversationId, found: FoundAlert): void {
  store.transaction(() => {
    const runId = store.runs.last(conversationId)?.id;
    if (!runId) return;

    recordAlert(store, { conversationId, runId }, found);
    store.append({ conversationId }, { type: "note.added", text: `${found.alert.text} The person has been told.` });
  });
}
