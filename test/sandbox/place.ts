import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { attempt } from "../../src/host/sandbox/inspect.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { openShell } from "./shell.ts";

export const KEY = "sk-test-not-a-real-key";

/** A home, a Belay home and a workspace of their own, with the real tool on the real sandbox. */
export async function makePlace({ env: extra = {}, under = tmpdir(), home = "home" } = {}) {
  const root = realpathSync(mkdtempSync(join(under, "belay-sandbox-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));

  const userHome = join(root, home);
  const workspace = join(root, "project");
  const env: Record<string, string> = {
    PATH: `${join(userHome, "tools/bin")}:${dirname(process.execPath)}:${process.env.PATH}`,
    HOME: userHome,
    BELAY_HOME: join(root, "belay"),
    OPENAI_API_KEY: KEY,
    ...(process.env.BELAY_BWRAP && { BELAY_BWRAP: process.env.BELAY_BWRAP }),
    ...extra,
  };

  const write = (path: string, content: string, mode = 0o644) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode });
  };
  mkdirSync(workspace);
  write(
    `${home}/.gitconfig`,
    "[user]\nname = Test Person\nemail = person@example.test\n[init]\ndefaultBranch = main\n",
  );

  const earlier = sandboxesOf();
  const shell = await openShell(env, workspace);
  // A sandbox that is being built for the next command makes folders, so it must be gone before they are removed.
  onTestFinished(async () => {
    shell.endRun();
    await shell.jobs.close();
    await waitFor("the sandboxes to end", () => sandboxesOf().every((pid) => earlier.includes(pid)));
  });

  return {
    ...shell,
    root,
    userHome,
    workspace,
    env,
    write,
    read: (path: string) => readFileSync(join(root, path), "utf8"),
    has: (path: string) => existsSync(join(root, path)),
    /** Runs a script outside the sandbox, as the person would. */
    outside: (script: string) =>
      execFileSync("bash", ["--norc", "-ec", script], { cwd: root, env, stdio: "pipe" }).toString(),
  };
}

export function childrenOf(pid: number | string) {
  return attempt(() => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"))?.match(/\d+/g) ?? [];
}

export const commandLineOf = (pid: string) => attempt(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "";

/** The bubblewraps that a host has started for commands. */
export function sandboxesOf(host = process.pid) {
  return childrenOf(host).filter((pid) => commandLineOf(pid).includes("--as-pid-1"));
}

/** A `sleep` that no other test runs, so that its processes can be counted. */
export function uniqueSleep() {
  const seconds = `60.${randomInt(1e9)}`;
  const isOurs = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { sleep: `sleep ${seconds}`, alive: () => readdirSync("/proc").filter(isOurs).length };
}

/** Listens on loopback, or on a socket file, until the test ends. */
export async function serve(listener: RequestListener, socket?: string) {
  const requests: string[] = [];
  const server = createServer(listener).on("request", (request) => requests.push(request.url ?? ""));
  onTestFinished(() => void server.close().closeAllConnections());
  await once(socket ? server.listen(socket) : server.listen(0, "127.0.0.1"), "listening");
  return { requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export function findBwrap() {
  return process.env.BELAY_BWRAP ?? execFileSync("sh", ["-c", "command -v bwrap"]).toString().trim();
}

export async function use(tool, args, boundary) {
  const prepared = await tool.plan(args, { boundary }).prepare();
  return (await prepared.run({ id: "call", signal: new AbortController().signal, print() {} })).text;
}
