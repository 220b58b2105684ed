import { basename } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import {
  Client,
  type ElicitRequestParams,
  type ElicitResult,
  InsufficientScopeError,
  type Tool as ListedTool,
  type Prompt,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Transport,
  UnauthorizedError,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/client";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { type Network, rootCause } from "../../models/network.ts";
import type { Call } from "./call.ts";
import { offersTool, type ResolvedServer } from "./config.ts";
import type { Credentials } from "./credentials.ts";
import type { Launcher } from "./local.ts";
import { mendResults } from "./mend-results.ts";
import { createTransport, SupervisedTransport } from "./transport.ts";

const MAX_TOOLS = 5000;
const MAX_PAGES = 500;
const MAX_SCHEMA_CHARS = 100_000;
const WAY_OUT = say("mcp.disableTools");

const START_TIMEOUT_SECONDS = 120;
const INSTALL_TIMEOUT_SECONDS = 600;
/** An older server may pass over a request that it does not know. */
const DISCOVER_TIMEOUT_MS = 5000;
const PROMPTS_TIMEOUT_MS = 5000;
const RELISTEN_MS = 5000;
const TERMINATE_WAIT_MS = 1000;
/** A `Call` keeps its own time. */
const NEVER_MS = 2 ** 31 - 1;
const UNREACHED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN/;
const UNKNOWN_SESSION = /(?:no valid|invalid|unknown|expired) (?:mcp-)?session|session.{0,40}(?:not found|expired)/i;

export interface SessionParts {
  env: NodeJS.ProcessEnv;
  version: string;
  network: Network;
  credentials: Credentials;
}

export interface Offer {
  tools: ListedTool[];
  prompts: Prompt[];
  hasResources: boolean;
  instructions?: string;
  /** The revision of the protocol. */
  revision?: string;
}

export type Request<Result> = (client: Client, options: RequestOptions) => Promise<Result>;

export interface ConnectionProblem {
  /** `refused`: the server said no, or was never reached. `expired`: it has forgotten the session. `unknown`: it may have acted. */
  kind: "needs_login" | "refused" | "expired" | "unknown";
  text: Text;
}

interface SessionListener {
  roots(): string[];
  elicit(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult>;
  onOfferChanged(): void;
  onLost(problem: ConnectionProblem): void;
}

/** `discover` is the handshake of the revision 2026-07-28, and `initialize` that of the earlier ones. */
type Handshake = "discover" | "initialize" | "sse";

/** One connection to a server. This file and those it imports hold the SDK, and are loaded on first use. */
export class Session {
  readonly #server: ResolvedServer;
  readonly #parts: SessionParts;
  readonly #listener: SessionListener;
  readonly #launcher: Launcher | undefined;
  #client: Client;
  #transport: Transport | undefined;
  #probing = false;
  #isClosed = false;

  constructor(server: ResolvedServer, parts: SessionParts, listener: SessionListener, launcher?: Launcher) {
    this.#server = server;
    this.#parts = parts;
    this.#listener = listener;
    this.#launcher = launcher;
    this.#client = this.#createClient();
  }

  async open(): Promise<void> {
    const { kind } = this.#server;
    if (kind === "stdio") await this.#openLocal();
    else if (kind === "http") await this.#openRemote();
    else await this.#shakeHands("sse");

    this.#client.onclose = () => this.#listener.onLost(this.explain(new PhrasedError(say("mcp.closed"))));
    if (kind !== "stdio") this.#client.onerror = () => void this.#probe();
    // A server that will not be listened to still works, with the tools that it has now.
    if (this.#client.getProtocolEra() === "modern") this.#listen().catch(() => {});
  }

  /** Every page. A tool that can only run as a task is left out. */
  async list(): Promise<Offer> {
    const client = this.#client;
    const [{ tools }, { prompts }] = await Promise.all([
      client.listTools(undefined, { cacheMode: "bypass" }),
      // Some say that they have prompts, and cannot list any.
      client
        .listPrompts(undefined, { cacheMode: "bypass", timeout: PROMPTS_TIMEOUT_MS })
        .catch(() => ({ prompts: [] })),
    ]);
    const usable = tools.filter(({ execution }) => execution?.taskSupport !== "required");
    checkTools(usable.filter(({ name }) => offersTool(this.#server, name)));

    return {
      tools: usable,
      prompts,
      hasResources: Boolean(client.getServerCapabilities()?.resources),
      instructions: client.getInstructions(),
      revision: client.getNegotiatedProtocolVersion(),
    };
  }

  send<Result>(request: Request<Result>, call: Call): Promise<Result> {
    return request(this.#client, {
      signal: call.signal,
      timeout: NEVER_MS,
      onprogress: ({ progress, total, message = "" }) =>
        call.showProgress(`[${progress}${total ? `/${total}` : ""}] ${message}`.trim()),
    });
  }

  explain(error: unknown): ConnectionProblem {
    const server = this.#server;
    const status = statusOf(error);

    if (error instanceof UnauthorizedError || error instanceof InsufficientScopeError || status === 401) {
      return server.kind !== "stdio" && server.headers.authorization
        ? { kind: "refused", text: say("mcp.headerRefused") }
        : { kind: "needs_login", text: say("mcp.needsSignIn") };
    }
    if (error instanceof UrlElicitationRequiredError) {
      const pages = error.elicitations.map(({ message, url }) => `${message} ${url}`);
      return { kind: "refused", text: say("system.lines", { parts: [say("mcp.openFirst"), ...pages] }) };
    }
    if (error instanceof ProtocolError) return { kind: "refused", text: error.message };
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      return { kind: "unknown", text: say("mcp.silent") };
    }
    if (this.#transport?.sessionId && isForgotten(error)) return { kind: "expired", text: say("mcp.sessionEnded") };
    if (status)
      return { kind: status < 500 && status !== 408 ? "refused" : "unknown", text: say("mcp.answered", { status }) };

    const ending = this.#transport instanceof SupervisedTransport ? this.#transport.ending : undefined;
    const text = ending ?? (error instanceof PhrasedError ? error.text : rootCause(error));
    return { kind: server.kind !== "stdio" && UNREACHED.test(english(text)) ? "refused" : "unknown", text };
  }

  /** Resolves when a local server's processes are gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#client.onclose = undefined;
    this.#client.onerror = undefined;
    if (this.#transport instanceof StreamableHTTPClientTransport) {
      const terminated = this.#transport.terminateSession().catch(() => {});
      await Promise.race([terminated, delay(TERMINATE_WAIT_MS, undefined, { ref: false })]);
    }
    await this.#transport?.close();
  }

  /** Many older programs exit or fall silent at any first request but `initialize`, while a newer one refuses that. */
  async #openLocal(): Promise<void> {
    try {
      await this.#shakeHands("initialize");
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      await this.#shakeHands("discover");
    }
  }

  async #openRemote(): Promise<void> {
    try {
      // The SDK goes on to `initialize` by itself, if the server refuses `discover` in an orderly way.
      await this.#shakeHands("discover").catch((error) => {
        const { kind } = this.explain(error);
        if (kind !== "unknown" && statusOf(error) !== 403) throw error;
        return this.#shakeHands("initialize");
      });
    } catch (error) {
      const status = statusOf(error) ?? 0;
      if (![400, 404, 405].includes(status)) throw error;

      await this.#shakeHands("sse").catch((other) => {
        if (this.explain(other).kind === "needs_login") throw other;
        throw new PhrasedError(say("mcp.notSse", { status }));
      });
    }
  }

  async #shakeHands(handshake: Handshake): Promise<void> {
    if (this.#transport) {
      await this.#transport.close();
      this.#client = this.#createClient();
    }
    if (this.#isClosed) throw new PhrasedError(say("mcp.stopped"));

    const server = this.#server;
    const isLocal = server.kind === "stdio";
    const limit = isLocal && server.installs ? INSTALL_TIMEOUT_SECONDS : START_TIMEOUT_SECONDS;
    const timeout = Math.max(limit, server.waitSeconds) * 1000;
    if (handshake === "discover") {
      this.#client.setVersionNegotiation({
        mode: "auto",
        probe: { timeoutMs: isLocal ? timeout : DISCOVER_TIMEOUT_MS },
      });
    }

    const reached = !isLocal && handshake === "sse" ? { ...server, kind: handshake } : server;
    this.#transport = mendResults(createTransport(reached, this.#parts, this.#launcher));
    await this.#client.connect(this.#transport, { timeout });
  }

  #createClient(): Client {
    const listener = this.#listener;
    const hasRoots = this.#launcher !== undefined || listener.roots().length > 0;
    const client = new Client(
      { name: "belay", version: this.#parts.version },
      {
        logger: {},
        listMaxPages: MAX_PAGES,
        capabilities: { elicitation: { form: {}, url: {} }, ...(hasRoots && { roots: {} }) },
      },
    );

    client.setNotificationHandler("notifications/tools/list_changed", () => listener.onOfferChanged());
    client.setNotificationHandler("notifications/prompts/list_changed", () => listener.onOfferChanged());
    client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => listener.elicit(params, mcpReq.signal));
    if (hasRoots) {
      client.setRequestHandler("roots/list", () => ({
        roots: listener.roots().map((path) => ({ uri: pathToFileURL(path).href, name: basename(path) })),
      }));
    }
    return client;
  }

  /** Since the revision 2026-07-28, a server tells of changes only on a stream that is opened for that. */
  async #listen(): Promise<void> {
    const { tools, prompts } = this.#client.getServerCapabilities() ?? {};
    if (!tools?.listChanged && !prompts?.listChanged) return;

    const wanted = { toolsListChanged: tools?.listChanged, promptsListChanged: prompts?.listChanged };
    for (let isFirst = true; !this.#isClosed; isFirst = false) {
      const { closed } = await this.#client.listen(wanted);
      if (!isFirst) this.#listener.onOfferChanged();
      await closed;
      await delay(RELISTEN_MS, undefined, { ref: false });
    }
  }

  /** Over HTTP nothing announces that a server has gone, or has forgotten the session. */
  async #probe(): Promise<void> {
    if (this.#probing) return;

    this.#probing = true;
    try {
      await (this.#client.getProtocolEra() === "modern" ? this.#client.discover() : this.#client.ping());
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.#listener.onLost(this.explain(error));
    }
    this.#probing = false;
  }
}

function statusOf(error: unknown): number | undefined {
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** The protocol has 404 for this. Many servers, the reference one among them, answer 400 and say so in words. */
function isForgotten(error: unknown): boolean {
  const status = statusOf(error);
  return status === 404 || (status === 400 && UNKNOWN_SESSION.test((error as Error).message));
}

function checkTools(tools: ListedTool[]): void {
  const inWords = (count: number): string => count.toLocaleString("en");
  if (tools.length > MAX_TOOLS) {
    throw new PhrasedError(
      say("mcp.tooManyTools", { count: inWords(tools.length), limit: inWords(MAX_TOOLS), advice: WAY_OUT }),
    );
  }

  for (const { name, inputSchema } of tools) {
    if (!isNestedTooDeeply(inputSchema) && JSON.stringify(inputSchema).length <= MAX_SCHEMA_CHARS) continue;
    const limits = say("mcp.schemaLimits", { characters: inWords(MAX_SCHEMA_CHARS), levels: MAX_NESTING });
    throw new PhrasedError(say("mcp.schemaTooLarge", { name: name.slice(0, 100), limits, advice: WAY_OUT }));
  }
}
