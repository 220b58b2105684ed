import { execFile, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeOwnFolders } from "../access.ts";
import { cacheEnvironment, commandEnvironment, workerEnvironment } from "../environment.ts";
import { systemProgram } from "../programs.ts";
import type { Sandbox } from "../sandbox.ts";
import { launch } from "./launch.ts";
import { mountArguments } from "./mounts.ts";

const PROBE_TIMEOUT_MS = 10_000;

/** Root keeps its capabilities unless they are dropped, and could then undo any mount. */
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

const WORKER_HOME = "/nonexistent";
const SYSTEM_LIBRARIES = ["/usr", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/localtime"];

/** Why this bubblewrap cannot build a sandbox here, if it cannot. */
export function probeBubblewrap(bwrap: string): Promise<string | undefined> {
  const options = [...ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ":"];
  return new Promise((resolve) => {
    execFile(bwrap, options, { env: {}, timeout: PROBE_TIMEOUT_MS }, (error, _stdout, stderr) => {
      resolve(error ? stderr.trim() || `it ended with ${error.code ?? error.signal}` : undefined);
    });
  });
}

export function bubblewrapSandbox(bwrap: string, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: { kind: "bubblewrap" },

    async startCommand(command) {
      const { boundary, network, script } = command;
      makeOwnFolders(command);
      const env = { ...commandEnvironment(host, command), ...cacheEnvironment(boundary.own.cache), TMPDIR: "/tmp" };
      const options = [
        ...ISOLATION,
        ...(network ? ["--share-net"] : []),
        ...mountArguments(command, env),
        ...Object.entries(env).flatMap(([name, value]) => ["--setenv", name, value]),
        ...["--chdir", boundary.workspace],
      ];
      return launch({ bwrap, bash: systemProgram("bash", host), cat: systemProgram("cat", host) }, options, script);
    },

    startWorker(script, readable) {
      const node = realpathSync(process.execPath);
      const visible = [...SYSTEM_LIBRARIES, ...nodeLibraries(node), node, ...readable, script];
      const options = [
        ...ISOLATION,
        ...["--dev", "/dev", "--proc", "/proc", "--dir", WORKER_HOME],
        ...visible.flatMap((path) => ["--ro-bind-try", path, path]),
        ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKER_HOME],
      ];
      return spawn(bwrap, [...options, "--", node, script], {
        env: workerEnvironment(host, WORKER_HOME),
        detached: true,
      });
    },
  };
}

/** Not Node's whole prefix, which may be the person's home or `~/.local`. */
function nodeLibraries(node: string): string[] {
  return [join(dirname(dirname(node)), "lib")];
}
