import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import { causeOf, messageOf } from "../../../protocol/failure.ts";
import type { McpState } from "../../../protocol/mcp.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { mapText, say } from "../../../protocol/phrases/say.ts";
import type { Waits } from "../../run/waits.ts";
import { ToolError } from "../../tools/tool.ts";
import type { Workplace } from "./boundary.ts";
import { Call, type Caller } from "./call.ts";
import type { ResolvedServer } from "./config.ts";
import { Launcher, type LocalParts } from "./local.ts";
import { hideInError, hideSecrets } from "./secrets.ts";
import type { ConnectionProblem, Offer, Request, Session, SessionParts } from "./session.ts";

const RESTART_DELAYS_MS = [250, 1000, 4000, 15_000, 60_000];
/** A server that stayed up this long starts again from the first delay. */
const STEADY_MS = 60_000;
/** How long a run waits for a server that failed the last time. */
const RETRY_WAIT_MS = 2000;
/** How long a result waits for the new tools that came with it. */
const RELIST_WAIT_MS = 2000;
const NOTHING: Offer = { tools: [], prompts: [], hasResources: false };

export interface ConnectionParts extends SessionParts, LocalParts {
  waits?: Pick<Waits, "ask">;
}

/** Keeps one server connected: it starts it, follows its tools, and restarts it. No call runs twice. */
export class Connection {
  readonly server: ResolvedServer;
  state: McpState = "off";
  /** While it restarts, what it had. */
  offer: Offer = NOTHING;
  error: Text | undefined;
  /** Absent for a remote server. */
  readonly launcher: Launcher | undefined;
  readonly parts: ConnectionParts;
  readonly #place: Workplace;
  readonly #calls = new Set<Call>();
  readonly #recheck: () => Promise<unknown>;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #session: Session | undefined;
  #closing: Promise<unknown> = Promise.resolve();
  /** Counts starts and stops, so that what an earlier one still has to say is dropped. */
  #attempt = 0;
  #listings = 0;
  #relisting: Promise<void> | undefined;
  #crashes = 0;
  #readyAt = 0;
  #waitUntil = 0;
  #timer: NodeJS.Timeout | undefined;
  #retired = false;

  /** `recheck` comes before each start, and closes the connection if the server may no longer run. */
  constructor(server: ResolvedServer, parts: ConnectionParts, recheck: () => Promise<unknown>, place: Workplace) {
    this.server = server;
    this.#recheck = recheck;
    this.parts = parts;
    this.#place = place;
    const restart = (): void => {
      if (this.state === "ready" || this.state === "starting") this.restart();
    };
    this.launcher = server.kind === "stdio" ? new Launcher(server, parts, place, restart) : undefined;
  }

  get isInstalling(): boolean {
    return this.state === "starting" && this.server.kind === "stdio" && this.server.installs;
  }

  /** Before a run: wakes it, and starts it again if its sandbox is no longer the one that it should have. */
  async refresh(): Promise<void> {
    if (this.state === "ready" && (await this.launcher?.isOutdated())) this.restart();
    else this.wake();
  }

  /** Starts it unless it is up or on its way. */
  wake(): void {
    if (this.state === "off") this.restart();
    else if (this.state === "failed" || this.state === "needs_login") this.restart(RETRY_WAIT_MS);
  }

