import { readFileSync, type Stats } from "node:fs";
import { type Duplex, PassThrough, type Readable, Transform, type Writable } from "node:stream";
import { say } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { onDisk, spellBytes } from "../../base/byte-paths.ts";
import { isWithin } from "../../base/paths.ts";
import type { Environment } from "../environment.ts";
import { attempt, inspect } from "../inspect.ts";
import { type Link, proxyVariables } from "../network/link.ts";
import { type Child, channelStdio, channelsOf, closePipes, startProcess, THROUGH_PIPE } from "../processes.ts";
import { type Command, type RunningCommand, startFailure } from "../sandbox.ts";
import { withGitMove } from "../view/git-mv.ts";
import { clearMountPoints, closeMountPoints, type Mount, mountArguments } from "./mounts.ts";
import { FIRST_TO_BE_KILLED, limitProcesses } from "./resources.ts";

const FIRST_HELD_FD = 7;
const CODE_DIGITS = 3;

/** The shell becomes bubblewrap, which must be the host's own child to die with it. */
const OUTSIDE = `${FIRST_TO_BE_KILLED}; exec "$@" ${THROUGH_PIPE}`;

/**
 * What the sandbox's first process is told. The kernel ends all others with that one. The braces keep it from running a
 * command that a dying host sent only a part of. A line on 4 says that the command left processes behind, other than a
 * helper that was just ending, as git's do. The output is opened anew, so that no command inherits another's flags.
 */
const inside = (command: string, ending: string): string => `{
(${command} </dev/null >/proc/self/fd/1 2>&1 4>&-)
code=$?
kill -0 -1 && { sleep 0.05; kill -0 -1; } && { echo >&4; exit $code; }
${ending}
}
`;

type Pipes = [Writable, Readable, Readable, Duplex, Readable];

/** All that a sandbox is built from. A command's text and its proxy's address are no part of it. */
export interface SandboxPlan {
  programs: { bwrap: string; bash: string; cat: string };
  namespace: Link["namespace"];
  /** Bubblewrap's, apart from the mounts. */
  options: string[];
  env: Environment;
  mounts: Mount[];
  channels: boolean;
}

/**
 * One running bubblewrap. Building it takes longer than most commands do, so it can run several, one after another. In
 * between it holds only its first process, and that is stopped.
 */
export class Instance {
  readonly #plan: SandboxPlan;
  readonly #fingerprint: string;
  readonly #child: Child;
  readonly #built: Promise<boolean>;
  readonly #leftBehind: Promise<boolean>;
  #isIdle = false;
  #unchecked: Map<Mount, Stats> | undefined;

