import { setTimeout as delay } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import {
  type CallToolResult,
  Client,
  InsufficientScopeError,
  type Tool as ListedTool,
  ProtocolError,
  ReadBuffer,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";
import { type Network, rootCause } from "../../models/network.ts";
import { NOT_STARTED } from "../../sandbox/processes.ts";
import type { Execution } from "../../tools/tool.ts";
import { type Credentials, type LocalServer, MAX_MESSAGE_MEGABYTES, type ResolvedServer } from "./config.ts";
import type { Launcher, ServerProcess } from "./local.ts";
import { storedTokens } from "./oauth.ts";
import { hideInError } from "./secrets.ts";

/** Every tool's description and schema go with every request to the model. */
const MAX_TOOLS = 500;
const MAX_SCHEMA_CHARS = 100_000;

const MAX_SAID_CHARS = 4000;
const NEWLINE = 0x0a;
const WAY_OUT = 'Name what you do not need in its "disabledTools".';

const START_TIMEOUT_SECONDS = 120;
const TERMINATE_WAIT_MS = 1000;
const UNREACHED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN/;

export interface SessionParts {
  env: NodeJS.ProcessEnv;
  version: string;
  network: Network;
  credentials: Credentials;
}

export interface ConnectionProblem {
  /** `refused`: the server said no, or was never reached. `unknown`: it may have acted. */
  kind: "needs_login" | "refused" | "unknown";
  text: string;
}

interface SessionListener {
  onToolsChanged(): void;
  onLost(problem: ConnectionProblem): void;
}

/** One connection to a server. This file and those it imports hold the SDK, and are loaded on first use. */
export class Session {
  readonly #server: ResolvedServer;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #listener: SessionListener;
  #probing = false;

  constructor(server: ResolvedServer, parts: SessionParts, listener: SessionListener, launcher?: Launcher) {
    this.#server = server;
    this.#listener = listener;
    this.#transport = createTransport(server, parts, launcher);
    this.#client = new Client({ name: "belay", version: parts.version }, { logger: {} });
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => listener.onToolsChanged());
  }

  async open(): Promise<void> {
    await this.#client.connect(this.#transport, { timeout: START_TIMEOUT_SECONDS * 1000 }).catch((error) => {
      if (!(error instanceof SdkHttpError && [404, 405].includes(error.status))) throw error;
      throw new Error(`It answered HTTP ${error.status}. Check its address; an older server needs "type": "sse".`);
    });
    this.#client.onclose = () => this.#listener.onLost(this.explain(new Error("The connection closed.")));
    if (this.#server.kind !== "stdio") this.#client.onerror = () => void this.#probe();
  }

  /** Every page. A tool that can only run as a task is left out. */
  async listTools(): Promise<ListedTool[]> {
    const { tools } = await this.#client.listTools(undefined, { cacheMode: "bypass" });
    const usable = tools.filter(({ execution }) => execution?.taskSupport !== "required");
    checkTools(usable, this.#server.disabledTools);
    return usable;
  }

  /** Not `callTool`, which may send a call again, and throws away a result that does not fit its schema. */
  call(name: string, args: Record<string, unknown>, { id, signal, print }: Execution): Promise<CallToolResult> {
    const params = { name, arguments: args, _meta: { "belay/operationId": id, idempotencyKey: id } };
    return this.#client.request(
      { method: "tools/call", params },
      {
        signal,
        timeout: this.#server.timeoutSeconds * 1000,
        resetTimeoutOnProgress: true,
        onprogress: ({ progress, total, message = "" }) =>
          print(`${`[${progress}${total ? `/${total}` : ""}] ${message}`.trim()}\n`),
      },
    );
  }

  explain(error: unknown): ConnectionProblem {
    const server = this.#server;
    const status = error instanceof SdkHttpError ? error.status : undefined;

    if (error instanceof UnauthorizedError || error instanceof InsufficientScopeError || status === 401) {
      return server.kind !== "stdio" && server.headers.authorization
        ? { kind: "refused", text: "It refused the Authorization header." }
        : { kind: "needs_login", text: "It needs you to sign in." };
    }
    if (error instanceof ProtocolError) return { kind: "refused", text: error.message };
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      return { kind: "unknown", text: "It did not answer in time." };
    }
    if (status)
      return { kind: status < 500 && status !== 408 ? "refused" : "unknown", text: `It answered HTTP ${status}.` };

    const ending = this.#transport instanceof SupervisedTransport ? this.#transport.ending : undefined;
    const text = ending ?? rootCause(error);
    return { kind: server.kind !== "stdio" && UNREACHED.test(text) ? "refused" : "unknown", text };
  }

  /** Resolves when a local server's processes are gone. */
  async close(): Promise<void> {
    this.#client.onclose = undefined;
    this.#client.onerror = undefined;
    if (this.#transport instanceof StreamableHTTPClientTransport) {
      const terminated = this.#transport.terminateSession().catch(() => {});
      await Promise.race([terminated, delay(TERMINATE_WAIT_MS, undefined, { ref: false })]);
    }
    await this.#transport.close();
  }

  /** Over HTTP nothing announces that a server has gone, or has forgotten the session. */
  async #probe(): Promise<void> {
    if (this.#probing) return;

    this.#probing = true;
    try {
      await this.#client.ping();
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.#listener.onLost(this.explain(error));
    }
    this.#probing = false;
  }
}

