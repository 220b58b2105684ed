import pLimit from "p-limit";
import type { Decision } from "../../../protocol/permission.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Execution, HostNeed, Hosts } from "../../tools/tool.ts";

/** A run that uses a server. */
export interface User {
  run: RunHandle;
  hosts: Hosts;
}

export interface Caller extends Pick<Execution, "signal" | "print"> {
  user: User;
  /** What it passes to the server, as text. */
  args: string;
  ask(need: HostNeed): Promise<Decision>;
}

/** One request that a server works on. Its time starts again with any progress, and stands still while a person thinks. */
export class Call {
  readonly user: User;
  /** Fires on Stop, and when the time is up. */
  readonly signal: AbortSignal;
  readonly ended: AbortSignal;
  readonly #caller: Caller;
  readonly #timer: NodeJS.Timeout;
  readonly #end = new AbortController();
  readonly #oneAtATime = pLimit(1);
  #questions = 0;

  constructor(caller: Caller, timeoutSeconds: number) {
    const timeout = new AbortController();
    this.#caller = caller;
    this.user = caller.user;
    this.signal = AbortSignal.any([caller.signal, timeout.signal]);
    this.ended = this.#end.signal;
    this.#timer = setTimeout(() => this.#questions > 0 || timeout.abort("It took too long."), timeoutSeconds * 1000);
  }

  showProgress(line: string): void {
    this.#timer.refresh();
    this.#caller.print(`${line}\n`);
  }

  ask(need: HostNeed): Promise<Decision> {
    return this.#pause(this.#caller.ask(need));
  }

  /** A conversation shows one dialog at a time. */
  waitForPerson<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
    return this.#pause(this.#oneAtATime(ask));
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#end.abort();
  }

  async #pause<Answer>(answer: Promise<Answer>): Promise<Answer> {
    this.#questions++;
    try {
      return await answer;
    } finally {
      this.#questions--;
      if (!this.ended.aborted) this.#timer.refresh();
    }
  }
}
