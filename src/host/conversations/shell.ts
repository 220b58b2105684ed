import type { Run } from "../../protocol/conversations.ts";
import { Batch } from "../broker/batch.ts";
import type { RunBroker } from "../broker/broker.ts";
import type { Store } from "../store/store.ts";

/** Takes a command that the person typed through the broker, like any call. Having typed it is its approval. */
export async function runShell(broker: RunBroker, command: string): Promise<undefined> {
  const call = { id: `shell_${broker.run.origin.runId}`, name: "bash", args: { command } };
  await new Batch(broker, [call], { msgId: crypto.randomUUID(), images: false }).submit(0, call.args);
}

/** What the agent is told of such a command, however it ended. */
export function shellReport(store: Store, { conversationId, id }: Run): string {
  const group = store.messages
    .page(conversationId, Number.MAX_SAFE_INTEGER, 10)
    .find((message) => message.runId === id && message.type === "tool_group");
  const [call] = group?.type === "tool_group" ? group.content : [];
  if (!call) return "The person typed a shell command, which did not run.";
  return `The person ran this shell command themselves: ${call.description}\nIts result:\n${call.resultDisplay}`;
}
