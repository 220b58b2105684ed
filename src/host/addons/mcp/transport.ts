import { stripVTControlCharacters } from "node:util";
import {
  type JSONRPCMessage,
  ReadBuffer,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { NOT_STARTED } from "../../sandbox/processes.ts";
import { type LocalServer, MAX_MESSAGE_MEGABYTES, type ResolvedServer } from "./config.ts";
import type { Launcher, ServerProcess } from "./local.ts";
import { storedTokens } from "./oauth.ts";
import { hideInError } from "./secrets.ts";
import type { SessionParts } from "./session.ts";

const MAX_SAID_CHARS = 4000;
const NEWLINE = 0x0a;

export function createTransport(
  server: ResolvedServer,
  parts: SessionParts,
  launcher: Launcher | undefined,
): Transport {
  if (server.kind === "stdio") return new SupervisedTransport(server, launcher as Launcher);

  const options = {
    requestInit: { headers: server.headers },
    fetch: (url: string | URL, init: RequestInit = {}) => parts.network.fetch(url, init).then(limitResponse),
    authProvider: server.headers.authorization ? undefined : storedTokens(server, parts),
  };
  const url = new URL(server.url);
  return server.kind === "sse" ? new SSEClientTransport(url, options) : new StreamableHTTPClientTransport(url, options);
}

/** Breaks off a remote server's response at the limit. An event stream may last for ever, so there each line counts. */
function limitResponse(response: Response): Response {
  const isStream = response.headers.get("content-type")?.includes("event-stream");
  let bytes = 0;

  const body = response.body?.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        const lineEnd = isStream ? chunk.lastIndexOf(NEWLINE) : -1;
        bytes = lineEnd === -1 ? bytes + chunk.length : chunk.length - lineEnd;
        if (bytes > MAX_MESSAGE_MEGABYTES * 2 ** 20) {
          throw new PhrasedError(say("mcp.messageTooLarge", { limit: MAX_MESSAGE_MEGABYTES }));
        }
        controller.enqueue(chunk);
      },
    }),
  );
  return body ? new Response(body, response) : response;
}

/** The SDK's own transport ends only the first process of a server, and none if the host is killed. */
export class SupervisedTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: Text | undefined;
  readonly #server: LocalServer;
  readonly #launcher: Launcher;
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_MEGABYTES * 2 ** 20 });
  #started: Promise<ServerProcess> | undefined;
  #ended: Promise<void> | undefined;

  constructor(server: LocalServer, launcher: Launcher) {
    this.#server = server;
    this.#launcher = launcher;
  }

  async start(): Promise<void> {
    this.#started = this.#launcher.start().then((process) => {
      process.output.on("data", (chunk: Buffer) => this.#receive(chunk));
      this.#ended = process.ended.then(async (code) => {
        // Its last words may come after the news of its end.
        await process.errorsEnded;
        this.ending ??= this.#explain(code, process.stderrTail());
        this.onclose?.();
      });
      return process;
    });
    await this.#started;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    (await this.#started)?.input.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    (await this.#started?.catch(() => undefined))?.stop();
    await this.#ended;
  }

  #explain(code: number, stderr: string): Text {
    const { command } = this.#server;
    // Before it is cut, which could leave half of a secret.
    const whole = hideInError(stripVTControlCharacters(stderr), [this.#server]);
    const lines = whole.slice(-MAX_SAID_CHARS).split(/\r?\n/);
    if (code === NOT_STARTED && /^(?:belay|bash): /.test(lines[0] ?? "")) {
      const hint = /\s/.test(command) ? say("mcp.useArgs") : say("mcp.installIt");
      return say("mcp.noCommand", { command, hint });
    }

    const said = lines.filter((line) => line.trim() && !/^\s+at /.test(line)).slice(-8);
    return say("system.lines", { parts: [say("mcp.exited", { code }), ...said, ...this.#launcher.explain(whole)] });
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.ending ??= say("mcp.stoppedForSize", { limit: MAX_MESSAGE_MEGABYTES });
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
