import type { Handlers } from "../../../protocol/pipe/peer.ts";
import { type HostMethods, ModelCall, ToolSubmission } from "../../../protocol/pipe/worker.ts";
import type { Log } from "../../home/log.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { WorkerBundle } from "./bundle.ts";
import { Worker } from "./worker.ts";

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
    if (!this.#starting && this.#worker?.alive) return this.#worker;

    this.#starting ??= this.#start().finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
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

  async #start(): Promise<Worker> {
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

    const worker = new Worker(this.#sandbox.startWorker(script, [folder]), handlers, this.#log);
    this.#worker = worker;
    await worker.handshake(START_TIMEOUT_MS);
    return worker;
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
