import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import type { ServerAddress } from "../cli/client/http.ts";
import type { NewConversation, Snapshot } from "../protocol/conversations.ts";
import type { ConversationId } from "../protocol/ids.ts";
import type { Answer, Approval } from "../protocol/permission.ts";
import { type ApiClient, createApiClient } from "./api-client.ts";
import { cleanUp } from "./clean-up.ts";
import { type CliOptions, CliProcess, type CliResult } from "./cli.ts";
import { cleanEnvironment, type Files, makeFolders, writeFiles } from "./folders.ts";
import type { Script, Step } from "./model-server/script.ts";
import { type ModelServer, startModelServer } from "./model-server/server.ts";
import { SocketClient } from "./socket-client.ts";
import { waitFor } from "./wait.ts";

type Settings = Record<string, unknown>;

/** The tests whose subject is how a process starts, writes and ends. */
const ABOUT_PROCESSES = /\/test\/(cli\/|desktop\/|recovery\/|setup\/|server\/serve\.)/;

export interface AppOptions {
  script?: Script;
  /** Answers the requests that have no tools, such as those for titles and compaction. */
  side?: Step;
  /** Keys of config.json, which replace the defaults. `routes` replaces the route `local`. Titles are off, and the mode is `default`. Null: no file at all. */
  config?: Settings | ((model: ModelServer) => Settings) | null;
  /** The workspace's files. */
  files?: Files;
  env?: NodeJS.ProcessEnv;
  /** The wire format of the route `local`. */
  api?: "openai-completions" | "anthropic-messages";
}

/** The built product in a temporary home, with a scripted model. No process runs until `serve`, `run` or `spawn`. */
export async function startApp(options: AppOptions = {}): Promise<App> {
  const vitest = process.env.VITEST ? await import("vitest") : undefined;
  const file = vitest?.expect.getState().testPath;

  // Some variables count only at the start of a process, and a test may look for one in /proc.
  const reuses = Boolean(file && !ABOUT_PROCESSES.test(file) && !options.env && !process.env.BELAY_TEST_NO_REUSE);
  const app = new App(await startModelServer(options.script, { side: options.side }), options, reuses);

  // A test that times out never leaves its block, so nothing else would end its processes.
  if (vitest?.TestRunner.getCurrentTest()) vitest.onTestFailed(() => app.close());
  return app;
}

export class App implements AsyncDisposable {
  readonly root: string;
  readonly userHome: string;
  readonly home: string;
  readonly workspace: string;
  readonly env: NodeJS.ProcessEnv;
  readonly model: ModelServer;
  readonly api: ApiClient = createApiClient(() => this.address);
  readonly commands: CliProcess[] = [];
  readonly sockets: SocketClient[] = [];
  /** The latest `belay serve`. */
  server: CliProcess | undefined;
  /** What it printed, with the token. */
  url = "";
  readonly #reuses: boolean;
  #closing: Promise<void> | undefined;

  constructor(
    model: ModelServer,
    { config = {}, files = {}, env, api = "openai-completions" }: AppOptions,
    reuses = false,
  ) {
    const folders = makeFolders();
    this.root = folders.root;
    this.userHome = folders.userHome;
    this.home = folders.home;
    this.workspace = folders.workspace;
    this.env = { ...cleanEnvironment(folders), ...env };
    this.model = model;
    this.#reuses = reuses;

    this.write(files);
    if (config === null) return;
    const local = { api, baseUrl: model.baseUrl, models: [{ id: "m1" }, { id: "m2" }] };
    const settings = {
      routes: { local },
      titles: { enabled: false },
      defaultMode: "default",
      ...(typeof config === "function" ? config(model) : config),
    };
    writeFiles(this.home, { "config.json": JSON.stringify(settings, null, 2) });
  }

  /** Starts any `belay` command, in the workspace and in a process of its own. */
  spawn(args: string[], options: CliOptions = {}): CliProcess {
    return this.#launch(args, options);
  }

  /** Without `options`, a command may run in a reused process, which spares it the time to load. */
  #launch(args: string[], options?: CliOptions): CliProcess {
    const whole = { cwd: this.workspace, ...options, env: { ...this.env, ...options?.env } };
    const command = new CliProcess(args, whole, this.#reuses && !options);
    this.commands.push(command);
    return command;
  }

  /** Any `belay` command, to its end. */
  cli(args: string[], options?: CliOptions): Promise<CliResult> {
    return this.#launch(args, options).waitForExit();
  }

