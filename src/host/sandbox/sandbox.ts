import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { SandboxStatus } from "../../protocol/api.ts";

export interface Sandbox {
  readonly status: SandboxStatus;
  /**
   * Runs a script on this host's Node with no keys, no network and nothing writable. It sees the system's libraries
   * and the `readable` folders, each at its own path, and dies with the host. Killing the returned process ends it.
   */
  startWorker(script: string, readable: string[]): ChildProcessWithoutNullStreams;
}
