import type { Event } from "../../protocol/events.ts";
import type { MessageId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { reduceMessage } from "../../protocol/reducer/message.ts";
import type { Database } from "./database.ts";
import type { EventRows } from "./events.ts";

/** As JSON. */
export const LARGE_CONTENT_CHARS = 32_000;

/**
 * Writing a message's row again for each of its events would cost the square of its size. So the row of an unfinished
 * message stops changing once it is large, until the message ends. Meanwhile it is made from its events.
 */
export class LargeMessages {
  readonly #database: Database;
  readonly #events: EventRows;
  /** Only ever what was committed, so that neither a rollback nor another process can make it wrong. */
  readonly #known = new Map<MessageId, { message: Message; throughSeq: number }>();

  constructor(database: Database, events: EventRows) {
    this.#database = database;
    this.#events = events;
  }

  /** One that this process is writing, without reading its row. */
  recall(id: MessageId): Message | undefined {
    const known = this.#known.get(id);
    return known && this.#bringForward(known.message, known.throughSeq);
  }

  complete(row: Message): Message {
    const { message = row, throughSeq = row.seq - 1 } = this.#known.get(row.id) ?? {};
    return { ...this.#bringForward(message, throughSeq), active: row.active };
  }

  has(id: MessageId): boolean {
    return this.#known.has(id);
  }

  remember(message: Message, throughSeq: number): void {
    this.#database.afterCommit(() => this.#known.set(message.id, { message, throughSeq }));
  }

  forget(id: MessageId): void {
    this.#database.afterCommit(() => this.#known.delete(id));
  }

  #bringForward(message: Message, afterSeq: number): Message {
    return this.#events.ofMessage(message, afterSeq).reduce(apply, message);
  }
}

function apply(message: Message, event: Event): Message {
  if (event.type === "message.added") return { ...message, status: event.status, ...event.body };
  return reduceMessage(message, event);
}
