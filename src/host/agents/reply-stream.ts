import type { ModelChoice } from "../../protocol/conversations.ts";
import { type MessageId, newId } from "../../protocol/ids.ts";
import type { MessageBody, MessageStatus } from "../../protocol/messages.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { RunHandle } from "../run/handle.ts";
import type { Store } from "../store/store.ts";

const FRAME_MS = 16;
const STORE_MS = 400;
const STREAMS_PER_COMMIT = 25;

type Kind = "text" | "thinking";

interface Block {
  kind: Kind;
  /** Absent while the block holds only white space, which is not worth a message. */
  messageId?: MessageId;
  length: number;
  unshown: string;
  unstored: string;
  ended: boolean;
}

/** The streams with text that is not in the store yet. */
interface PendingStreams {
  streams: Set<ReplyStream>;
  timer?: NodeJS.Timeout;
}

const pendingByStore = new WeakMap<Store, PendingStreams>();

/** One streamed reply. Its pieces go to clients once a frame, and to the store in larger batches. */
export class ReplyStream {
  readonly id = crypto.randomUUID();
  readonly #store: Store;
  readonly #run: RunHandle;
  readonly #model: ModelChoice;
  readonly #blocks = new Map<number, Block>();
  readonly #pending: PendingStreams;
  #frameTimer: NodeJS.Timeout | undefined;

  constructor(store: Store, run: RunHandle, model: ModelChoice) {
    this.#store = store;
    this.#run = run;
    this.#model = model;
    this.#pending = pendingByStore.get(store) ?? { streams: new Set() };
    pendingByStore.set(store, this.#pending);
  }

  /** Never throws, since it is called from inside a provider's stream: a failed write ends the run instead. */
  add(kind: Kind, index: number, text: string): void {
    const block = this.#blocks.get(index) ?? { kind, length: 0, unshown: "", unstored: "", ended: false };
    this.#blocks.set(index, block);
    block.length += text.length;
    block.unshown += text;
    block.unstored += text;

    if (block.messageId) {
      this.#frameTimer ??= setTimeout(() => this.#show(), FRAME_MS);
      this.#pending.streams.add(this);
      this.#pending.timer ??= setTimeout(() => void this.#storePending(), STORE_MS).unref();
    } else if (text.trim() !== "") {
      this.#run.orEnd(() => this.#open(block));
    }
  }

  /** Adds whatever a block's final text has beyond what was streamed. */
  complete(kind: Kind, index: number, text: string): void {
    const rest = text.slice(this.#blocks.get(index)?.length ?? 0);
    if (rest !== "") this.add(kind, index, rest);
  }

  end(status: MessageStatus): void {
    if (this.#blocks.size === 0) return;

    this.#show();
    this.#store.transaction(() => {
      this.#storeNow();
      for (const block of this.#blocks.values()) this.#endBlock(block, status);
    });
  }

  #open(block: Block): void {
    const messageId = newId<MessageId>();
    const content = block.unstored;
    const body: MessageBody =
      block.kind === "text"
        ? { type: "text", content: { content } }
        : { type: "thinking", content: { content, duration: 0, status: "thinking" } };
    const { id: route, useModel: model } = this.#model;

    this.#store.transaction(() => {
      this.#storeNow();
      // Thinking is over when something follows it. Text stays open: only the reply's end tells that it is whole.
      for (const earlier of this.#blocks.values()) {
        if (earlier.kind === "thinking") this.#endBlock(earlier, "finish");
      }
      this.#run.emit({
        type: "message.added",
        messageId,
        msgId: this.id,
        position: "left",
        status: "work",
        body,
        route,
        model,
      });
    });
    Object.assign(block, { messageId, unshown: "", unstored: "" });
  }

  #endBlock(block: Block, status: MessageStatus): void {
    if (!block.messageId || block.ended) return;
    block.ended = true;
    this.#run.emit({ type: "message.ended", messageId: block.messageId, status });
  }

  #show(): void {
    clearTimeout(this.#frameTimer);
    this.#frameTimer = undefined;

    for (const block of this.#blocks.values()) {
      const { messageId, unshown: text } = block;
      if (!messageId || text === "") continue;
      block.unshown = "";
      const { conversationId } = this.#run;
      this.#run.show({ kind: "delta", conversationId, messageId, offset: block.length - text.length, text });
    }
  }

  #storeNow(): void {
    this.#pending.streams.delete(this);
    this.#appendDeltas();
    this.#forgetDeltas();
  }

  /** Stores the new text of all streams together, since each commit waits for the disk and holds up the whole host. */
  async #storePending(): Promise<void> {
    const due = [...this.#pending.streams];
    this.#pending.timer = undefined;

    while (due.length > 0) {
      await yieldToEventLoop();
      const streams = due.splice(0, STREAMS_PER_COMMIT).filter((stream) => this.#pending.streams.delete(stream));
      try {
        if (streams.length > 0) this.#commit(streams);
      } catch {
        // Each is tried alone, so that a failure ends only the runs that it concerns.
        for (const stream of streams) stream.#run.orEnd(() => this.#commit([stream]));
      }
    }
  }

  #commit(streams: ReplyStream[]): void {
    this.#store.transaction(() => {
      for (const stream of streams) stream.#appendDeltas();
    });
    for (const stream of streams) stream.#forgetDeltas();
  }

  /** Changes nothing of its own, so that it can be called again after a rollback. */
  #appendDeltas(): void {
    for (const block of this.#blocks.values()) {
      const { messageId, unstored: text } = block;
      if (!messageId || text === "") continue;
      this.#run.emit({ type: "message.delta", messageId, offset: block.length - text.length, text });
    }
  }

  #forgetDeltas(): void {
    for (const block of this.#blocks.values()) {
      if (block.messageId) block.unstored = "";
    }
  }
}