  restart(waitMs: number = this.server.waitSeconds * 1000): void {
    if (this.#retired) return;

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

  /** A `ToolError` means that the server did not take the request. After any other error, nobody knows. */
  async send<Result>(request: Request<Result>, caller: Caller, mayRenew = true): Promise<Result> {
    const { name, waitSeconds, timeoutSeconds } = this.server;
    const exposure = this.state === "ready" && (await this.launcher?.findExposure());
    if (exposure && this.#calls.size > 0)
      throw new ToolError(`The call was not sent: ${exposure}. Make it again soon.`);
    if (exposure && this.state === "ready") this.restart();

    await this.settled(caller.signal, Date.now() + waitSeconds * 1000);
    await this.launcher?.hosts.prepare(caller.user, caller.args);

    const session = this.#session;
    if (caller.signal.aborted) throw new ToolError("Stopped before the call was sent.");
    if (!session || this.state !== "ready") {
      throw new ToolError(`The call was not sent: the MCP server ${name} is not running. ${this.error ?? ""}`.trim());
    }

    const call = new Call({ ...caller, print: (text) => caller.print(this.redact(text)) }, timeoutSeconds);
    this.#calls.add(call);
    try {
      using _during = this.launcher?.during(call);
      const result = await session.send(request, call);
      if (this.#relisting) await Promise.race([this.#relisting, delay(RELIST_WAIT_MS, undefined, { ref: false })]);
      return result;
    } catch (error) {
      if (error instanceof ToolError) throw error;
      const { kind, text } = session.explain(error);
      if (kind !== "expired" || !mayRenew) {
        const message = this.redactError(`The call to the MCP server ${name} failed. ${text}`);
        throw kind === "unknown" ? new Error(message) : new ToolError(message);
      }
    } finally {
      this.#calls.delete(call);
      call.end();
    }

    // A server turns away a request for a session that it does not know, without running it.
    if (session === this.#session || ["restarting", "failed"].includes(this.state)) this.restart();
    return this.send(request, caller, false);
  }

  /** A server does not say which call its question belongs to, so it is put only if one conversation can be meant. */
  async #elicit(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const { elicit } = await import("./questions.ts");
    const { waits } = this.parts;
    const [call, ...others] = this.#calls;
    if (!call || !waits) return { action: "decline" };
    if (others.some(({ user }) => user.run !== call.user.run)) return { action: "cancel" };

    const asking = { waits, run: call.user.run, server: this.server.name, redact: this.redact.bind(this) };
    return call.waitForPerson(() => elicit(params, { ...asking, withdrawn: AbortSignal.any([withdrawn, call.ended]) }));
  }

  /** Servers quote what they were sent, above all in errors. */
  redact(text: string): string {
    const { server } = this;
    const tokens = server.kind === "stdio" ? undefined : this.parts.credentials.read(server.url)?.tokens;
    return hideSecrets(text, [...server.secrets, tokens?.access_token, tokens?.refresh_token]);
  }

  redactError(text: string): string {
    return this.redact(hideInError(text, [this.server]));
  }

  async close(): Promise<void> {
    this.#drop();
    this.#enter("off");
    await this.#closing;
  }

  /** Closes it for good. */
  retire(): Promise<void> {
    this.#retired = true;
    return this.close();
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

      const listener = {
        roots: () => this.launcher?.roots() ?? this.#place.folders,
        elicit: this.#elicit.bind(this),
        onOfferChanged: () => this.#relist(),
        onLost: (problem: ConnectionProblem) => current() && this.#lose(problem),
      };
      session = new Session(this.server, this.parts, listener, this.launcher);
      this.#session = session;
      await session.open();
      if (current()) this.launcher?.hosts.noteStarted();
      const listings = this.#listings;
      const offer = await session.list();
      if (!current()) return;

      this.offer = offer;
      this.#readyAt = Date.now();
      if (this.state === "starting") this.error = undefined;
      this.#enter("ready");
      if (listings !== this.#listings) this.#relist();
    } catch (error) {
      if (current()) this.#lose(session?.explain(error) ?? { kind: "unknown", text: causeOf(error) });
    }
  }

  #relist(): void {
    const listing = ++this.#listings;
    const session = this.#session;
    if (!session || this.state !== "ready") return;

    const take = (outcome: () => void): void => {
      if (listing !== this.#listings) return;
      this.#relisting = undefined;
      if (session === this.#session) outcome();
    };
    this.#relisting = session.list().then(
      (offer) => take(() => Object.assign(this, { offer })),
      (error) => take(() => this.#note(say("mcp.toolsNotListed", { text: session.explain(error).text }))),
    );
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

  #note(error: Text): void {
    try {
      this.error = mapText(error, (words) => this.redactError(words));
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
    if (state !== "ready" && state !== "restarting") this.offer = NOTHING;
    this.#changes.emit("change");
  }
}
