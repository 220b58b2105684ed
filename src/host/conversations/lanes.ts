import type { ConversationId } from "../../protocol/ids.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";

/** Does one thing at a time in each conversation, in the order asked. */
export class Lanes {
  readonly #tails = new Map<ConversationId, Promise<unknown>>();

  run<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    const result = (this.#tails.get(id) ?? Promise.resolve()).then(yieldToEventLoop).then(work);
    const tail: Promise<unknown> = result
      .catch(() => {})
      .finally(() => {
        if (this.#tails.get(id) === tail) this.#tails.delete(id);
      });
    this.#tails.set(id, tail);
    return result;
  }

  async drain(): Promise<void> {
    while (this.#tails.size > 0) await Promise.all(this.#tails.values());
  }
}
