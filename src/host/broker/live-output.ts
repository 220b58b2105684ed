import type { MessageId } from "../../protocol/ids.ts";
import type { RunHandle } from "../run/handle.ts";

const INTERVAL_MS = 50;
const MAX_CHARS = 8000;

/** Shows what a running call prints. However fast it prints, clients get only the latest few lines at a steady rate. */
export class LiveOutput implements Disposable {
  readonly #send: (text: string) => void;
  #unsent = "";
  #timer: NodeJS.Timeout | undefined;

  constructor(run: RunHandle, messageId: MessageId, index: number) {
    this.#send = (text) => run.show({ kind: "output", conversationId: run.conversationId, messageId, index, text });
  }

  readonly print = (text: string): void => {
    this.#unsent = (this.#unsent + text).slice(-MAX_CHARS);
    this.#timer ??= setTimeout(() => {
      this.#send(this.#unsent);
      this.#unsent = "";
      this.#timer = undefined;
    }, INTERVAL_MS);
  };

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }
}
