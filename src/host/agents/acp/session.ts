import { addAbortListener } from "node:events";
import { basename } from "node:path";
import { Readable, Writable } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type * as acp from "@agentclientprotocol/sdk";
import { client, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { BelayError, type Failure, messageOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { denialText } from "../../broker/wording.ts";
import type { RunHandle } from "../../run/handle.ts";
import { readInstructions } from "../../tools/files/instructions.ts";
import { recallMemory } from "../../tools/memory/recall.ts";
import type { AgentTask } from "../driver.ts";
import type { ModelEndpoint } from "../external/endpoint.ts";
import { nextPrompt, tell } from "../external/history.ts";
import type { McpRelay } from "../external/mcp-relay.ts";
import { type AgentProcess, agentFailure } from "../external/process.ts";
import type { AgentShell, Verdict } from "../external/shell.ts";
import { withImages } from "../images.ts";
import type { AcpAgent, AcpParts } from "./agents.ts";
import type { Launch } from "./launch.ts";
import { SessionOptions } from "./session-options.ts";
import { keyMethod, needsSignIn, signInFailure } from "./sign-in.ts";
import { Turn } from "./turn.ts";

const READY_SECONDS = 120;
/** How long an agent has to save its session after Stop, or to give its exit code after closing its output. */
const GRACE_MS = 1000;
/** Some agents go on replaying a session after they have answered `session/load`. */
const REPLAY_QUIET_MS = 150;
/** How often in one turn an agent that has stopped at a denial is told to go on. */
const MAX_CONTINUATIONS = 10;
const DETAIL_SHOWN_CHARS = 1000;

const STOP_NOTICES: Partial<Record<acp.StopReason, Text>> = {
  max_tokens: say("agents.replyCut"),
  max_turn_requests: say("agents.ownStepLimit"),
  refusal: say("agents.modelRefused"),
  cancelled: say("agents.endedEarly"),
};

export interface SessionParts extends AcpParts {
  agent: AcpAgent;
  launch: Launch;
  process: AgentProcess;
  shell: AgentShell;
  mcp: McpRelay | undefined;
}

/** An agent's process, and the one session that Belay has in it. */
export class Session {
  alive = true;
  readonly #parts: SessionParts;
  readonly #connection: acp.ClientConnection;
  readonly #options: SessionOptions;
  #initialized: acp.InitializeResponse | undefined;
  #id: string | undefined;
  /** Only during a prompt. Whatever comes outside one, such as a loaded session's history, is not shown. */
  #turn: Turn | undefined;
  /** That of the latest run, whose rules hold until the next. */
  #broker: RunBroker;
  #updates = 0;

  constructor(parts: SessionParts, broker: RunBroker) {
    const { process, shell, mcp } = parts;
    this.#parts = parts;
    this.#broker = broker;

    const turn = (): Turn => {
      if (this.#turn) return this.#turn;
      throw RequestError.invalidRequest(undefined, "Belay serves requests only during a turn.");
    };
    this.#connection = client({ name: "belay" })
      .onNotification("session/update", ({ params }) => this.#hear(params))
      .onRequest("session/request_permission", ({ params }) => turn().requestPermission(params))
      .onRequest("fs/read_text_file", ({ params }) => turn().services.readFile(params))
      .onRequest("fs/write_text_file", ({ params }) => turn().services.writeFile(params))
      .onRequest("terminal/create", ({ params }) => turn().services.createTerminal(params))
      .onRequest("terminal/output", ({ params }) => turn().services.output(params))
      .onRequest("terminal/wait_for_exit", ({ params }) => turn().services.waitForExit(params))
      .onRequest("terminal/kill", ({ params }) => turn().services.kill(params))
      .onRequest("terminal/release", ({ params }) => turn().services.kill(params))
      .connect(ndJsonStream(Writable.toWeb(process.input), Readable.toWeb(process.output) as ReadableStream));
    this.#options = new SessionOptions(parts, this.#connection.agent);
    shell.judge = (script) => this.#turn?.judgeCommand(script) ?? this.#judgeOutsideTurn(script);
    if (mcp) mcp.call = (tool, args) => turn().services.callTool(tool, args);

    void process.ended.then(() => {
      this.alive = false;
    });
  }

  /** A turn that does not finish in good order ends the process, so that nothing of it goes on unseen. */
  async run(broker: RunBroker, task: AgentTask, endpoint?: ModelEndpoint): Promise<void> {
    const run = broker.run;
    this.#broker = broker;
    using _onEnd = addAbortListener(run.signal, () => this.#cancel());
    try {
      await this.#converse(broker, task, await this.#prepareInTime(broker));
    } catch (error) {
      if (run.ending) return;

      const failure = endpoint?.failure ?? (await this.#explain(error));
      // Before the turn is closed: a call that was cut off by a crash is indeterminate.
      const isCut = failure.code === "AGENT_EXITED" || this.#turn?.running;
      run.end({ outcome: isCut ? "interrupted" : "failed", failure });
    } finally {
      const turn = this.#turn;
      this.#turn = undefined;
      if (run.ending) await this.kill();
      await turn?.close();
    }
  }

  async kill(): Promise<void> {
    this.alive = false;
    this.#parts.process.kill();
    await this.#parts.process.ended;
    this.#connection.close();
  }

  /** Nobody can be asked then, and an agent runs commands of its own as it starts. So only a rule stops one. */
  async #judgeOutsideTurn(command: string): Promise<Verdict> {
    const { ruling } = await this.#broker.propose({ id: "", name: "bash", args: { command } }, false);
    return ruling.kind === "deny" && ruling.decision.by === "rule" ? { refusal: denialText(ruling.decision) } : {};
  }

  #cancel(): void {
    if (!this.#turn || !this.#id) return void this.kill();
    void this.#interrupt(this.#id);
    setTimeout(() => this.kill(), GRACE_MS).unref();
  }

  async #interrupt(sessionId: string): Promise<void> {
    await this.#connection.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  async #prepareInTime(broker: RunBroker): Promise<string> {
    const run = broker.run;
    const { agent } = this.#parts;
    const hearPrompt = (chunk: Buffer): void => {
      if (agent.signInPrompt?.test(chunk.toString())) run.end({ outcome: "failed", failure: signInFailure(agent, []) });
    };
    this.#parts.process.output.on("data", hearPrompt);
    const timer = setTimeout(() => {
      const message = say("agents.notReady", { name: agent.name, seconds: READY_SECONDS });
      run.end({ outcome: "failed", failure: agentFailure("AGENT_TIMEOUT", message, this.#parts.process.stderrTail()) });
    }, READY_SECONDS * 1000);

    try {
      this.#id ??= await this.#open(broker);
      await this.#options.apply(run, this.#id);
      await this.#parts.process.noteReady();
      return this.#id;
    } finally {
      clearTimeout(timer);
      this.#parts.process.output.off("data", hearPrompt);
    }
  }

  async #open(broker: RunBroker): Promise<string> {
    const run = broker.run;
    const { name, writesItself } = this.#parts.agent;
    const peer = this.#connection.agent;
    this.#initialized = await peer.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "belay", version: this.#parts.version },
      clientCapabilities: { fs: { readTextFile: !writesItself, writeTextFile: !writesItself }, terminal: true },
    });

    const { protocolVersion, agentCapabilities: can = {} } = this.#initialized;
    if (protocolVersion !== PROTOCOL_VERSION) {
      const message = say("agents.otherVersion", { name, protocolVersion, version: PROTOCOL_VERSION });
      throw new BelayError({ layer: "agent", code: "AGENT_VERSION", message });
    }

    const { workspace, attachedDirs, sessionId: stored } = run.conversation().extra;
    const setting: acp.NewSessionRequest = {
      cwd: workspace,
      mcpServers: this.#parts.mcp?.entries() ?? [],
      additionalDirectories: can.sessionCapabilities?.additionalDirectories ? attachedDirs : undefined,
      _meta: this.#parts.launch.session,
    };

    if (stored) {
      try {
        const method = can.loadSession ? "session/load" : "session/resume";
        this.#options.learn(await this.#signedIn(() => peer.request(method, { ...setting, sessionId: stored })));
        await this.#replayEnd(run);
        return stored;
      } catch (error) {
        if (!(error instanceof RequestError) || needsSignIn(error)) throw error;
        const lost = say("agents.notReopened", { name, message: error.message });
        run.notice("warning", say("agents.startsAnew", { lost }));
      }
    }

    const missed = broker.resources.declined ? [] : await this.#missedInstructions(broker);
    const created = await this.#signedIn(() => peer.request("session/new", setting));
    this.#options.learn(created);
    run.emit({ type: "conversation.changed", extra: { sessionId: created.sessionId } });

    // The protocol has no system prompt that every agent takes, so instructions go with the first message.
    const instructions = [
      run.conversation().extra.assistant?.instructions,
      ...missed,
      ...broker.resources.instructions,
      recallMemory(broker.parts, run),
    ];
    const text = instructions.filter(Boolean).join("\n\n");
    if (text) tell(this.#parts.store, run.conversationId, text);
    return created.sessionId;
  }

  /** Some agents use a key in their environment only once they are told to. No other way of signing in is ever begun. */
  async #signedIn<Answer>(request: () => Promise<Answer>): Promise<Answer> {
    try {
      return await request();
    } catch (error) {
      const { agent, launch } = this.#parts;
      const methodId = needsSignIn(error) && keyMethod(agent, this.#initialized?.authMethods ?? [], launch.env);
      if (!methodId) throw error;
      await this.#connection.agent.request("authenticate", { methodId });
      return await request();
    }
  }

  /** The `AGENTS.md` files that an agent misses when it ignores the workspace's settings. */
  async #missedInstructions(broker: RunBroker): Promise<string[]> {
    if (!this.#parts.agent.ignoringWorkspace) return [];

    const { files, warnings } = await readInstructions(broker.boundary());
    for (const warning of warnings) broker.run.notice("warning", warning);
    return files.map(({ path, content }) => `Instructions from ${path}:\n${content}`);
  }

  async #replayEnd(run: RunHandle): Promise<void> {
    for (let seen = -1; seen !== this.#updates && !run.ending; ) {
      seen = this.#updates;
      await sleep(REPLAY_QUIET_MS);
      await setImmediate();
    }
  }

  /** An agent whose turn has ended at a denial is told the reason and goes on, as Belay's own agent does. */
  async #converse(broker: RunBroker, task: AgentTask, sessionId: string): Promise<void> {
    const run = broker.run;
    const { name } = this.#parts.agent;
    let stopReason = await this.#prompt(broker, task, sessionId);
    for (let left = MAX_CONTINUATIONS; this.#turn?.afterDenial && !run.ending; left--) {
      if (left === 0) return run.notice("warning", say("agents.keepsBeingDenied", { name }));
      this.#turn.afterDenial = undefined;
      stopReason = await this.#prompt(broker, { kind: "continue" }, sessionId);
    }

    if (this.#turn?.hasFailed) {
      const message = say("agents.unfinished", { name });
      throw new BelayError({ layer: "agent", code: "AGENT_ERROR", message });
    }
    const notice = STOP_NOTICES[stopReason];
    if (notice && !run.ending) run.notice("warning", notice);
  }

  async #prompt(broker: RunBroker, task: AgentTask, sessionId: string): Promise<acp.StopReason> {
    const run = broker.run;
    const commands = this.#options.commands.map(({ name }) => name);
    const { text, delivered } = nextPrompt(this.#parts.store, run.conversationId, task, commands);
    const files = task.kind === "message" ? task.files : [];
    const sees = this.#initialized?.agentCapabilities?.promptCapabilities?.image;
    const message = await withImages(text, sees ? files : [], broker);
    const prompt: acp.ContentBlock[] = [
      { type: "text", text: message.text },
      ...files.map((path) => ({ type: "resource_link" as const, name: basename(path), uri: pathToFileURL(path).href })),
      ...message.images,
    ];
    if (run.ending) return "cancelled";

    this.#options.record(run);
    this.#turn ??= new Turn(broker, this.#parts, () => this.#interrupt(sessionId));
    delivered();
    try {
      const { stopReason } = await this.#connection.agent.request("session/prompt", { sessionId, prompt });
      // Updates that came just before the answer are still on their way to the turn.
      await setImmediate();
      return stopReason;
    } catch (error) {
      if (needsSignIn(error)) tell(this.#parts.store, run.conversationId, `This did not reach you:\n${text}`);
      throw error;
    }
  }

  #hear(notification: acp.SessionNotification): void {
    this.#updates++;
    if (this.#id && notification.sessionId !== this.#id) return;

    const turn = this.#turn;
    if (!this.#options.hear(notification, turn?.run)) turn?.run.orEnd(() => turn.hear(notification.update));
  }

  async #explain(error: unknown): Promise<Failure> {
    const { agent, process } = this.#parts;
    if (error instanceof BelayError) return error.failure;
    if (needsSignIn(error)) return signInFailure(agent, this.#initialized?.authMethods ?? []);

    const code = this.#connection.signal.aborted
      ? await Promise.race([process.ended, sleep(GRACE_MS, undefined)])
      : undefined;
    await this.kill();

    const stderr = process.stderrTail();
    if (code !== undefined)
      return agentFailure("AGENT_EXITED", say("agents.exited", { name: agent.name, code }), stderr);
    const cause = error instanceof RequestError ? describeRefusal(error) : messageOf(error);
    return agentFailure("AGENT_ERROR", say("agents.failed", { name: agent.name, cause }), stderr);
  }
}

function describeRefusal({ message, data }: RequestError): Text {
  return data ? `${message} ${JSON.stringify(data).slice(0, DETAIL_SHOWN_CHARS)}` : message;
}