  /** `held` has a descriptor for each mount that is to be made by one. An old bubblewrap's are `checked` afterwards. */
  constructor(plan: SandboxPlan, held: Map<Mount, number>, checked?: Map<Mount, Stats>) {
    const { programs, options, mounts, channels } = plan;
    this.#plan = plan;
    this.#unchecked = checked;
    this.#fingerprint = fingerprint(plan);
    clearMountPoints(mounts);

    const program = [
      ...(plan.namespace?.enter ?? []),
      programs.bwrap,
      "--args",
      "3",
      "--as-pid-1",
      "--",
      "/bin/sh",
      "-s",
    ];
    this.#child = startProcess(programs.bash, ["--norc", "-c", OUTSIDE, programs.cat, ...program], {
      cwd: "/",
      env: {},
      stdio: ["pipe", "pipe", "pipe", "pipe", "pipe", ...channelStdio(channels), ...held.values()],
      entersView: plan.namespace !== undefined,
    });

    // The options travel through a pipe, so that `ps` does not show the environment.
    const [stdin, , , optionPipe, reports] = this.#child.stdio as unknown as Pipes;
    const descriptors = new Map(Array.from(held.keys(), (mount, index) => [mount, FIRST_HELD_FD + index]));
    optionPipe.write([...options, ""].join("\0"));
    optionPipe.end(onDisk([...mountArguments(mounts, descriptors), ""].join("\0"))).resume();
    stdin.write(`${limitProcesses()}\necho >&4\n`);

    const nextReport = (): Promise<boolean> =>
      new Promise((resolve) => reports.once("data", () => resolve(true)).once("close", () => resolve(false)));
    this.#built = Promise.race([nextReport(), this.exited.then(() => false)]);
    void this.#built.then(() => closeMountPoints(mounts));
    this.#leftBehind = this.#built.then((isBuilt) => isBuilt && nextReport());
  }

  get exited(): Promise<number> {
    return this.#child.exited;
  }

  /**
   * Whether it is free, and the very sandbox that this plan would build. The kernel silently drops a mount when the file
   * under it is replaced, and moves it with its folder, so each is also looked for in the sandbox's table.
   */
  suits(plan: SandboxPlan): boolean {
    const pid = this.#isIdle ? firstProcess(this.#child) : undefined;
    if (pid === undefined || fingerprint(plan) !== this.#fingerprint) return false;

    const points = new Set(mountPoints(pid));
    return plan.mounts.every(({ path }) => points.has(path));
  }

  /** Unless it `stays`, the sandbox ends with the command. A rejection means that nothing ran. */
  async run({ script, link, boundary }: Command, stays: boolean): Promise<RunningCommand> {
    const child = this.#child;
    if (this.#isIdle) this.#signal("SIGCONT");
    this.#isIdle = false;

    if (!(await this.#built)) {
      const code = await child.ended;
      throw startFailure(child.stderrTail().trim() || say("sandbox.exited", { code }));
    }

    const swapped = this.#unchecked && this.#findSwapped(this.#unchecked);
    this.#unchecked = undefined;
    if (swapped) {
      this.#kill();
      closePipes(child);
      throw startFailure(say("sandbox.swapped", { path: swapped }));
    }

    const { env, programs } = this.#plan;
    const exports = Object.entries(proxyVariables(link, env)).map(([name, value]) => ["export", `${name}=${value}`]);
    const whole = boundary.view ? withGitMove(script) : script;
    const line = [...exports, ["exec", programs.bash, "--norc", "-c", whole, "bash"]].map(quoteWords).join("; ");
    if (stays) return this.#runAndStay(line);

    child.stdin.write(inside(line, "exit $code"));
    return {
      pid: child.pid,
      output: child.stdout.pipe(new PassThrough()),
      channels: channelsOf(child),
      ended: child.exited,
      leftBehind: this.#leftBehind,
      stop: () => this.#kill(),
    };
  }

  /** Ends it, unless a command is running: that one has its own `stop`. */
  release(): void {
    if (!this.#isIdle) return;
    this.#isIdle = false;
    this.#kill();
    closePipes(this.#child);
  }

  /** A mount by name follows a link that was swapped in. It then lies elsewhere, or shows another file. */
  #findSwapped(expected: Map<Mount, Stats>): string | undefined {
    const { mounts } = this.#plan;
    const pid = firstProcess(this.#child) ?? -1;
    const points = new Set(mountPoints(pid));

    return mounts.find((mount, index) => {
      const [wanted, found] = [expected.get(mount), inspect(`/proc/${pid}/root${mount.path}`)];
      const isAsPlanned = points.has(mount.path) && found?.ino === wanted?.ino && found?.dev === wanted?.dev;
      return wanted && !isAsPlanned && !mounts.slice(index + 1).some(({ path }) => isWithin(path, mount.path));
    })?.path;
  }

  #runAndStay(line: string): RunningCommand {
    const { stdin, stdout, exited } = this.#child;
    const { promise: marked, resolve } = Promise.withResolvers<number>();
    const mark = crypto.randomUUID();
    let isOver = false;

    const output = upToMark(Buffer.from(`\0${mark}`), (code) => {
      stdout.unpipe(output);
      output.end();

      isOver = this.#isIdle = this.#freeze();
      if (isOver) return resolve(code);
      this.#kill();
      stdout.resume();
    });
    stdout.pipe(output);
    stdin.write(inside(line, `printf '\\000%s%0${CODE_DIGITS}d' ${mark} $code`));

    const ended = Promise.race([marked, exited]);
    return {
      pid: this.#child.pid,
      output,
      ended,
      leftBehind: ended.then(() => !isOver && this.#leftBehind),
      stop: () => void (isOver || this.#kill()),
    };
  }

  /**
   * Says whether the first process is now alone. A command could forge the mark or take that process over, so the
   * kernel is asked: a process cannot fork once it has been sent this signal.
   */
  #freeze(): boolean {
    const pid = this.#signal("SIGSTOP");
    if (pid === undefined) return false;

    const children = attempt(() => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
    return children === "" && /^Threads:\s+1$/m.test(readProc(`${pid}/status`));
  }

  /** The first process finishes dying only after all the others, and bubblewrap then exits. */
  #kill(): void {
    if (this.#signal("SIGKILL") === undefined) this.#child.kill();
  }

  /** Gives the first process, if it got the signal. */
  #signal(signal: NodeJS.Signals): number | undefined {
    const pid = firstProcess(this.#child);
    return pid !== undefined && attempt(() => process.kill(pid, signal)) ? pid : undefined;
  }
}

/** Passes on what comes before the mark, which is followed by an exit code. */
export function upToMark(mark: Buffer, onMark: (code: number) => void): Transform {
  const length = mark.length + CODE_DIGITS;
  let held: Buffer = Buffer.alloc(0);
  let isFound = false;

  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (isFound) return done();

      const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
      const last = bytes.subarray(-length).lastIndexOf(mark.subarray(0, 1));
      const tail = last < 0 ? bytes.subarray(bytes.length) : bytes.subarray(-length).subarray(last);
      const isMark = tail.subarray(0, mark.length).equals(mark.subarray(0, tail.length));

      held = isMark ? tail : bytes.subarray(bytes.length);
      this.push(bytes.subarray(0, bytes.length - held.length));
      isFound = held.length === length;
      if (isFound) onMark(Number(held.subarray(mark.length).toString()));
      done();
    },
    flush: (done) => done(null, isFound ? undefined : held),
  });
}

/** A plan, with what its paths lead to and what the host has mounted. */
function fingerprint(plan: SandboxPlan): string {
  const paths = plan.mounts.flatMap((mount) => (mount.kind === "replace" ? [mount.path, mount.source] : mount.path));
  const files = [...Object.values(plan.programs), ...paths].map((path) => {
    const stats = inspect(path);
    return stats && [stats.dev, stats.ino, stats.mode, stats.isDirectory() || stats.ctimeMs];
  });
  return JSON.stringify([plan, files, readFileSync("/proc/self/mountinfo", "utf8")]);
}

function mountPoints(pid: number): string[] {
  const table = attempt(() => spellBytes(readFileSync(`/proc/${pid}/mountinfo`))) ?? "";
  return Array.from(table.matchAll(/^(?:[^ ]+ ){4}([^ ]+)/gm), ([, path = ""]) =>
    path.replaceAll(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
  );
}

/** It is not taken from `--info-fd`: a write to a host that has died would leave that process waiting for ever. */
function firstProcess({ pid, exitCode, signalCode }: Child): number | undefined {
  if (exitCode !== null || signalCode !== null) return undefined;

  const children = readProc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return children.map(Number).find((child) => /^NSpid:.*\s1$/m.test(readProc(`${child}/status`)));
}

function readProc(path: string): string {
  return attempt(() => readFileSync(`/proc/${path}`, "utf8")) ?? "";
}
