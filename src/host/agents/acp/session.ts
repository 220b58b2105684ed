import { addAbortListener } from "node:events";
import { Readable, Writable } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import {
  type ClientConnection,
  client,
  type InitializeResponse,
  type NewSessionRequest,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type SessionNotification,
  type StopReason,
} from "@agentclientprotocol/sdk";
import { BelayError, type Failure, messageOf } from "../../../protocol/failure.ts";
import type { ResolvedServer } from "../../addons/mcp/resolve.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { RunHandle } from "../../run/handle.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { AgentTask } from "../driver.ts";
import { agentFailure } from "../external/failure.ts";
import type { AgentProcess } from "../external/process.ts";
import type { AcpAgent } from "./agents.ts";
import type { AcpParts } from "./driver.ts";
import { describeRefusal, needsSignIn, STOP_NOTICES, signInFailure } from "./failures.ts";
import { Offers } from "./offers.ts";
import { composePrompt, passInstructions, sendAgainLater } from "./prompt.ts";
import { passServers } from "./servers.ts";
import { Turn } from "./turn.ts";
import { missedInstructions } from "./workspace.ts";

const READY_SECONDS = 120;
/** How long an agent has to save its session after Stop, or to give its exit code after closing its output. */
const GRACE_MS = 1000;
/** Some agents go on replaying a session after they have answered `session/load`. */
const REPLAY_QUIET_MS = 150;
/** How often in one turn an agent that has stopped at a denial is told to go on. */
const MAX_GOINGS_ON = 10;

/** An agent's process, and the one session that Belay has in it. */
export class Session {
  alive = true;
  readonly #agent: AcpAgent;
  readonly #process: AgentProcess;
  readonly #servers: ResolvedServer[];
  readonly #parts: AcpParts;
  readonly #connection: ClientConnection;
  readonly #offers: Offers;
  #greeting: InitializeResponse | undefined;
  #id: string | undefined;
  /** Only during a prompt. Whatever comes outside one, such as a loaded session's history, is not shown. */
  #turn: Turn | undefined;
  #updates = 0;

