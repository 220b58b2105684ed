import { addAbortListener } from "node:events";
import type { ModelChoice } from "../../../protocol/conversations.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { type MessageId, newId, type OperationId } from "../../../protocol/ids.ts";
import type { Alert, MessageStatus, ToolCall } from "../../../protocol/messages.ts";
import { withoutInstructions } from "../../addons/trust/agent-files.ts";
import type { BatchSource } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import type { Command } from "../../sandbox/sandbox.ts";
import { ReplyStream } from "../reply-stream.ts";
import { tell } from "./history.ts";

const TOOL = "protected_files";
const OVERRUN: Failure = {
  layer: "sandbox",
  code: "SETTINGS_CHANGED",
  message: "The agent was stopped, because it went on changing git's settings.",
};

/** All that an agent says in one turn. Each call or plan ends a reply, and what follows is the next. */
export class Replies {
  readonly #broker: RunBroker;
  readonly #model: ModelChoice;
  #reply: ReplyStream;
  #block = { index: 0, key: "" };

  constructor(broker: RunBroker) {
    this.#broker = broker;
    this.#model = broker.run.conversation().extra.model;
    this.#reply = new ReplyStream(broker.parts.store, broker.run, this.#model);
  }

  /** Text of another kind, or of another of the agent's messages, begins a new block. */
  add(kind: "text" | "thinking", text: string, messageId?: string | null): void {
    const key = `${kind} ${messageId ?? ""}`;
    if (key !== this.#block.key) this.#block = { index: this.#block.index + 1, key };
    this.#reply.add(kind, this.#block.index, text);
  }

  /** Returns the reply that has ended, as the source of the call that ends it. */
  end(status: MessageStatus): BatchSource {
    const ended = this.#reply;
    ended.end(status);
    this.#reply = new ReplyStream(this.#broker.parts.store, this.#broker.run, this.#model);
    return { msgId: ended.id, model: this.#model, images: false };
  }
}

/** The boundary of the agent's own process. */
export function agentBoundary(broker: RunBroker): Boundary {
  return broker.resources.declined ? withoutInstructions(broker.boundary()) : broker.boundary();
}

/** An agent that runs its own tools can change files at any moment, so what goes round a command goes round its turn. */
export async function guardTurn<Value>(
  broker: RunBroker,
  boundary: Boundary,
  work: () => Promise<Value>,
): Promise<Value> {
  await using guard = new CheckpointGuard(broker);
  await guard.spanRun(boundary);

  const command: Command = { script: "", boundary, network: false, granted: [], guardsSettings: true };
  using protectedFiles = await watchProtectedFiles(command);
  using _onOverrun = addAbortListener(protectedFiles.overrun, () =>
    broker.run.end({ outcome: "failed", failure: OVERRUN }),
  );
  try {
    return await work();
  } finally {
    const operationId = newId<OperationId>();
    const { alert, notes } = await protectedFiles.check(operationId, []);
    if (alert) report(broker, operationId, { ...alert, text: alert.text.replace("this command", "this turn") });
    for (const note of notes.map((text) => text.replace(/To ask, .*/, "The person can make it themselves."))) {
      broker.run.notice("warning", note);
      tell(broker.parts.store, broker.run.conversationId, note);
    }
  }
}

/** It gets a card and a row in the ledger, since those are what a person restores from. */
function report({ run, parts: { store } }: RunBroker, operationId: OperationId, alert: Alert): void {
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
    run.emit({ type: "message.added", messageId, msgId: messageId, position: "left", status: "work", body });
    run.emit({ type: "call.settled", ...call, state: "completed", output: "", alert });
    tell(store, run.conversationId, `${alert.text} The person has been told.`);
  });
}