function createTransport(server: ResolvedServer, parts: SessionParts, launcher: Launcher | undefined): Transport {
  if (server.kind === "stdio") return new SupervisedTransport(server, launcher as Launcher);

  const options = {
    requestInit: { headers: server.headers },
    fetch: (url: string | URL, init: RequestInit = {}) => parts.network.fetch(url, init).then(limitResponse),
    authProvider: server.headers.authorization ? undefined : storedTokens(server, parts),
  };
  const url = new URL(server.url);
  return server.kind === "sse" ? new SSEClientTransport(url, options) : new StreamableHTTPClientTransport(url, options);
}

/** Throws unless the tools that are switched on are within the limits. */
function checkTools(tools: ListedTool[], disabled: string[]): void {
  const skipped = new Set(disabled);
  const offered = tools.filter(({ name }) => !skipped.has(name));
  if (offered.length > MAX_TOOLS) {
    throw new Error(`It offers ${offered.length} tools, and a server may have ${MAX_TOOLS}. ${WAY_OUT}`);
  }

  for (const { name, inputSchema } of offered) {
    if (!isNestedTooDeeply(inputSchema) && JSON.stringify(inputSchema).length <= MAX_SCHEMA_CHARS) continue;
    const limits = `${MAX_SCHEMA_CHARS.toLocaleString("en")} characters or ${MAX_NESTING} levels`;
    throw new Error(`The schema of its tool ${name.slice(0, 100)} has more than ${limits}. ${WAY_OUT}`);
  }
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
          throw new Error(`It sent a message of more than ${MAX_MESSAGE_MEGABYTES} MB.`);
        }
        controller.enqueue(chunk);
      },
    }),
  );
  return body ? new Response(body, response) : response;
}

/** The SDK's own transport ends only the first process of a server, and none if the host is killed. */
class SupervisedTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the server is gone, once it is. */
  ending: string | undefined;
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

  #explain(code: number, stderr: string): string {
    const { command } = this.#server;
    // Before it is cut, which could leave half of a secret.
    const whole = hideInError(stripVTControlCharacters(stderr), [this.#server]);
    const lines = whole.slice(-MAX_SAID_CHARS).split(/\r?\n/);
    if (code === NOT_STARTED && /^(?:belay|bash): /.test(lines[0] ?? "")) {
      const hint = /\s/.test(command) ? 'Its arguments go in "args".' : "Install it, or give its full path.";
      return `The command ${command} was not found. ${hint}`;
    }

    const said = lines.filter((line) => line.trim() && !/^\s+at /.test(line)).slice(-8);
    return [`It exited with code ${code}.`, ...said, ...this.#launcher.explain(whole)].join("\n");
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
