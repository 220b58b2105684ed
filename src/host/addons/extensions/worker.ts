import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { BelayError } from "../../../protocol/failure.ts";
import type { ExtendedWorkerMethods } from "../../../protocol/pipe/extensions.ts";
import { type Handlers, Peer } from "../../../protocol/pipe/peer.ts";
import { findMismatches } from "../../../protocol/pipe/version.ts";
import type { HostMethods, WorkerMethods } from "../../../protocol/pipe/worker.ts";
import type { Log } from "../../base/log/log.ts";
import { badBuild } from "./bundle.ts";

const STDERR_TAIL_CHARS = 2000;

/** One worker process, and the pipe to it. */
export class Worker {
  readonly pipe: Peer<HostMethods, WorkerMethods & ExtendedWorkerMethods>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited = Promise.withResolvers<void>();
  #stderrTail = "";
  #alive = true;

  constructor(child: ChildProcessWithoutNullStreams, handlers: Handlers<HostMethods>, log: Log) {
    this.#child = child;
    this.pipe = new Peer({
      input: child.stdout,
      output: child.stdin,
      handlers,
      onBadRecord: (problem) => log.warn({ problem }, "skipped a line from the worker"),
    });

    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderrTail = (this.#stderrTail + text).slice(-STDERR_TAIL_CHARS);
    });
    child.on("error", (error) => {
      this.#stderrTail += error.message;
    });
    child.on("close", (code, signal) => {
      const how = signal ?? `exit code ${code}`;
      if (this.#alive) log.error({ how, stderr: this.#stderrTail }, "the worker ended");
      this.#end(exitFailure(`ended unexpectedly (${how})`));
      this.#exited.resolve();
    });
  }

  get alive(): boolean {
    return this.#alive;
  }

  get exited(): Promise<void> {
    return this.#exited.promise;
  }

  /** Kills a worker that does not answer in time, or whose versions are not those of the matrix. */
  async handshake(timeoutMs: number): Promise<void> {
    const timer = setTimeout(() => void this.kill(`did not answer in ${timeoutMs / 1000} s`), timeoutMs);
    try {
      const mismatches = findMismatches(await this.pipe.request("hello", null));
      if (mismatches.length === 0) return;

      await this.kill();
      throw badBuild(`The agent's process has ${mismatches.join("; ")}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  /** The worker holds nothing that the host lacks, so there is nothing to shut down gently. */
  kill(why: string | BelayError = "was shut down"): Promise<void> {
    this.#end(typeof why === "string" ? exitFailure(why) : why);
    this.#child.kill("SIGKILL");
    return this.#exited.promise;
  }

  #end(reason: BelayError): void {
    this.#alive = false;
    this.pipe.close(reason);
  }
}

function exitFailure(what: string): BelayError {
  return new BelayError({
    layer: "bridge",
    code: "AGENT_EXITED",
    message: `The agent's process ${what}.`,
    hint: "The conversation is intact: continue, or send a message, and a new one starts.",
  });
}
