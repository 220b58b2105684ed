import { mkdirSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { SandboxStatus } from "../../protocol/api.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { JobPort } from "../../protocol/jobs.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { ConversationFolders } from "../base/home.ts";
import type { Access } from "./access.ts";
import type { Boundary } from "./boundary/boundary.ts";
import type { Link } from "./network/link.ts";
import type { HostGate } from "./network/route.ts";
import type { Child } from "./processes.ts";

export interface Sandbox {
  readonly status: SandboxStatus;
  /** The path of bubblewrap, where that is the sandbox. */
  readonly bwrap?: string;
  /** Starts a shell command in the workspace. It dies with the host. A rejection means that nothing ran. */
  startCommand(command: Command): Promise<RunningCommand>;
  /**
   * Runs a script on this host's Node with no keys, no network and nothing writable. It sees the system's libraries
   * and the `readable` folders, each at its own path, and dies with the host. Killing the returned process ends it.
   * Only bubblewrap can give it a temporary folder, which is in memory.
   */
  startWorker(script: string, readable: string[], hasTemporaryFolder?: boolean): Child;
}

export interface Command {
  /** Given to `bash -c`. */
  script: string;
  boundary: Boundary;
  /** What judges the hosts that it connects to. With none it has no network, and a `localhost` of its own. */
  network: HostGate | false;
  /** Names the `localhost` that it is on, if that is not the one of its own folders. */
  localhost?: string;
  /** Made from `network`, on the way to the platform's sandbox. */
  link?: Link;
  /** Real paths that exist and that this command alone may write, beyond the boundary. */
  granted: string[];
  /** Whether `watchProtectedFiles` guards git's settings while it works. If not, they are read-only. */
  guardsSettings?: boolean;
  /** It goes on after its call. Git's folders are then read-only, as it would outlast a mount on git's settings alone. */
  isJob?: boolean;
  /** What another agent loads from its own state, and would run outside the sandbox. It is read-only, and watched. */
  agentSettings?: string[];
  /** Only bubblewrap can show these. */
  covers?: Cover[];
  /** The person has let this one command run outside the sandbox. */
  outside?: boolean;
  /** Added to the scrubbed environment. */
  env?: Record<string, string>;
  /**
   * Whether the script gets descriptors 5 and 6, which lead to `channels`. Such a program starts with an empty home
   * folder, so that no command can leave settings for it there.
   */
  channels?: boolean;
  /** For such a program whose own folders no command shares: its home lasts. */
  keepsHome?: boolean;
  /** Fires when the command's run ends. Until then, its sandbox may be kept for the run's next command. */
  run?: AbortSignal;
}

/** A file or folder that is shown, read-only, in place of the one at `path`. */
export interface Cover {
  path: string;
  source: string;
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
  /** What it was started with, where a sandbox holds it to that. */
  access?: Access;
  /** Its outermost process. */
  pid?: number;
  /** Forwards to the person the ports that it listens on now, until it ends. Absent where it has no network of its own. */
  forwardPorts?(sameNumber: boolean): Promise<JobPort[]>;
  /** Puts these services of this machine, and these jobs' ports, on its `localhost`. Absent where `forwardPorts` is. */
  want?(services: string[], jobs: JobPort[]): Promise<void>;
  /** Hands its gate the contacts that are not recorded yet. */
  flushContacts?(): void;
  /** Kills every process of the command. It may be called twice, or after the end. */
  stop(): void;
}

export function startFailure(cause: Text): BelayError {
  const message = say("sandbox.notStarted", { cause });
  return new BelayError({ layer: "sandbox", code: "COMMAND_NOT_STARTED", message });
}

export function makeOwnFolders({ boundary: { own } }: Command): void {
  for (const folder of [own.scratch, own.cache, own.home, own.output]) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }
}

/** A command may have left folders that cannot be written, as Go does in its cache. */
export async function removeOwnFolders({ root }: Pick<ConversationFolders, "root">): Promise<void> {
  try {
    await rm(root, { recursive: true, force: true });
  } catch {
    const queue = [root];
    for (const folder of queue) {
      await chmod(folder, 0o700).catch(() => {});
      const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
      for (const entry of entries) if (entry.isDirectory()) queue.push(join(folder, entry.name));
    }
    await rm(root, { recursive: true, force: true });
  }
}
