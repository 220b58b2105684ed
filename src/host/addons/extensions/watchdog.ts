const TICK_MS = 200;

interface Watched {
  leftMs: number;
  onTimeout(): void;
}

/** Clocks that stand still while the host is being waited for. They count ticks, so a sleeping machine uses none up. */
export class Watchdog {
  readonly #watched = new Map<unknown, Watched>();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #waits = 0;

  start(id: unknown, seconds: number, onTimeout: () => void): void {
    this.#watched.set(id, { leftMs: seconds * 1000, onTimeout });
  }

  stop(id: unknown): void {
    this.#watched.delete(id);
  }

  paused<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    return this.#count(1, work);
  }

  /** Undoes one pause, for work inside it. */
  running<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#count(-1, work);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #count<Result>(waits: number, work: () => Result | Promise<Result>): Promise<Result> {
    this.#waits += waits;
    try {
      return await work();
    } finally {
      this.#waits -= waits;
    }
  }

  #tick(): void {
    if (this.#waits > 0) return;

    for (const [id, watched] of this.#watched) {
      watched.leftMs -= TICK_MS;
      if (watched.leftMs >= 0) continue;
      this.#watched.delete(id);
      watched.onTimeout();
    }
  }
}
