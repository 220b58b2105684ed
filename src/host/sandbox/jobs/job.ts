import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Job } from "../../../protocol/jobs.ts";
import type { Command, RunningCommand } from "../sandbox.ts";

/** How much of its latest output a job keeps. */
export const KEPT_CHARACTERS = 200_000;
/** After so much output, reading rests, so that a job that prints without end cannot keep the host busy. */
const BURST_CHARACTERS = 100_000;
const REST_MS = 20;

/** One background command, and the end of its output. */
export class BackgroundJob {
  /** Random, so that an id from before a restart names no other job. */
  readonly id = `job-${randomBytes(3).toString("hex")}`;
  readonly command: Command;
  /** Resolves once its processes are gone and its output is read. Never rejects. */
  readonly ended: Promise<void>;
  readonly #running: RunningCommand;
  readonly #startedAt = Date.now();
  readonly #news = new EventEmitter();
  #end: Pick<Job, "status" | "exitCode" | "endedAt"> | undefined;
  #stopping = false;
  #text = "";
  #unread = 0;

  constructor(command: Command, running: RunningCommand) {
    this.command = command;
    this.#running = running;

    const read = this.#collect().catch(() => running.stop());
    this.ended = Promise.all([running.ended, read]).then(([exitCode]) => {
      const endedAt = Date.now();
      this.#end = this.#stopping ? { status: "stopped", endedAt } : { status: "exited", exitCode, endedAt };
      this.#news.emit("news");
    });
  }

  get isRunning(): boolean {
    return !this.#end;
  }

  get output(): string {
    return this.#text.slice(-KEPT_CHARACTERS).toWellFormed();
  }

  describe(): Job {
    const { script, network } = this.command;
    return { id: this.id, command: script, network, status: "running", startedAt: this.#startedAt, ...this.#end };
  }

  /** What the model has not seen yet, and how many characters before that were dropped. */
  takeUnread(): { text: string; dropped: number } {
    const kept = Math.min(this.#unread, KEPT_CHARACTERS);
    const dropped = this.#unread - kept;
    this.#unread = 0;
    return { text: this.#text.slice(this.#text.length - kept).toWellFormed(), dropped };
  }

  /** Also returns when the job ends, the time is up or the signal fires. */
  async waitFor(what: "output" | "exit", timeoutMs: number, signal: AbortSignal): Promise<void> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), timeoutMs);
    const over = AbortSignal.any([signal, timeout.signal]);

    while (this.isRunning && !over.aborted && (what === "exit" || this.#unread === 0)) {
      await once(this.#news, "news", { signal: over }).catch(() => {});
    }
    clearTimeout(timer);
  }

  stop(): Promise<void> {
    this.#stopping = true;
    this.#running.stop();
    return this.ended;
  }

  async #collect(): Promise<void> {
    let burst = 0;
    for await (const chunk of this.#running.output.setEncoding("utf8") as AsyncIterable<string>) {
      this.#text += chunk;
      this.#unread += chunk.length;
      if (this.#text.length > 2 * KEPT_CHARACTERS) this.#text = this.#text.slice(-KEPT_CHARACTERS);
      this.#news.emit("news");

      burst += chunk.length;
      if (burst < BURST_CHARACTERS) continue;
      burst = 0;
      await delay(REST_MS);
    }
  }
}
