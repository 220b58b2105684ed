import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import type { Job, JobPort } from "../../protocol/jobs.ts";
import type { Alert } from "../../protocol/messages.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Log } from "../base/log/log.ts";
import { JobGuard } from "./job-guard.ts";
import { JobOutput, outputFileOf, SavedOutput } from "./job-output.ts";
import type { Command, RunningCommand } from "./sandbox.ts";

/** For one conversation. */
const MAX_ENDED_JOBS = 16;
/** After so much output, reading rests, so that a job that prints without end cannot keep the host busy. */
const BURST_CHARACTERS = 100_000;
const REST_MS = 20;
/** A job is looked at for new ports ever less often, between these. */
const PORT_CHECK_MS = { least: 300, most: 2000 };

/** The jobs as the server and the terminal see them. */
export type Jobs = Pick<JobTable, "list" | "read" | "stop" | "forget" | "close">;

export interface JobStart {
  command: Command;
  running: RunningCommand;
  /** Whether the person has opened the network to it. Its ports then keep their numbers, where those are free. */
  network: boolean;
  /** Gives what the model has not yet been told about its connections. */
  takeNotes(): string[];
  /** The call that starts it. */
  operationId: string;
  wakes: boolean;
}

/** What outlives the process. */
export interface JobRecords {
  started(conversationId: ConversationId, job: Job, operationId: string): void;
  ended(job: Job): void;
  /** A call's result has told the model of the job's end. */
  noteTold(jobId: string): void;
  /** Protected files have changed while a job ran, outside any call. */
  alerted(conversationId: ConversationId, operationId: OperationId, alert: Alert): void;
  list(conversationId: ConversationId): Job[];
  readOutput(conversationId: ConversationId, jobId: string): Promise<string>;
}

/** The background commands of this process, and through its records those of others. */
export class JobTable {
  readonly records: JobRecords | undefined;
  readonly #table = new Map<ConversationId, BackgroundJob[]>();
  readonly #log: Log;
  readonly #onChange: (conversationId: ConversationId) => void;
  #closed = false;

  /** `onChange` is called when a job has started or ended, or its ports have changed. */
  constructor(log: Log, onChange: (conversationId: ConversationId) => void, records?: JobRecords) {
    this.records = records;
    this.#log = log;
    this.#onChange = onChange;
  }

