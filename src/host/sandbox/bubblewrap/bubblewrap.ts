import { addAbortListener } from "node:events";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeOwnFolders } from "../access.ts";
import { cacheEnvironment, commandEnvironment, type Environment, workerEnvironment } from "../environment.ts";
import { attempt, openReal } from "../inspect.ts";
import { runProcess, startProcess } from "../processes.ts";
import { systemProgram } from "../programs.ts";
import type { Command, RunningCommand, Sandbox } from "../sandbox.ts";
import { fingerprint, Launch, type SandboxPlan } from "./launch.ts";
import { mountsToHold, planMounts } from "./mounts.ts";
import { reachablePath } from "./surroundings.ts";

const PROBE_TIMEOUT_MS = 10_000;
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

/** Why this bubblewrap cannot build a sandbox here, if it cannot. */
export async function probeBubblewrap(bwrap: string): Promise<string | undefined> {
  const options = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"];
  const { code, failure } = await runProcess(bwrap, options, {
    env: {},
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  });
  return code === 0 ? undefined : failure;
}

/** It came with 0.10, and distributions have added it to older versions. */
async function hasBindFd(bwrap: string): Promise<boolean> {
  const { code, output } = await runProcess(bwrap, ["--help"], {
    env: {},
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  });
  return code !== 0 || output.includes("--bind-fd");
}

export function bubblewrapSandbox(bwrap: string, host: NodeJS.ProcessEnv): Sandbox {
  let bindsFds: boolean | undefined;
  /** For each run, the sandbox that waits for its next command. */
  const spares = new WeakMap<AbortSignal, Launch>();

  function planSandbox(command: Command): SandboxPlan {
    const { boundary, network, channels = false } = command;
    const env = environment(host, command);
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

function environment(host: NodeJS.ProcessEnv, command: Command): Environment {
  const env = { ...cacheEnvironment(command.boundary), ...commandEnvironment(host, command) };
  return {
    ...env,
    PATH: reachablePath(env, command.boundary),
    TMPDIR: "/tmp",
    // As root, tar fails unless it can hand files to their recorded owners, which takes a capability.
    TAR_OPTIONS: "--no-same-owner",
  };
}

/** Not Node's whole prefix, which may be the person's home or `~/.local`. Homebrew spreads them over its own tree. */
function nodeLibraries(node: string): string[] {
  const homebrew = /^(.+)\/Cellar\//.exec(node)?.[1];
  if (homebrew) return ["Cellar", "opt", "lib"].map((name) => join(homebrew, name));
  return [join(dirname(dirname(node)), "lib")];
}
