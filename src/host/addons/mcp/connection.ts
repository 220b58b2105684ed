import { EventEmitter, once } from "node:events";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { CallToolResult, ContentBlock, Tool as ListedTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import type { McpState } from "../../../protocol/mcp.ts";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import { starting, withFinding } from "../../tools/bash/bash.ts";
import { MAX_IMAGES, readImage } from "../../tools/files/image.ts";
import { cutOutput, makeRoom } from "../../tools/output.ts";
import { type Execution, type Outcome, type Tool, type ToolContext, ToolError } from "../../tools/tool.ts";
import type { Workplace } from "./boundary.ts";
import type { ResolvedServer } from "./config.ts";
import { Launcher, type LocalParts } from "./local.ts";
import { nameTools } from "./names.ts";
import { hideInError, hideSecrets } from "./secrets.ts";
import type { ConnectionProblem, Session, SessionParts } from "./session.ts";

const RESTART_DELAYS_MS = [250, 1000, 4000, 15_000, 60_000];
/** A server that stayed up this long starts again from the first delay. */
const STEADY_MS = 60_000;
/** How long a run waits for a server that failed the last time. */
const RETRY_WAIT_MS = 2000;

export interface ConnectionParts extends SessionParts, LocalParts {
  jobs?: Pick<JobTable, "running">;
}

/** Keeps one server connected: it starts it, follows its tools, and restarts it. It never sends a call twice. */
export class Connection {
  readonly server: ResolvedServer;
  state: McpState = "off";
  /** While it restarts, those that it had. */
  tools: ListedTool[] = [];
  error: string | undefined;
  /** Absent for a remote server. */
  readonly launcher: Launcher | undefined;
  readonly parts: ConnectionParts;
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
  #retired = false;

  /** `recheck` comes before each start, and closes the connection if the server may no longer run. */
  constructor(server: ResolvedServer, parts: ConnectionParts, recheck: () => Promise<unknown>, place: Workplace) {
    this.server = server;
    this.#recheck = recheck;
    this.parts = parts;
    const restart = (): void => {
      if (this.state === "ready" || this.state === "starting") this.restart();
    };
    this.launcher = server.kind === "stdio" ? new Launcher(server, parts, place, restart) : undefined;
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

    using _during = this.launcher?.during(execution);
    try {
      return await session.call(tool, args, { ...execution, print: (text) => execution.print(this.redact(text)) });
    } catch (error) {
      const { kind, text } = session.explain(error);
      const message = this.redactError(`The call to the MCP server ${name} failed. ${text}`);
      throw kind === "unknown" ? new Error(message) : new ToolError(message);
    }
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
        onToolsChanged: () => void this.#relist(),
        onLost: (problem: ConnectionProblem) => current() && this.#lose(problem),
      };
      session = new Session(this.server, this.parts, listener, this.launcher);
      this.#session = session;
      await session.open();
      if (this.launcher && current()) this.launcher.starting = false;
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
      this.error = this.redactError(error);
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

const MAX_SAVED_FILES = 100;
const MAX_DESCRIPTION_CHARS = 4000;
const MAX_SUMMARY_CHARS = 200;
const CANCELED = "Stopped. The server was told to cancel the call, which may have run in part or in full.";

const Arguments = z.record(z.string(), z.unknown());
type Arguments = z.infer<typeof Arguments>;

/** A run's hold on a server. */
export interface Lease {
  /** The connection that the run began with. */
  connection: Connection;
  /** The one for a call, since the mode can change during a run. */
  connect(readOnly: boolean): Promise<Connection>;
}

/** A server's tools as they stand now. */
export function toolsOf(lease: Lease): Tool<Arguments>[] {
  const { connection } = lease;
  const { name, disabledTools } = connection.server;
  const listed = new Map(connection.tools.map((tool) => [tool.name, tool]));

  return [...nameTools(name, [...listed.keys()])]
    .filter(([own]) => !disabledTools.includes(own))
    .map(([own, offered]) => createTool(lease, listed.get(own) as ListedTool, offered));
}

function createTool(lease: Lease, listed: ListedTool, name: string): Tool<Arguments> {
  const { parts, launcher } = lease.connection;
  const server = lease.connection.server.name;

  async function run(args: Arguments, context: ToolContext, execution: Execution): Promise<Outcome> {
    const connection = await lease.connect(context.boundary.readOnly);
    try {
      const result = await connection.call(listed.name, args, execution);
      const { id, maxBytes } = execution;
      const { text, images } = await readResult(result, id, { ...context, signal: execution.signal });
      const hints = connection.launcher?.explain(result.isError ? text : "") ?? [];
      const said = result.isError ? connection.redactError(text) : connection.redact(text);
      const shown = [said, ...hints].join("\n").toWellFormed();
      const place = { folder: context.boundary.own.output, id, maxBytes };
      const output = await cutOutput(shown.trim() ? shown : "[No output]", { ...place, keep: "head" });
      return { state: result.isError ? "failed" : "completed", ...output, images };
    } catch (error) {
      if (execution.signal.aborted && !(error instanceof ToolError)) return { state: "canceled", text: CANCELED };
      throw error;
    }
  }

  /** A local server can write where a command can, so git's hooks and the like are watched in the same way. */
  async function runWatched(args: Arguments, context: ToolContext, execution: Execution): Promise<Outcome> {
    const { boundary, conversationId } = context;
    using protectedFiles = await starting(() =>
      watchProtectedFiles({ script: "", boundary, network: false, granted: [] }),
    );
    const outcome = await run(args, context, execution);
    const stillRunning = parts.jobs?.running(conversationId).map((job) => job.command) ?? [];
    return withFinding(outcome, await protectedFiles.check(execution.id, stillRunning));
  }

  return {
    name,
    category: "mcp",
    description: shorten(listed.description || listed.title || listed.name, MAX_DESCRIPTION_CHARS),
    parameters: Arguments,
    schema: flatten(listed.inputSchema),
    describe: (args) => (Object.keys(args).length > 0 ? shorten(JSON.stringify(args), MAX_SUMMARY_CHARS) : ""),
    plan: (args, context) => ({
      target: `${server}/${listed.name}`,
      needs: [{ kind: "mcp", args, hints: listed.annotations }],
      prepare: async () => ({
        preview: { kind: "arguments", provider: server, json: JSON.stringify(args, null, 2) },
        run: (execution) => (launcher ? runWatched : run)(args, context, execution),
      }),
    }),
  };
}

/** Providers refuse a whole request over one schema with no `properties`, or with alternatives at its top. */
function flatten({ anyOf, oneOf, allOf, ...schema }: Record<string, unknown>): Record<string, unknown> {
  const parts = [anyOf, oneOf, allOf, schema].flat() as ({ properties?: object } | undefined)[];
  return { ...schema, properties: Object.assign({}, ...parts.map((part) => part?.properties)) };
}

function shorten(text: string, maxChars: number): string {
  return text.length > maxChars ? `${text.slice(0, maxChars).toWellFormed()}…` : text;
}

/** Binary content is saved where the model can read it, and the first images are also shown. */
async function readResult(
  result: CallToolResult,
  id: string,
  context: ToolContext & { signal: AbortSignal },
): Promise<Omit<Outcome, "state">> {
  const { content = [], structuredContent } = result;
  const folder = context.boundary.own.output;
  const images: NonNullable<Outcome["images"]> = [];
  let savedFiles = 0;

  async function save(base64: string, place: number): Promise<string> {
    if (++savedFiles > MAX_SAVED_FILES) return `Left out: a result may have ${MAX_SAVED_FILES} files.`;

    const { fileTypeFromBuffer } = await import("file-type");
    const bytes = Buffer.from(base64, "base64");
    const { ext = "bin", mime = "binary data" } = (await fileTypeFromBuffer(bytes)) ?? {};
    const path = join(folder, `${id}-${place}.${ext}`);
    await makeRoom(folder);
    await writeFile(path, bytes, { flag: "wx", mode: 0o600 });
    if (images.length >= MAX_IMAGES || !mime.startsWith("image/"))
      return `Saved ${path} (${mime}, ${bytes.length} bytes).`;

    await using file = await open(path);
    const read = await readImage(file, path, mime, context);
    images.push(...(read.images ?? []));
    return read.text;
  }

  async function describe(block: ContentBlock, place: number): Promise<string> {
    const saved = async (base64: string): Promise<string> => `[${await save(base64, place).catch(messageOf)}]`;
    if (block.type === "text") return block.text;
    if (block.type === "resource_link")
      return `[Resource ${block.name}: ${block.uri}] ${block.description ?? ""}`.trim();
    if (block.type !== "resource") return saved(block.data);

    const { resource } = block;
    return `[Resource ${resource.uri}]\n${"text" in resource ? resource.text : await saved(resource.blob)}`;
  }

  const parts: string[] = [];
  for (const [index, block] of content.entries()) parts.push(await describe(block, index + 1));
  if (isNestedTooDeeply(structuredContent)) {
    parts.push(`[Structured content is left out: it is nested more than ${MAX_NESTING} levels deep.]`);
  } else if (structuredContent !== undefined && !repeats(structuredContent, content)) {
    parts.push(JSON.stringify(structuredContent));
  }
  return { text: parts.join("\n"), images };
}

/** Most servers send structured content a second time as text, or wrap their content in an object of one key. */
function repeats(structured: unknown, content: ContentBlock[]): boolean {
  const squeeze = (text: string): string => text.replace(/\s/g, "");
  const values = Object.values(structured ?? {});
  const forms = [structured, ...(values.length === 1 ? values : [])].map((form) =>
    squeeze(typeof form === "string" ? form : JSON.stringify(form)),
  );
  const sent = [JSON.stringify(content), ...content.flatMap((block) => (block.type === "text" ? [block.text] : []))];
  return sent.some((text) => forms.includes(squeeze(text)));
}
