import { EventEmitter, once } from "node:events";
import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { messageOf } from "../../../protocol/failure.ts";
import type { McpState } from "../../../protocol/mcp.ts";
import { hideKey } from "../../base/redact.ts";
import { type Execution, ToolError } from "../../tools/tool.ts";
import type { ResolvedServer } from "./config.ts";
import type { ConnectionProblem, Session, SessionParts } from "./session.ts";

const RESTART_DELAYS_MS = [250, 1000, 4000, 15_000, 60_000];
/** A server that stayed up this long starts again from the first delay. */
const STEADY_MS = 60_000;
/** How long a run waits for a server that failed the last time. */
const RETRY_WAIT_MS = 2000;

/** Keeps one server connected: it starts it, follows its tools, and restarts it. It never sends a call twice. */
export class Connection {
  readonly server: ResolvedServer;
  state: McpState = "off";
  /** While it restarts, those that it had. */
  tools: ListedTool[] = [];
  error: string | undefined;
  readonly #parts: SessionParts;
  readonly #recheck: () => Promise<unknown>;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #session: Session | undefined;
  #closing: Promise<unknown> = Promise.resolve();
  /** Counts starts and stops, so that what an earlier one still has to say is dropped. */
  #attempt = 0;
  #listings = 0;
  #crashes = 0;
  #readyAt = 0;
  #waitUntil = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `recheck` comes before each start, and closes the connection if the server may no longer run. */
  constructor(server: ResolvedServer, parts: SessionParts, recheck: () => Promise<unknown>) {
    this.server = server;
    this.#recheck = recheck;
    this.#parts = parts;
  }

  /** Starts it unless it is up or on its way. */
  wake(): void {
    if (this.state === "off") this.restart();
    else if (this.state === "failed" || this.state === "needs_login") this.restart(RETRY_WAIT_MS);
  }

  restart(waitMs: number = this.server.waitSeconds * 1000): void {
    this.#drop();
    this.#crashes = 0;
    this.#waitUntil = Date.now() + waitMs;
    this.#enter("starting");
    void this.#connect();
  }

  /** The wait is counted from the server's start, so a server that hangs delays one run and not each. */
  async settled(signal?: AbortSignal, until: number = this.#waitUntil): Promise<void> {
    const deadline = AbortSignal.timeout(Math.max(0, Math.ceil(until - Date.now())));
    const givenUp = signal ? AbortSignal.any([signal, deadline]) : deadline;
    while ((this.state === "starting" || this.state === "restarting") && !givenUp.aborted) {
      await once(this.#changes, "change", { signal: givenUp }).catch(() => {});
    }
  }

  /** A `ToolError` means that the server did not take the call. After any other error, nobody knows. */
  async call(tool: string, args: Record<string, unknown>, execution: Execution): Promise<CallToolResult> {
    const { name, waitSeconds } = this.server;
    await this.settled(execution.signal, Date.now() + waitSeconds * 1000);

    const session = this.#session;
    if (execution.signal.aborted) throw new ToolError("Stopped before the call was sent.");
    if (!session || this.state !== "ready") {
      throw new ToolError(`The call was not sent: the MCP server ${name} is not running. ${this.error ?? ""}`.trim());
    }
    if (!this.tools.some((listed) => listed.name === tool)) throw new ToolError(`${name} no longer offers this tool.`);

    try {
      return await session.call(tool, args, { ...execution, print: (text) => execution.print(this.redact(text)) });
    } catch (error) {
      const { kind, text } = session.explain(error);
      const message = this.redact(`The call to the MCP server ${name} failed. ${text}`);
      throw kind === "unknown" ? new Error(message) : new ToolError(message);
    }
  }

  /** Servers quote what they were sent, above all in errors. */
  redact(text: string): string {
    const { server } = this;
    const tokens = server.kind === "stdio" ? undefined : this.#parts.credentials.read(server.url)?.tokens;
    const secrets = [...server.secrets, tokens?.access_token, tokens?.refresh_token];
    return secrets.reduce<string>((rest, secret) => hideKey(rest, secret, "[redacted]"), text);
  }

  async close(): Promise<void> {
    this.#drop();
    this.#enter("off");
    await this.#closing;
  }

  async #connect(): Promise<void> {
    const attempt = ++this.#attempt;
    const current = (): boolean => attempt === this.#attempt;
    let session: Session | undefined;

    try {
      // The last process may hold a port or a lock that the next one needs.
      const [{ Session }] = await Promise.all([import("./session.ts"), this.#closing]);
      await this.#recheck();
      if (!current()) return;

      session = new Session(this.server, this.#parts, {
        onToolsChanged: () => void this.#relist(),
        onLost: (problem) => current() && this.#lose(problem),
      });
      this.#session = session;
      await session.open();
      const listings = this.#listings;
      const tools = await session.listTools();
      if (!current()) return;

      this.tools = tools;
      this.#readyAt = Date.now();
      if (this.state === "starting") this.error = undefined;
      this.#enter("ready");
      if (listings !== this.#listings) void this.#relist();
    } catch (error) {
      if (current()) this.#lose(session?.explain(error) ?? { kind: "unknown", text: messageOf(error) });
    }
  }

  async #relist(): Promise<void> {
    const listing = ++this.#listings;
    const session = this.#session;
    if (!session || this.state !== "ready") return;

    const latest = (): boolean => listing === this.#listings && session === this.#session;
    try {
      const tools = await session.listTools();
      if (latest()) this.tools = tools;
    } catch (error) {
      if (latest()) this.#note(`Its new tools could not be listed. ${session.explain(error).text}`);
    }
  }

  /** A server that never came up waits for the next run. One that did is restarted. */
  #lose({ kind, text }: ConnectionProblem): void {
    if (this.state === "ready" && Date.now() - this.#readyAt > STEADY_MS) this.#crashes = 0;
    const delayMs = this.state === "starting" ? undefined : RESTART_DELAYS_MS[this.#crashes++];
    this.#drop();
    this.#note(text);

    if (kind === "needs_login" || delayMs === undefined) {
      this.#enter(kind === "needs_login" ? kind : "failed");
      return;
    }
    this.#waitUntil = Date.now() + RETRY_WAIT_MS;
    this.#timer = setTimeout(() => void this.#connect(), delayMs);
    this.#enter("restarting");
  }

  #note(error: string): void {
    try {
      this.error = this.redact(error);
    } catch (unreadable) {
      this.error = messageOf(unreadable);
    }
  }

  #drop(): void {
    this.#attempt++;
    clearTimeout(this.#timer);
    this.#closing = Promise.allSettled([this.#closing, this.#session?.close()]).then(() => {});
    this.#session = undefined;
  }

  #enter(state: McpState): void {
    this.state = state;
    if (state !== "ready" && state !== "restarting") this.tools = [];
    this.#changes.emit("change");
  }
}
