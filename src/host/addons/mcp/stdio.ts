import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { serverEnvironment } from "../../sandbox/environment.ts";
import { exitCode } from "../../sandbox/exit.ts";
import { systemProgram } from "../../sandbox/programs.ts";
import { MAX_MESSAGE_MEGABYTES } from "./limits.ts";
import type { LocalServer } from "./resolve.ts";

const KEPT_STDERR_CHARS = 4000;
const NOT_FOUND = 127;
/** How long a process that left the group may hold the output open after the server has ended. */
const DRAIN_MS = 1000;

/**
 * Runs its arguments as a process group, and kills the group when they end or when 3 closes, as it does when the host
 * dies. The server first gets a moment to notice the end of its input, and then another to heed SIGTERM.
 */
const SUPERVISOR = `
set -m
{ set +m; exec -- "$@"; } <&0 3<&- &
group=$!
exec </dev/null >/dev/null 2>&1
{
  set +m
  read -r -u 3
  command -p sleep 0.3; kill -TERM -- "-$group"
  command -p sleep 1.5; kill -KILL -- "-$group"
} &
set +m
wait "$group"
code=$?
kill -KILL -- "-$group" "-$!"
wait
exit "$code"`;

/** The SDK's own transport ends only the first process of a server, and none if the host is killed. */
export class SupervisedTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #server: LocalServer;
  readonly #env: NodeJS.ProcessEnv;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_MEGABYTES * 2 ** 20 });
  #child: ChildProcessWithoutNullStreams | undefined;
  #ended: Promise<void> | undefined;
  #stderr = "";

  constructor(server: LocalServer, env: NodeJS.ProcessEnv) {
    this.#server = server;
    this.#env = env;
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#server;
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`Its cwd, ${cwd}, is no folder.`);

    const child = spawn(systemProgram("bash", this.#env), ["--norc", "-c", SUPERVISOR, "belay", command, ...args], {
      cwd,
      env: { ...serverEnvironment(this.#env), ...env },
      detached: true,
      windowsHide: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    this.#child = child;
    this.#ended = this.#watch(child);

    // A write to a dead server is explained by its exit.
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-KEPT_STDERR_CHARS);
    });
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.stdin.end();
    this.#child?.stdio[3]?.destroy();
    await this.#ended;
  }

  async #watch(child: ChildProcessWithoutNullStreams): Promise<void> {
    const drained = new Promise((resolve) => child.on("close", resolve));
    const code = await exitCode(child);
    await Promise.race([drained, delay(DRAIN_MS, undefined, { ref: false })]);
    for (const stream of child.stdio) stream?.destroy();

    this.ending ??= this.#explain(code);
    this.onclose?.();
  }

  #explain(code: number): string {
    const { command } = this.#server;
    const lines = stripVTControlCharacters(this.#stderr).split(/\r?\n/);
    if (code === NOT_FOUND && lines[0]?.startsWith("belay:")) {
      const hint = /\s/.test(command) ? 'Its arguments go in "args".' : "Install it, or give its full path.";
      return `The command ${command} was not found. ${hint}`;
    }

    const said = lines.filter((line) => line.trim() && !/^\s+at /.test(line)).slice(-8);
    return [`It exited with code ${code}.`, ...said].join("\n");
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.ending ??= `It sent a message of more than ${MAX_MESSAGE_MEGABYTES} MB, and was stopped.`;
      void this.close();
    }

    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Many servers also log to stdout. The line is spent, and the next may be a message.
      }
    }
  }
}
