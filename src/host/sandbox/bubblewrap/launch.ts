import { readFileSync } from "node:fs";
import { type Duplex, PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { attempt, inspect } from "../inspect.ts";
import { type Child, startProcess, THROUGH_PIPE } from "../processes.ts";
import { channelStdio, channelsOf, type RunningCommand, startFailure } from "../sandbox.ts";
import { clearMountPoints, type Mount, mountArguments } from "./mounts.ts";

const FIRST_HELD_FD = 7;

/** The shell becomes bubblewrap, which must be the host's own child to die with it. */
const OUTSIDE = `exec "$@" ${THROUGH_PIPE}`;

/**
 * What the sandbox's first process is told. The kernel ends all others with that one. The braces keep it from running a
 * command that a dying host sent only a part of. A line on 4 says that the command left processes behind, other than a
 * helper that was just ending, as git's do.
 */
const inside = (command: string[]): string => `{
(exec ${quoteWords(command)} </dev/null 2>&1 4>&-)
code=$?
kill -0 -1 && { sleep 0.05; kill -0 -1; } && echo >&4
exit $code
}
`;

type Pipes = [Writable, Readable, Readable, Duplex, Readable];

/** All that a sandbox is built from. A command's text is no part of it. */
export interface SandboxPlan {
  programs: { bwrap: string; bash: string; cat: string };
  /** Bubblewrap's, apart from the mounts. */
  options: string[];
  mounts: Mount[];
  scratch: string;
  channels: boolean;
}

/** The sandbox of one command, in three steps, so that the first two can be taken before that command is known. */
export class Launch {
  readonly #plan: SandboxPlan;
  readonly #held: Mount[];
  readonly #fingerprint: string;
  readonly #child: Child;
  #built: Promise<boolean> | undefined;

  /**
   * Starts bubblewrap, which waits for its options. `planned` is the plan's fingerprint, and `held` has a descriptor for
   * each mount that is to be made by one.
   */
  constructor(plan: SandboxPlan, planned: string, held: Map<Mount, number>) {
    this.#plan = plan;
    this.#held = [...held.keys()];
    this.#fingerprint = planned;

    const { bwrap, bash, cat } = plan.programs;
    const program = [bwrap, "--args", "3", "--as-pid-1", "--", "/bin/sh", "-s"];
    this.#child = startProcess(bash, ["--norc", "-c", OUTSIDE, cat, ...program], {
      cwd: "/",
      env: {},
      stdio: ["pipe", "pipe", "pipe", "pipe", "pipe", ...channelStdio(plan.channels), ...held.values()],
    });
  }

  get exited(): Promise<number> {
    return this.#child.exited;
  }

  /** Says whether the sandbox stands. The options travel through a pipe, so that `ps` does not show the environment. */
  build(): Promise<boolean> {
    this.#built ??= new Promise((resolve) => {
      const { options, mounts, scratch } = this.#plan;
      const [stdin, , , optionPipe, reports] = this.#child.stdio as unknown as Pipes;
      const descriptors = new Map(this.#held.map((mount, index) => [mount, FIRST_HELD_FD + index]));

      clearMountPoints(mounts, scratch);
      optionPipe.end([...options, ...mountArguments(mounts, descriptors), ""].join("\0")).resume();
      stdin.write("echo >&4\n");
      reports.once("data", () => resolve(true));
      void this.exited.then(() => resolve(false));
    });
    return this.#built;
  }

  /** Builds it for a later command, unless what it would mount has changed since its start. */
  async buildAhead(): Promise<void> {
    if (!this.#child.stdin.destroyed && fingerprint(this.#plan) === this.#fingerprint) await this.build();
    else this.discard();
  }

  /**
   * Whether it is the very sandbox that a plan with this fingerprint would build. The kernel silently takes a mount away when the file
   * under it is replaced, and moves it with its folder, so each is also looked for in the sandbox's own table.
   */
  async matches(planned: string): Promise<boolean> {
    if (planned !== this.#fingerprint || !(await this.#built)) return false;

    const pid = firstProcess(this.#child);
    const points = new Set(pid === undefined ? [] : mountPoints(pid));
    return this.#plan.mounts.every(({ path }) => points.has(path));
  }

  /** A rejection means that nothing ran. */
  async run(script: string): Promise<RunningCommand> {
    const child = this.#child;
    if (!(await this.build())) {
      const code = await child.ended;
      throw startFailure(child.stderrTail().trim() || `bubblewrap exited with code ${code}.`);
    }

    const reports = child.stdio[4] as Readable;
    child.stdin.write(inside([this.#plan.programs.bash, "--norc", "-c", script, "bash"]));
    return {
      output: child.stdout.pipe(new PassThrough()),
      channels: channelsOf(child),
      ended: child.exited,
      leftBehind: text(reports).then(Boolean, () => false),
      stop() {
        // The first process finishes dying only after all the others, and bubblewrap then exits.
        const pid = firstProcess(child);
        if (pid === undefined) child.kill();
        else attempt(() => process.kill(pid, "SIGKILL"));
      },
    };
  }

  /** A first process that has left the group exits when it has nothing more to read, as it does when the host dies. */
  discard(): void {
    this.#child.kill();
    for (const pipe of this.#child.stdio) pipe?.destroy();
  }
}

/** A plan, with what its paths lead to and what the host has mounted. */
export function fingerprint(plan: SandboxPlan): string {
  const paths = plan.mounts.flatMap((mount) => (mount.kind === "replace" ? [mount.path, mount.source] : mount.path));
  const files = [...Object.values(plan.programs), ...paths].map((path) => {
    const stats = inspect(path);
    return stats && [stats.dev, stats.ino, stats.mode, stats.isDirectory() || stats.ctimeMs];
  });
  return JSON.stringify([plan, files, readFileSync("/proc/self/mountinfo", "utf8")]);
}

function mountPoints(pid: number): string[] {
  const table = attempt(() => readFileSync(`/proc/${pid}/mountinfo`, "utf8")) ?? "";
  return Array.from(table.matchAll(/^(?:[^ ]+ ){4}([^ ]+)/gm), ([, path = ""]) =>
    path.replaceAll(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
  );
}

/** It is not taken from `--info-fd`: a write to a host that has died would leave that process waiting for ever. */
function firstProcess({ pid, exitCode, signalCode }: Child): number | undefined {
  if (exitCode !== null || signalCode !== null) return undefined;

  const read = (path: string): string => attempt(() => readFileSync(path, "utf8")) ?? "";
  const children = read(`/proc/${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return children.map(Number).find((child) => /^NSpid:.*\s1$/m.test(read(`/proc/${child}/status`)));
}