  async add(conversationId: ConversationId, start: JobStart): Promise<BackgroundJob> {
    const guard: JobGuard = new JobGuard(start.command, start.running, {
      others: () => this.running(conversationId).flatMap((job) => (job.guard === guard ? [] : job.guard)),
      onAlert: (operationId, alert) => this.records?.alerted(conversationId, operationId, alert),
      onError: (error) => this.#log.warn({ err: error, conversationId }, "could not check a job's protected files"),
    });
    const job = new BackgroundJob(start, guard, () => this.#onChange(conversationId));
    try {
      this.records?.started(conversationId, job.describe(), start.operationId);
    } catch (error) {
      await job.stop();
      throw error;
    }

    const earlier = this.#all(conversationId);
    const oldest = earlier.filter(({ isRunning }) => !isRunning).slice(0, -MAX_ENDED_JOBS);
    this.#table.set(conversationId, [...earlier.filter((other) => !oldest.includes(other)), job]);

    const announce = (): void => {
      const { status, exitCode } = job.describe();
      this.#log.info({ conversationId, jobId: job.id, status, exitCode }, "job");
      this.#onChange(conversationId);
    };
    announce();
    const announceEnd = (): void => {
      announce();
      this.records?.ended(job.describe());
    };
    job.ended.then(announceEnd).catch((error) => this.#log.warn({ err: error }, "could not announce the end of a job"));
    if (this.#closed) await job.stop("interrupted");
    return job;
  }

  list(conversationId: ConversationId): Job[] {
    const own = this.#all(conversationId).map((job) => job.describe());
    const others = this.records?.list(conversationId).filter(({ id }) => !this.find(conversationId, id)) ?? [];
    return [...others, ...own].sort((one, other) => one.startedAt - other.startedAt);
  }

  running(conversationId: ConversationId): BackgroundJob[] {
    return this.#all(conversationId).filter((job) => job.isRunning);
  }

  find(conversationId: ConversationId, jobId: string): BackgroundJob | undefined {
    return this.#all(conversationId).find(({ id }) => id === jobId);
  }

  /** The start and the end of what the job has printed. Throws `NOT_FOUND` for a job of another conversation. */
  async read(conversationId: ConversationId, jobId: string): Promise<string> {
    const { id } = this.#get(conversationId, jobId);
    return this.find(conversationId, id)?.output ?? this.records?.readOutput(conversationId, id) ?? "";
  }

  /** Resolves when the job's processes are gone. */
  async stop(conversationId: ConversationId, jobId: string): Promise<void> {
    const { status } = this.#get(conversationId, jobId);
    const job = this.find(conversationId, jobId);
    if (!job && status === "running") throw conflict(say("sandbox.jobElsewhere", { jobId }));
    await job?.stop();
  }

  /** Stops and drops all of a conversation's jobs. */
  async forget(conversationId: ConversationId): Promise<void> {
    await Promise.all(this.#all(conversationId).map((job) => job.stop()));
    this.#table.delete(conversationId);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#table.values()].flat().map((job) => job.stop("interrupted")));
  }

  #all(conversationId: ConversationId): BackgroundJob[] {
    return this.#table.get(conversationId) ?? [];
  }

  #get(conversationId: ConversationId, jobId: string): Job {
    const job = this.list(conversationId).find(({ id }) => id === jobId);
    if (!job) throw notFound(say("sandbox.noJob", { jobId }));
    return job;
  }
}

/** One background command, and its output. */
export class BackgroundJob {
  /** Random, so that an id from before a restart names no other job. */
  readonly id = `job-${randomBytes(3).toString("hex")}`;
  readonly command: Command;
  /** Resolves once its processes are gone and its output is saved. Never rejects. */
  readonly ended: Promise<void>;
  readonly guard: JobGuard;
  readonly takeNotes: JobStart["takeNotes"];
  readonly #running: RunningCommand;
  readonly #network: boolean;
  readonly #wakes: boolean;
  readonly #onPorts: () => void;
  readonly #startedAt = Date.now();
  readonly #news = new EventEmitter();
  #end: Pick<Job, "status" | "exitCode" | "endedAt"> | undefined;
  #stoppedAs: "stopped" | "interrupted" | undefined;
  #ports: JobPort[] = [];
  #checkingPorts = Promise.resolve();
  readonly #output: SavedOutput;
  #unread: JobOutput | undefined;

  constructor({ command, running, network, takeNotes, wakes }: JobStart, guard: JobGuard, onPorts: () => void) {
    this.guard = guard;
    this.command = command;
    this.takeNotes = takeNotes;
    this.#running = running;
    this.#network = network;
    this.#wakes = wakes;
    this.#onPorts = onPorts;
    this.#output = new SavedOutput(outputFileOf(command.boundary.own.output, this.id), () => guard.withholds());
    if (running.forwardPorts) void this.#followPorts();

    const read = this.#collect().catch(() => running.stop());
    this.ended = Promise.all([running.ended, read]).then(async ([exitCode]) => {
      await guard.finish();
      const end = this.#stoppedAs ? { status: this.#stoppedAs } : { status: "exited" as const, exitCode };
      await this.#output.save();
      this.#end = { ...end, endedAt: Date.now() };
      this.#news.emit("news");
    });
  }

  get isRunning(): boolean {
    return !this.#end;
  }

  get output(): string {
    return this.#output.text;
  }

  describe(): Job {
    const { id, command } = this;
    const access = { network: this.#network, ports: this.isRunning ? this.#ports : [] };
    const kept = { wakes: this.#wakes, outputFile: this.#output.hasFailed ? undefined : this.#output.path };
    return {
      id,
      command: command.script,
      ...access,
      ...kept,
      status: "running",
      startedAt: this.#startedAt,
      ...this.#end,
    };
  }

  /** Forwards the ports that it listens on now. If that fails, the next look tries again. */
  checkPorts(): Promise<void> {
    this.#checkingPorts = this.#checkingPorts.then(async () => {
      const ports = await this.#running.forwardPorts?.(this.#network).catch(() => undefined);
      if (!ports || JSON.stringify(ports) === JSON.stringify(this.#ports)) return;
      this.#ports = ports;
      this.#onPorts();
    });
    return this.#checkingPorts;
  }

  /** What the model has not seen yet. */
  takeUnread(): string {
    const text = this.#unread?.text ?? "";
    this.#unread = undefined;
    return text;
  }

  /** Also returns when the job ends, the time is up or the signal fires. */
  async waitFor(what: "output" | "exit", timeoutMs: number, signal: AbortSignal): Promise<void> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), timeoutMs);
    const over = AbortSignal.any([signal, timeout.signal]);

    while (this.isRunning && !over.aborted && (what === "exit" || !this.#unread)) {
      await once(this.#news, "news", { signal: over }).catch(() => {});
    }
    clearTimeout(timer);
  }

  stop(as: "stopped" | "interrupted" = "stopped"): Promise<void> {
    this.#stoppedAs ??= as;
    this.#running.stop();
    return this.ended;
  }

  /** The kernel does not tell of a new listener. */
  async #followPorts(): Promise<void> {
    for (let restMs = PORT_CHECK_MS.least; ; restMs = Math.min(restMs * 1.1, PORT_CHECK_MS.most)) {
      await delay(restMs, undefined, { ref: false });
      if (!this.isRunning) return;
      await this.checkPorts();
    }
  }

  async #collect(): Promise<void> {
    let burst = 0;
    for await (const chunk of this.#running.output.setEncoding("utf8") as AsyncIterable<string>) {
      this.#output.write(chunk);
      this.#unread ??= new JobOutput();
      this.#unread.write(chunk);
      this.#news.emit("news");

      burst += chunk.length;
      if (burst < BURST_CHARACTERS) continue;
      burst = 0;
      await delay(REST_MS);
    }
  }
}
