import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Job } from "../../protocol/jobs.ts";
import type { Log } from "../base/log/log.ts";
import type { Command, RunningCommand } from "./sandbox.ts";

/** For one conversation. */
const MAX_ENDED_JOBS = 16;
/** How much of its latest output a job keeps. */
export const KEPT_CHARACTERS = 200_000;
/** After so much output, reading rests, so that a job that prints without end cannot keep the host busy. */
const BURST_CHARACTERS = 100_000;
const REST_MS = 20;

/** The background commands of this process, as the server and the terminal see them. */
export interface Jobs {
  list(conversationId: ConversationId): Job[];
  /** The end of what the job has printed. Throws `NOT_FOUND` for a job of another conversation. */
  read(conversationId: ConversationId, jobId: string): Promise<string>;
  /** Resolves when the job's processes are gone. */
  stop(conversationId: ConversationId, jobId: string): Promise<void>;
  /** Stops and drops all of a conversation's jobs. */
  forget(conversationId: ConversationId): Promise<void>;
  close(): Promise<void>;
}

/** The same, as the tools see them. */
export interface JobTable extends Jobs {
  /** Calls `launch` unless a limit forbids one more job. A rejection means that nothing ran. */
  start(
    conversationId: ConversationId,
    command: Command,
    launch: () => Promise<RunningCommand>,
  ): Promise<BackgroundJob>;
  find(conversationId: ConversationId, jobId: string): BackgroundJob | undefined;
  running(conversationId: ConversationId): BackgroundJob[];
}

interface JobsParts {
  log: Log;
  /** A job has started or ended. */
  onChange(conversationId: ConversationId): void;
}

export function openJobs({ log, onChange }: JobsParts): JobTable {
  const table = new Map<ConversationId, BackgroundJob[]>();
  let closed = false;

  const all = (conversationId: ConversationId): BackgroundJob[] => table.get(conversationId) ?? [];
  const running: JobTable["running"] = (conversationId) => all(conversationId).filter((job) => job.isRunning);
  const find: JobTable["find"] = (conversationId, jobId) => all(conversationId).find(({ id }) => id === jobId);

  function get(conversationId: ConversationId, jobId: string): BackgroundJob {
    const job = find(conversationId, jobId);
    if (job) return job;
    throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: `There is no job ${jobId}.` });
  }

  function announce(conversationId: ConversationId, job: BackgroundJob): void {
    const { status, exitCode } = job.describe();
    log.info({ conversationId, jobId: job.id, status, exitCode }, "job");
    onChange(conversationId);
  }

  async function forget(conversationId: ConversationId): Promise<void> {
    await Promise.all(all(conversationId).map((job) => job.stop()));
    table.delete(conversationId);
  }

  return {
    find,
    running,
    forget,
    list: (conversationId) => all(conversationId).map((job) => job.describe()),
    read: async (conversationId, jobId) => get(conversationId, jobId).output,
    stop: async (conversationId, jobId) => get(conversationId, jobId).stop(),

    async start(conversationId, command, launch) {
      const job = new BackgroundJob(command, await launch());
      const ended = all(conversationId).filter(({ isRunning }) => !isRunning);
      const oldest = ended.slice(0, -MAX_ENDED_JOBS);
      table.set(conversationId, [...all(conversationId).filter((other) => !oldest.includes(other)), job]);

      announce(conversationId, job);
      job.ended
        .then(() => announce(conversationId, job))
        .catch((error) => log.warn({ err: error }, "could not announce the end of a job"));
      if (closed) await job.stop();
      return job;
    },

    async close() {
      closed = true;
      await Promise.all([...table.keys()].map(forget));
    },
  };
}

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
