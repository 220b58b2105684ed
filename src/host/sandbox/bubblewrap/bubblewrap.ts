import { addAbortListener } from "node:events";
import { fstatSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Access, decideAccess } from "../access.ts";
import { confinedEnvironment, workerEnvironment } from "../environment.ts";
import { O_PATH, openReal } from "../inspect.ts";
import { probe, startProcess } from "../processes.ts";
import { systemProgram } from "../programs.ts";
import { type Command, makeOwnFolders, type RunningCommand, type Sandbox } from "../sandbox.ts";
import { Instance, type SandboxPlan } from "./instance.ts";
import { mountsToHold, planMounts, reachablePath } from "./mounts.ts";

/** Root keeps its capabilities unless they are dropped, and could then undo any mount. */
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

const WORKER_HOME = "/nonexistent";
/** Not all of /usr, where containers often keep a project. */
const SYSTEM_LIBRARIES = [
  ...["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache"],
  ...["/usr/share/nodejs", "/usr/share/icu", "/usr/share/zoneinfo", "/etc/localtime"],
];

/** Gives the sandbox, or why this bubblewrap cannot build one here. */
export async function tryBubblewrap(bwrap: string, host: NodeJS.ProcessEnv): Promise<Sandbox | string> {
  const basics = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
  const trial = (...more: string[]): ReturnType<typeof probe> =>
    probe(bwrap, [...basics, ...more, "/bin/sh", "-c", ":"]);

  // This option came with 0.10, and distributions have added it to older versions. Descriptor 0 is that very device.
  const first = await trial("--ro-bind-fd", "0", "/dev/null");
  if (first.code === 0) return bubblewrapSandbox(bwrap, host, true);

  const { code, failure } = await trial();
  return code === 0 ? bubblewrapSandbox(bwrap, host, !/unknown option/i.test(first.failure)) : failure;
}

function bubblewrapSandbox(bwrap: string, host: NodeJS.ProcessEnv, bindsFds: boolean): Sandbox {
  /** For each run, the sandbox of its last command. */
  const kept = new WeakMap<AbortSignal, Instance>();

  function planSandbox(command: Command, access: Access): SandboxPlan {
    const { boundary, link, channels = false } = command;
    const base = confinedEnvironment(host, command, boundary.userHome);
    // As root, tar fails unless it can hand files to their recorded owners, which takes a capability.
    const env = { ...base, PATH: reachablePath(base, boundary), TMPDIR: "/tmp", TAR_OPTIONS: "--no-same-owner" };
    const options = [
      ...ISOLATION,
      // What it shares is its conversation's namespace, which it has entered by then.
      ...(link?.namespace ? ["--share-net"] : []),
      ...Object.entries(env).flatMap(([name, value]) => ["--setenv", name, value]),
      ...["--chdir", boundary.workspace],
    ];
    const programs = { bwrap, bash: realpathSync.native(systemProgram("bash", host)), cat: systemProgram("cat", host) };
    const mounts = planMounts(command, access);
    return { programs, namespace: link?.namespace, options, env, mounts, channels };
  }

  function build(plan: SandboxPlan): Instance {
    using handles = new DisposableStack();
    const held = mountsToHold(plan.mounts).map(
      (mount) => [mount, handles.use(openReal(mount.path, O_PATH)).fd] as const,
    );
    if (bindsFds) return new Instance(plan, new Map(held));
    return new Instance(plan, new Map(), new Map(held.map(([mount, fd]) => [mount, fstatSync(fd)])));
  }

  async function runInKept(run: AbortSignal, plan: SandboxPlan, command: Command): Promise<RunningCommand> {
    const last = kept.get(run);
    const instance = last?.suits(plan) ? last : build(plan);
    if (instance !== last) {
      last?.release();
      kept.set(run, instance);
      const onEnd = addAbortListener(run, () => instance.release());
      void instance.exited.then(() => onEnd[Symbol.dispose]());
    }

    const running = await instance.run(command, true);
    void running.ended.then(() => (run.aborted || kept.get(run) !== instance) && instance.release());
    return running;
  }

  return {
    status: { kind: "bubblewrap" },
    bwrap,

    async startCommand(command) {
      const { run } = command;
      makeOwnFolders(command);

      const access = await decideAccess(command);
      const plan = planSandbox(command, access);
      return { ...(await (run ? runInKept(run, plan, command) : build(plan).run(command, false))), access };
    },

    startWorker(script, readable, hasTemporaryFolder) {
      const node = realpathSync(process.execPath);
      const visible = [...SYSTEM_LIBRARIES, ...nodeLibraries(node), node, ...readable, script];
      const options = [
        ...ISOLATION,
        ...["--dev", "/dev", "--proc", "/proc", "--dir", WORKER_HOME],
        ...(hasTemporaryFolder ? ["--tmpfs", "/tmp"] : []),
        // A mount covers those made before it, so the outer ones go first.
        ...visible.sort((one, other) => one.length - other.length).flatMap((path) => ["--ro-bind-try", path, path]),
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
