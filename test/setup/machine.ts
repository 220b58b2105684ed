import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { findOnPath } from "../../bin/launcher/places.js";

export const repository = join(import.meta.dirname, "../..");

const npm = process.env.npm_execpath ?? realpathSync(findOnPath("npm"));

export function until(condition) {
  return vi.waitFor(condition, { timeout: 30_000, interval: 20 });
}

export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // An orphan that nobody has reaped yet still has its id.
    return process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

function killGroup(pid) {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It has just ended by itself.
  }
}

/** A temporary home, a PATH with nothing on it, and a copy of the named parts of the repository. */
export function createMachine(copied = []) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay set-up ")));
  const path = (...names) => join(root, ...names);
  const env = {
    HOME: path("home"),
    BELAY_HOME: path("belay"),
    XDG_CACHE_HOME: path("cache"),
    PATH: path("path"),
    N_PREFIX: path("n"),
  };
  const started = [];

  onTestFinished(async () => {
    for (const { child, ended } of started) {
      if (child.stdout.readable) {
        killGroup(child.pid);
      }

      await ended;
    }

    rmSync(root, { recursive: true, force: true });
  });

  mkdirSync(env.HOME);
  for (const name of copied) {
    cpSync(join(repository, name), path("app", name), { recursive: true });
  }

  function write(name, content) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content, { mode: 0o755 });

    return path(name);
  }

  /** The process leads a group of its own, as a shell's job does. */
  function start(program, args, options = {}) {
    const child = spawn(program, args, { cwd: root, ...options, env: { ...env, ...options.env }, detached: true });
    const output = { stdout: "", stderr: "" };

    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));

    const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
    started.push({ child, ended });

    return { child, output, ended };
  }

  function run(program, args, options = {}) {
    const { child, ended } = start(program, args, options);

    child.stdin.end(options.input);
    return ended;
  }

  /** The real npm, offline, with this Node on PATH. */
  function runNpm(args, options = {}) {
    const PATH = [env.PATH, dirname(process.execPath), "/usr/bin", "/bin"].join(":");
    const settings = { PATH, npm_config_offline: "true", npm_config_update_notifier: "false" };

    return run(process.execPath, [npm, ...args], {
      cwd: path("app"),
      ...options,
      env: { ...settings, ...options.env },
    });
  }

  return {
    path,
    env,
    write,
    start,
    read: (name) => readFileSync(path(name), "utf8"),
    lines: (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8").trim().split("\n") : []),
    script: (name, body) => write(name, `#!/bin/sh\n${body}\n`),
    run,
    npm: runNpm,
  };
}
