import type { Readable, Writable } from "node:stream";
import type { SandboxStatus } from "../../protocol/api.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { Boundary } from "./boundary/boundary.ts";
import type { Child, Stdio } from "./processes.ts";

export interface Sandbox {
  readonly status: SandboxStatus;
  /** Starts a shell command in the workspace. It dies with the host. A rejection means that nothing ran. */
  startCommand(command: Command): Promise<RunningCommand>;
  /**
   * Runs a script on this host's Node with no keys, no network and nothing writable. It sees the system's libraries
   * and the `readable` folders, each at its own path, and dies with the host. Killing the returned process ends it.
   */
  startWorker(script: string, readable: string[], granted?: WorkerGrants): Child;
}

/** What the person has opened to a worker's extensions. What is `readable` stays read-only, even inside `writable`. */
export interface WorkerGrants {
  writable: string[];
  network: boolean;
}

export interface Command {
  /** Given to `bash -c`. */
  script: string;
  boundary: Boundary;
  network: boolean;
  /** Real paths that exist and that this command alone may write, beyond the boundary. */
  granted: string[];
  /** Added to the scrubbed environment. */
  env?: Record<string, string>;
  /** Whether the script gets descriptors 5 and 6, which lead to `channels`. */
  channels?: boolean;
  /** Fires when the command's run ends. Until then, a sandbox like this one may be kept ready for the run's next command. */
  run?: AbortSignal;
}

export interface RunningCommand {
  /** Stdout and stderr in the order written. It must be read, or the command stalls. */
  output: Readable;
  /** What the script can read from 5, and what it writes to 6. */
  channels?: { input: Writable; errors: Readable };
  /** The exit code, or 128 plus a signal's number, once the command's processes are gone. Never rejects. */
  ended: Promise<number>;
  /** Whether processes were still running when its shell ended, and were killed for that. Never rejects. */
  leftBehind: Promise<boolean>;
  /** Kills every process of the command. It may be called twice, or after the end. */
  stop(): void;
}

/** Descriptors 5 and 6 of a command. */
export function channelStdio(wanted: boolean | undefined): Stdio[] {
  return wanted ? ["pipe", "pipe"] : ["ignore", "ignore"];
}

export function channelsOf(child: Child): RunningCommand["channels"] {
  const [input, errors] = child.stdio.slice(5) as [Writable | null, Readable | null];
  return input && errors ? { input, errors } : undefined;
}

export function startFailure(cause: string): BelayError {
  return new BelayError({
    layer: "sandbox",
    code: "COMMAND_NOT_STARTED",
    message: `The sandbox could not start the command, so nothing ran: ${cause}`,
  });
}
