import { ENDING_SIGNALS, type EndingSignal, exitCodeOfSignal } from "../exit.ts";

/** Ctrl-C during a turn stops only that turn. Any other signal, or Ctrl-C at another time, ends the chat. */
export class ChatSignals {
  readonly #leaving = new AbortController();
  #stopTurn: ((signal: EndingSignal) => void) | undefined;
  #asked = false;

  /** Its reason is the signal. */
  readonly leaving = this.#leaving.signal;

  constructor() {
    for (const signal of ENDING_SIGNALS) process.on(signal, () => this.#hear(signal));
  }

  async duringTurn<Result>(work: (ending: Promise<EndingSignal>) => Promise<Result>): Promise<Result> {
    const { promise, resolve } = Promise.withResolvers<EndingSignal>();
    this.#stopTurn = resolve;
    try {
      return await work(promise);
    } finally {
      this.#stopTurn = undefined;
      this.#asked = false;
    }
  }

  #hear(signal: EndingSignal): void {
    if (this.#asked) process.exit(exitCodeOfSignal(signal));
    this.#asked = true;

    if (signal !== "SIGINT" || !this.#stopTurn) this.#leaving.abort(signal);
    this.#stopTurn?.(signal);
  }
}
