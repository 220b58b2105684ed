import { once } from "node:events";
import { statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { serverEnvironment } from "../../sandbox/environment.ts";
import { type Group, NOT_STARTED, startGroup } from "../../sandbox/processes.ts";
import { type LocalServer, MAX_MESSAGE_MEGABYTES } from "./config.ts";

const MAX_SAID_CHARS = 4000;

/** The SDK's own transport ends only the first process of a server, and none if the host is killed. */
export class SupervisedTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
  readonly #server: LocalServer;
  readonly #env: NodeJS.ProcessEnv;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_MEGABYTES * 2 ** 20 });
  #group: Group | undefined;
  #ended: Promise<void> | undefined;

  constructor(server: LocalServer, env: NodeJS.ProcessEnv) {
    this.#server = server;
    this.#env = env;
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#server;
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`Its cwd, ${cwd}, is no folder.`);

    const environment = { ...serverEnvironment(this.#env), ...env };
    this.#group = startGroup([command, ...args], { kind: "server", cwd, env: environment, host: this.#env });

    const { child } = this.#group;
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    this.#ended = child.ended.then((code) => {
      this.ending ??= this.#explain(code, child.stderrTail());
      this.onclose?.();
    });
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#group?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#group?.stop();
    await this.#ended;
  }

  #explain(code: number, stderr: string): string {
    const { command } = this.#server;
    const lines = stripVTControlCharacters(stderr.slice(-MAX_SAID_CHARS)).split(/\r?\n/);
    if (code === NOT_STARTED && lines[0]?.startsWith("belay:")) {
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