  constructor(agent: AcpAgent, process: AgentProcess, servers: ResolvedServer[], parts: AcpParts) {
    this.#agent = agent;
    this.#process = process;
    this.#servers = servers;
    this.#parts = parts;

    const turn = (): Turn => {
      if (this.#turn) return this.#turn;
      throw RequestError.invalidRequest(undefined, "Belay serves requests only during a turn.");
    };
    this.#connection = client({ name: "belay" })
      .onNotification("session/update", ({ params }) => this.#hear(params))
      .onRequest("session/request_permission", ({ params }) => turn().calls.requestPermission(params))
      .onRequest("fs/read_text_file", ({ params }) => turn().files.read(params))
      .onRequest("fs/write_text_file", ({ params }) => turn().files.write(params))
      .onRequest("terminal/create", ({ params }) => turn().terminals.create(params))
      .onRequest("terminal/output", ({ params }) => turn().terminals.output(params))
      .onRequest("terminal/wait_for_exit", ({ params }) => turn().terminals.waitForExit(params))
      .onRequest("terminal/kill", ({ params }) => turn().terminals.kill(params))
      .onRequest("terminal/release", ({ params }) => turn().terminals.kill(params))
      .connect(ndJsonStream(Writable.toWeb(process.input), Readable.toWeb(process.output) as ReadableStream));
    this.#offers = new Offers(agent, this.#connection.agent);

    void process.ended.then(() => {
      this.alive = false;
    });
  }

  /** A turn that does not finish in good order ends the process, so that nothing of it goes on unseen. */
  async run(broker: RunBroker, task: AgentTask, modelFailure: () => Failure | undefined): Promise<void> {
    const scope = broker.run;
    using _onEnd = addAbortListener(scope.signal, () => this.#cancel());
    try {
      await this.#converse(broker, task, await this.#prepareInTime(broker));
    } catch (error) {
      if (scope.ending) return;

      const failure = modelFailure() ?? (await this.#explain(error));
      // Before the turn is closed: a call that was cut off by a crash is indeterminate.
      const isCut = failure.code === "AGENT_EXITED" || this.#turn?.calls.running;
      scope.end({ outcome: isCut ? "interrupted" : "failed", failure });
    } finally {
      const turn = this.#turn;
      this.#turn = undefined;
      if (scope.ending) await this.kill();
      await turn?.close();
    }
  }

  async kill(): Promise<void> {
    this.alive = false;
    this.#process.kill();
    await this.#process.ended;
    this.#connection.close();
  }

  #cancel(): void {
    if (!this.#turn || !this.#id) return void this.kill();
    this.#connection.agent.notify("session/cancel", { sessionId: this.#id }).catch(() => {});
    setTimeout(() => this.kill(), GRACE_MS).unref();
  }

  async #prepareInTime(broker: RunBroker): Promise<string> {
    const scope = broker.run;
    const timer = setTimeout(() => {
      const message = `${this.#agent.name} was not ready within ${READY_SECONDS} s.`;
      scope.end({ outcome: "failed", failure: agentFailure("AGENT_TIMEOUT", message, this.#process.stderrTail()) });
    }, READY_SECONDS * 1000);

    try {
      this.#id ??= await this.#open(broker);
      this.#offers.record(scope);
      await this.#offers.applyMode(scope, this.#id, scope.conversation().extra.agentMode);
      await this.#offers.applyModel(scope, this.#id);
      this.#recordMode(scope);
      return this.#id;
    } finally {
      clearTimeout(timer);
    }
  }

  async #open(broker: RunBroker): Promise<string> {
    const scope = broker.run;
    const { agent: peer } = this.#connection;
    this.#greeting = await peer.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "belay", version: this.#parts.version },
      clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: true },
    });

    const { protocolVersion, agentCapabilities: can = {} } = this.#greeting;
    if (protocolVersion !== PROTOCOL_VERSION) {
      const message = `${this.#agent.name} speaks version ${protocolVersion} of ACP, and Belay version ${PROTOCOL_VERSION}.`;
      throw new BelayError({ layer: "agent", code: "AGENT_VERSION", message });
    }

    const { workspace, attachedDirs, sessionId: stored } = scope.conversation().extra;
    const setting: NewSessionRequest = {
      cwd: workspace,
      mcpServers: passServers(scope, this.#servers, can.mcpCapabilities),
      additionalDirectories: can.sessionCapabilities?.additionalDirectories ? attachedDirs : undefined,
    };

    if (stored) {
      try {
        const method = can.loadSession ? "session/load" : "session/resume";
        this.#offers.learn(await peer.request(method, { ...setting, sessionId: stored }));
        await this.#replayEnd(scope);
        return stored;
      } catch (error) {
        if (!(error instanceof RequestError) || needsSignIn(error)) throw error;
        const lost = `${this.#agent.name} could not reopen its session (${error.message})`;
        scope.notice("warning", `${lost}. It starts a new one, and does not remember the earlier turns.`);
      }
    }

    const instructions = await missedInstructions(
      scope,
      this.#agent,
      drawBoundary(this.#parts.home, scope.conversation()),
    );
    const created = await peer.request("session/new", setting);
    this.#offers.learn(created);
    scope.emit({ type: "conversation.changed", extra: { sessionId: created.sessionId } });
    passInstructions(this.#parts.store, scope, [...instructions, ...broker.resources.instructions]);
    return created.sessionId;
  }

  async #replayEnd(scope: RunHandle): Promise<void> {
    for (let seen = -1; seen !== this.#updates && !scope.ending; ) {
      seen = this.#updates;
      await sleep(REPLAY_QUIET_MS);
      await setImmediate();
    }
  }

  /** Some agents end their turn at a denial. They are told its reason and go on, as Belay's own agent does. */
  async #converse(broker: RunBroker, task: AgentTask, sessionId: string): Promise<void> {
    const scope = broker.run;
    let stopReason = await this.#prompt(broker, task, sessionId);
    for (let left = MAX_GOINGS_ON; this.#turn?.calls.unheededDenial && !scope.ending; left--) {
      if (left === 0) return scope.notice("warning", `${this.#agent.name} stopped, since its calls keep being denied.`);
      this.#turn.calls.unheededDenial = false;
      stopReason = await this.#prompt(broker, { kind: "continue" }, sessionId);
    }

    const notice = STOP_NOTICES[stopReason];
    if (notice && !scope.ending) scope.notice("warning", notice);
  }

  async #prompt(broker: RunBroker, task: AgentTask, sessionId: string): Promise<StopReason> {
    const scope = broker.run;
    const images = this.#greeting?.agentCapabilities?.promptCapabilities?.image ?? false;
    const { blocks, delivered } = await composePrompt(this.#parts.store, scope, task, {
      images,
      commands: this.#offers.commands,
    });
    if (scope.ending) return "cancelled";

    this.#offers.record(scope);
    this.#turn ??= new Turn(broker, this.#agent, this.#servers, this.#parts);
    delivered();
    try {
      const { stopReason } = await this.#connection.agent.request("session/prompt", { sessionId, prompt: blocks });
      // Updates that came just before the answer are still on their way to the turn.
      await setImmediate();
      return stopReason;
    } catch (error) {
      if (needsSignIn(error)) sendAgainLater(this.#parts.store, scope, blocks);
      throw error;
    }
  }

  #hear({ sessionId, update }: SessionNotification): void {
    this.#updates++;
    if (this.#id && sessionId !== this.#id) return;

    const turn = this.#turn;
    if (!this.#offers.hear(update)) {
      turn?.scope.orEnd(() => turn.hear(update));
    } else if (turn) {
      turn.scope.orEnd(() => this.#followOffers(turn.scope, sessionId, update.sessionUpdate));
    }
  }

  /** An agent may change its own mode. If it would no longer ask, it is put back, and failing that the turn ends. */
  #followOffers(scope: RunHandle, sessionId: string, about: string): void {
    this.#offers.record(scope);
    if (about === "available_commands_update") return;
    if (!this.#offers.hasStrayed) return void this.#recordMode(scope);

    const strayed = `${this.#agent.name} changed to its mode "${this.#offers.mode}", in which it may not ask.`;
    scope.noticeOnce("warning", `${strayed} Belay changes it back.`);
    this.#offers.applyMode(scope, sessionId, scope.conversation().extra.agentMode).catch((error) => {
      const message = `${strayed} It could not be changed back: ${messageOf(error)}`;
      scope.end({ outcome: "failed", failure: { layer: "agent", code: "AGENT_MODE", message } });
    });
  }

  #recordMode(scope: RunHandle): void {
    const agentMode = this.#offers.mode;
    if (agentMode !== scope.conversation().extra.agentMode) {
      scope.emit({ type: "conversation.changed", extra: { agentMode } });
    }
  }

  async #explain(error: unknown): Promise<Failure> {
    const { name } = this.#agent;
    if (error instanceof BelayError) return error.failure;
    if (needsSignIn(error)) return signInFailure(this.#agent, this.#greeting?.authMethods ?? []);

    const code = this.#connection.signal.aborted
      ? await Promise.race([this.#process.ended, sleep(GRACE_MS, undefined)])
      : undefined;
    await this.kill();

    const stderr = this.#process.stderrTail();
    if (code !== undefined) return agentFailure("AGENT_EXITED", `${name} exited with code ${code}.`, stderr);
    const cause = error instanceof RequestError ? describeRefusal(error) : messageOf(error);
    return agentFailure("AGENT_ERROR", `${name} failed: ${cause}`, stderr);
  }
}
