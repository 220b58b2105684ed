import { addAbortListener } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Duplex, PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { confinedEnvironment, workerEnvironment } from "../environment.ts";
import { attempt, inspect, openReal } from "../inspect.ts";
import { type Child, channelStdio, channelsOf, closePipes, probe, startProcess, THROUGH_PIPE } from "../processes.ts";
import { systemProgram } from "../programs.ts";
import { type Command, makeOwnFolders, type RunningCommand, type Sandbox, startFailure } from "../sandbox.ts";
import type { Mount } from "./mounts.ts";
import {
  clearMountPoints,
  mountArguments,
  mountsToHold,
  planMounts,
  reachablePath,
  watchMountPoints,
} from "./mounts.ts";

/** Linux's flag for holding a path without opening what is there. Node has no name for it. */
const O_PATH = 0o10000000;

/** Root keeps its capabilities unless they are dropped, and could then undo any mount. */
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

const WORKER_HOME = "/nonexistent";
/** Not all of /usr, where containers often keep a project. */
const SYSTEM_LIBRARIES = [
  ...["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache"],
  ...["/usr/share/nodejs", "/usr/share/icu", "/usr/share/zoneinfo", "/etc/localtime"],
];

const NAME_LOOKUP = ["/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"];

const FIRST_HELD_FD = 7;

/** The shell becomes bubblewrap, which must be the host's own child to die with it. */
const OUTSIDE = `exec "$@" ${THROUGH_PIPE}`;

/** Why this bubblewrap cannot build a sandbox here, if it cannot. */
export async function probeBubblewrap(bwrap: string): Promise<string | undefined> {
  const options = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"];
  const { code, failure } = await probe(bwrap, options);
  return code === 0 ? undefined : failure;
}

/** It came with 0.10, and distributions have added it to older versions. */
async function hasBindFd(bwrap: string): Promise<boolean> {
  const { code, output } = await probe(bwrap, ["--help"]);
  return code !== 0 || output.includes("--bind-fd");
}

export function bubblewrapSandbox(bwrap: string, host: NodeJS.ProcessEnv): Sandbox {
  let bindsFds: boolean | undefined;
  /** For each run, the sandbox that waits for its next command. */
  const spares = new WeakMap<AbortSignal, Launch>();

  function planSandbox(command: Command): SandboxPlan {
    const { boundary, network, channels = false } = command;
    const base = confinedEnvironment(host, command);
    // As root, tar fails unless it can hand files to their recorded owners, which takes a capability.
    const env = { ...base, PATH: reachablePath(base, boundary), TMPDIR: "/tmp", TAR_OPTIONS: "--no-same-owner" };
    const options = [
      ...ISOLATION,
      ...(network ? ["--share-net"] : []),
      ...Object.entries(env).flatMap(([name, value]) => ["--setenv", name, value]),
      ...["--chdir", boundary.workspace],
    ];
    const programs = { bwrap, bash: realpathSync.native(systemProgram("bash", host)), cat: systemProgram("cat", host) };
    return { programs, options, mounts: planMounts(command, env), scratch: boundary.own.scratch, channels };
  }

  async function takeSpare(run: AbortSignal, planned: string): Promise<Launch | undefined> {
    const spare = spares.get(run);
    spares.delete(run);
    if (await spare?.matches(planned)) return spare;
    spare?.discard();
    return undefined;
  }

  /** It is built only once the running command has ended, as that one could get in the way of its mounts. */
  function keepSpare(run: AbortSignal, spare: Launch, running: RunningCommand): void {
    spares.get(run)?.discard();
    spares.set(run, spare);
    // Once a command has taken it, that command's own stop ends it.
    const onEnd = addAbortListener(run, () => spares.get(run)?.discard());
    void spare.exited.then(() => onEnd[Symbol.dispose]());
    running.ended.then(() => spare.buildAhead()).catch(() => spare.discard());
  }

  return {
    status: { kind: "bubblewrap" },

    async startCommand(command) {
      const { script, run } = command;
      bindsFds ??= await hasBindFd(bwrap);
      makeOwnFolders(command);
      const plan = planSandbox(command);
      const planned = fingerprint(plan);

      using handles = new DisposableStack();
      const toHold = bindsFds ? mountsToHold(plan.mounts) : [];
      const held = new Map(toHold.map((mount) => [mount, handles.use(openReal(mount.path, O_PATH)).fd]));

      const launch = (run && (await takeSpare(run, planned))) ?? new Launch(plan, planned, held);
      const running = await launch.run(script);
      // The command is under way, so nothing may be thrown. A later one meets the same fault, and reports it.
      if (run) attempt(() => keepSpare(run, new Launch(plan, planned, held), running));
      return running;
    },

    startWorker(script, readable, { writable, network } = { writable: [], network: false }) {
      const node = realpathSync(process.execPath);
      const visible = [...SYSTEM_LIBRARIES, ...nodeLibraries(node), node, ...readable, script];
      // A mount covers those made before it, so the outer ones go first.
      const mounts = [
        ...writable.map((path) => ({ option: "--bind", path })),
        ...[...visible, ...(network ? NAME_LOOKUP : [])].map((path) => ({ option: "--ro-bind-try", path })),
      ].sort((one, other) => one.path.length - other.path.length);
      const options = [
        ...ISOLATION,
        ...(network ? ["--share-net"] : []),
        ...["--dev", "/dev", "--proc", "/proc", "--dir", WORKER_HOME],
        ...mounts.flatMap(({ option, path }) => [option, path, path]),
        ...["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKER_HOME],
      ];
      return startProcess(bwrap, [...options, "--", node, script], { env: workerEnvironment(host, WORKER_HOME) });
    },
  };
}

/** Not Node's whole prefix, which may be the person's home or `~/.local`. Homebrew spreads them over its own tree. */
function nodeLibraries(node: string): string[] {
  const homebrew = /^(.+)\/Cellar\//.exec(node)?.[1];
  if (homebrew) return ["Cellar", "opt", "lib"].map((name) => join(homebrew, name));
  return [join(dirname(dirname(node)), "lib")];
}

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
interface SandboxPlan {
  programs: { bwrap: string; bash: string; cat: string };
  /** Bubblewrap's, apart from the mounts. */
  options: string[];
  mounts: Mount[];
  scratch: string;
  channels: boolean;
}

/** The sandbox of one command, in three steps, so that the first two can be taken before that command is known. */
class Launch {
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
    const removeStrayMountPoints = watchMountPoints(this.#plan.mounts);
    if (this.#child.stdin.destroyed || fingerprint(this.#plan) !== this.#fingerprint) return this.discard();

    await this.build();
    removeStrayMountPoints();
  }

  /**
   * Whether it is the very sandbox that a plan with this fingerprint would build. The kernel silently drops a mount when
   * the file under it is replaced, and moves it with its folder, so each is also looked for in the sandbox's table.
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
    closePipes(this.#child);
  }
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
  return Array.from(readProc(`${pid}/mountinfo`).matchAll(/^(?:[^ ]+ ){4}([^ ]+)/gm), ([, path = ""]) =>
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
