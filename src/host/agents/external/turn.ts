import type { ModelChoice } from "../../../protocol/conversations.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import { withoutInstructions } from "../../addons/trust/agent-files.ts";
import type { BatchSource } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { ReplyStream } from "../reply-stream.ts";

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
