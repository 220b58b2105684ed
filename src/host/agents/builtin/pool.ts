import type { Handlers } from "../../../protocol/pipe/peer.ts";
import { type HostMethods, ModelCall, ToolSubmission } from "../../../protocol/pipe/worker.ts";
import type { WorkerBundle } from "../../addons/extensions/bundle.ts";
import { Worker } from "../../addons/extensions/worker.ts";
import type { Log } from "../../base/log/log.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

const START_TIMEOUT_MS = 30_000;
const PROBE_TIMEOUT_MS = 5000;
const IDLE_EXIT_MS = 60_000;

/** The one worker that conversations share. It starts on demand, is replaced when it dies, and exits when idle. */
export class WorkerPool {
  readonly #sandbox: Sandbox;
  readonly #findBundle: () => Promise<WorkerBundle>;
  readonly #log: Log;
  readonly #sessions = new Map<string, Handlers<HostMethods>>();
  #starting: Promise<Worker> | undefined;
  #spawning: Promise<Worker> | undefined;
  #probing: Promise<void> | undefined;
  #worker: Worker | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(sandbox: Sandbox, findBundle: () => Promise<WorkerBundle>, log: Log) {
    this.#sandbox = sandbox;
    this.#findBundle = findBundle;
    this.#log = log;
  }

  /** A living worker that has answered the handshake. */
  async acquire(): Promise<Worker> {
    this.#restartIdleTimer();
    await this.#probing;
    return !this.#starting && this.#worker?.alive ? this.#worker : this.#start();
  }

  /** Resolves as soon as a worker's process runs. A failure to start is met again, and shown, by `acquire`. */
  async warm(): Promise<void> {
    this.#restartIdleTimer();
    if (!this.#worker?.alive) this.#start().catch(() => {});
    await this.#spawning?.catch(() => {});
  }

  /** One stuck session is no reason to end the others, but a worker that answers nothing at all is replaced. */
  probe(): void {
    if (!this.#starting) this.#probing = this.#worker?.handshake(PROBE_TIMEOUT_MS).catch(() => {});
  }

  /** Routes a session's requests to `handlers`, until the returned function is called. */
  subscribe(session: string, handlers: Handlers<HostMethods>): () => void {
    this.#sessions.set(session, handlers);
    return () => {
      this.#sessions.delete(session);
      this.#restartIdleTimer();
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#idleTimer);
    await this.#worker?.kill();
  }

  #start(): Promise<Worker> {
    if (this.#starting) return this.#starting;

    this.#spawning = this.#spawn();
    this.#starting = this.#spawning
      .then((worker) => worker.handshake(START_TIMEOUT_MS).then(() => worker))
      .finally(() => {
        this.#starting = undefined;
      });
    return this.#starting;
  }

  async #spawn(): Promise<Worker> {
    const { script, folder } = await this.#findBundle();
    if (this.#closed) throw new Error("The host has closed.");

    // The worker is not trusted: what it sends is parsed here, and reaches only a session that is open.
    const handlers: Handlers<HostMethods> = {
      model: (params) => {
        const call = ModelCall.parse(params);
        return this.#session(call.session).model(call);
      },
      tool: (params) => {
        const submission = ToolSubmission.parse(params);
        return this.#session(submission.session).tool(submission);
      },
    };

    this.#worker = new Worker(this.#sandbox.startWorker(script, [folder]), handlers, this.#log);
    return this.#worker;
  }

  #session(key: string): Handlers<HostMethods> {
    const session = this.#sessions.get(key);
    if (!session) throw new Error("The session is closed.");
    return session;
  }

  #restartIdleTimer(): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => {
      if (this.#sessions.size === 0) void this.#worker?.kill();
    }, IDLE_EXIT_MS).unref();
  }
}