  /** `belay run ARGS`, to its end. */
  run(args: string[], options?: CliOptions): Promise<CliResult> {
    return this.cli(["run", ...args], options);
  }

  /** Starts `belay serve`, and returns its URL. Any but the first gets a new process, which can remember nothing. */
  async serve(args: string[] = [], options?: CliOptions): Promise<string> {
    const words = ["serve", "--no-open", ...args];
    const server = this.server ? this.spawn(words, options) : this.#launch(words, options);
    await server.waitForOutput(/token=\S+\n/);
    this.server = server;
    this.url = server.stdout.trim();
    return this.url;
  }

  /** Ends the server in good order, if it is running. */
  async stop(): Promise<void> {
    if (!this.server || this.server.result) return;
    const { code, stderr } = await this.server.kill("SIGTERM");
    if (code !== 0) throw new Error(`The server exited with ${code}: ${stderr}`);
  }

  /** Ends the server as a crash would. */
  async kill(): Promise<void> {
    await this.server?.kill("SIGKILL");
  }

  async restart(): Promise<string> {
    await this.stop();
    return this.serve();
  }

  get address(): ServerAddress {
    if (!this.url) throw new Error("Call serve() first");
    const { origin, searchParams } = new URL(this.url);
    return { origin, token: searchParams.get("token") ?? "" };
  }

  async connect(windowId?: string): Promise<SocketClient> {
    const socket = await SocketClient.connect(this.address, windowId);
    this.sockets.push(socket);
    return socket;
  }

  /** Starts a conversation in the workspace with a first message, and the server if none was started yet. */
  async start(text: string, { scenario = "task", ...input }: StartOptions = {}): Promise<ConversationId> {
    if (!this.server) await this.serve();
    const name = `E2E-${input.agent ?? "builtin"}-${scenario}-${Date.now()}`;
    const body = { name, workspace: this.workspace, message: { text }, ...input };
    return (await this.api.createConversation({ body })).id;
  }

  async send(conversationId: ConversationId, text: string): Promise<void> {
    await this.api.sendMessage({ params: { conversationId }, body: { text } });
  }

  async answer({ conversationId, id }: Approval, answer: Answer | Answer["choice"]): Promise<void> {
    const body = typeof answer === "string" ? { choice: answer } : answer;
    await this.api.answerApproval({ params: { conversationId, approvalId: id }, body });
  }

  snapshot(conversationId: ConversationId): Promise<Snapshot> {
    return this.api.getConversation({ params: { conversationId } });
  }

  waitForSnapshot(id: ConversationId, matches: (snapshot: Snapshot) => unknown): Promise<Snapshot> {
    let last: Snapshot | undefined;
    return waitFor(
      () => `${matches} in ${JSON.stringify(last, null, 1)}`,
      async () => {
        last = await this.snapshot(id);
        return matches(last) ? last : undefined;
      },
    );
  }

  /** Waits until a run has ended and no message is queued. */
  waitForEnd(id: ConversationId): Promise<Snapshot> {
    return this.waitForSnapshot(id, ({ conversation: { state } }) => state.lastOutcome && state.queue.length === 0);
  }

  async waitForApproval(id: ConversationId): Promise<Approval> {
    const { approvals } = await this.waitForSnapshot(id, ({ approvals }) => approvals.length > 0);
    return approvals[0] as Approval;
  }

  /** A read-only query on belay.db. */
  sql(query: string, ...values: SQLInputValue[]): Record<string, unknown>[] {
    using database = new DatabaseSync(join(this.home, "belay.db"), { readOnly: true, timeout: 5000 });
    return database
      .prepare(query)
      .all(...values)
      .map((row) => ({ ...row }));
  }

  read(path: string): string {
    return this.readBytes(path).toString();
  }

  readBytes(path: string): Buffer {
    return readFileSync(resolve(this.workspace, path));
  }

  exists(path: string): boolean {
    return existsSync(resolve(this.workspace, path));
  }

  write(files: Files): void {
    writeFiles(this.workspace, files);
  }

  /** Of every command that is still running. */
  extensionPids(): number[] {
    return this.commands.flatMap((command) => command.extensionPids());
  }

  descendantPids(): number[] {
    return this.commands.flatMap((command) => command.descendants()).map(({ pid }) => pid);
  }

  close(): Promise<void> {
    this.#closing ??= cleanUp(this);
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

interface StartOptions extends NewConversation {
  /** Goes into the conversation's name. */
  scenario?: string;
}
