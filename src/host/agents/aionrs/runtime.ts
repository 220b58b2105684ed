import { addAbortListener } from "node:events";
import type { Rule } from "../../../protocol/config.ts";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { findMasks } from "../../sandbox/access.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { recallMemory } from "../../tools/memory/recall.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { ExternalParts, RuntimeContext } from "../external/driver.ts";
import { ModelEndpoint } from "../external/endpoint.ts";
import { AgentGuard } from "../external/guard.ts";
import { nextPrompt, tell } from "../external/history.ts";
import { listTools, McpRelay } from "../external/mcp-relay.ts";
import { sharedTools } from "../external/shared-tools.ts";
import type { AgentShell } from "../external/shell.ts";
import { startWithShell } from "../external/start.ts";
import { agentBoundary } from "../external/turn.ts";
import { rulesBeyondSandbox, TURNED_OFF } from "./calls.ts";
import { prepareLaunch } from "./launch.ts";
import { type EventOf, Pipe } from "./pipe.ts";
import { Turn } from "./turn.ts";

const COMMANDS = ["help", "context", "compact", "clear", "quit", "exit"];
const NOT_RESUMED = say("agents.aionrsNotResumed");
const NO_SESSION = say("agents.aionrsNoSession");
const UNENFORCED = say("agents.aionrsSearches");

interface RuntimeParts extends ExternalParts, RuntimeContext {
  /** Throws if it is not installed. */
  findProgram(): string;
  /** Throws if aionrs cannot use it. */
  checkModel(model: ResolvedModel): ResolvedModel;
}

/** What a process is started for. */
type Setting = {
  broker: RunBroker;
  boundary: Boundary;
  confined: boolean;
  endpoint: ModelEndpoint;
  model: ResolvedModel;
};
type Started = { pipe: Pipe; ready: EventOf<"ready"> };

/**
 * One conversation's aionrs process. It is never told a mode: its own would let a skill run commands as if they were
 * reads. So it asks about every call, and the broker answers by the conversation's mode.
 */
export class AionrsRuntime implements AgentRuntime {
  readonly #parts: RuntimeParts;
  readonly #guard: AgentGuard;
  #endpoint: ModelEndpoint | undefined;
  #pipe: Pipe | undefined;
  /** Of that process. */
  #relay: McpRelay | undefined;
  #shell: AgentShell | undefined;
  /** What the process was started with and has been told since. Absent until it is ready. */
  #told: { launch: string; model?: string } | undefined;

  constructor(parts: RuntimeParts) {
    this.#parts = parts;
    this.#guard = new AgentGuard(parts);
  }

  get usable(): boolean {
    return this.#pipe?.open ?? true;
  }

  run(_run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const boundary = agentBoundary(broker);
    return this.#guard.turn(broker, { boundary }, () => this.#take(broker, task, boundary));
  }

  async #take(broker: RunBroker, task: AgentTask, boundary: Boundary): Promise<Failure | undefined> {
    const run = broker.run;
    const { store, models, sandbox, settings, checkModel } = this.#parts;
    const { id: route, useModel } = run.conversation().extra.model;
    const model = checkModel(await models.resolve(`${route}/${useModel}`, { signal: run.signal }));
    this.#endpoint ??= await ModelEndpoint.open(this.#parts, [...TURNED_OFF.keys()]);
    const endpoint = this.#endpoint;

    const confined = sandbox.status.kind !== "none";
    const rules = [...settings.current().rules, ...broker.resources.rules];
    const hidesPath = ({ tool, match }: Rule): boolean => !!match && !(confined && tool === "*");
    if (rulesBeyondSandbox(rules, ["read", "grep", "find"], confined).some(hidesPath)) {
      run.warn({ layer: "policy", code: "RULE_NOT_ENFORCED", message: UNENFORCED });
    }

    using _serving = endpoint.serve(run, model);
    using _onEnd = addAbortListener(run.signal, () => void this.#pipe?.stop());

    try {
      const pipe = await this.#prepare({ broker, boundary, confined, endpoint, model });
      if (run.ending) return undefined;

      const turn = new Turn({ broker, boundary, confined, pipe, endpoint, relay: this.#relay, shell: this.#shell });
      const { text, delivered } = nextPrompt(store, run.conversationId, task, COMMANDS);
      delivered();
      return await turn.take(text);
    } catch (error) {
      await this.#pipe?.stop();
      if (run.ending) return undefined;
      throw error;
    } finally {
      // The checkpoint is closed only when nothing can write any more.
      if (run.ending) await this.#pipe?.stop();
    }
  }

  close(): void {
    this.#endpoint?.close();
    void this.#pipe?.stop();
  }

  /** Its folders and its window are fixed at the start, so others take a restart, as another route does. */
  async #prepare(setting: Setting): Promise<Pipe> {
    const { broker, boundary, model } = setting;
    const { id: route, useModel } = model.choice;
    const sandbox = [boundary, broker.hosts.services(), await findMasks(boundary)];
    const shared = sharedTools(broker);
    const wanted = JSON.stringify([route, model.definition.contextWindow, sandbox, listTools(shared)]);

    if (!this.#pipe || this.#told?.launch !== wanted) {
      this.#told = undefined;
      await this.#pipe?.stop();
      this.#pipe = await this.#openSession(setting);
      this.#told = { launch: wanted };
    }

    if (this.#relay) this.#relay.sources = [shared];
    if (this.#told.model !== useModel) {
      const images = model.definition.input.includes("image");
      this.#pipe.send({ type: "set_config", model: useModel, image_input: images ? "supported" : "unsupported" });
      this.#told.model = useModel;
    }
    await this.#pipe.flush();
    return this.#pipe;
  }

  /** Starts aionrs in the conversation's session, or in a new one if that cannot be resumed. */
  async #openSession(setting: Setting): Promise<Pipe> {
    const { run } = setting.broker;
    const { store, conversationId } = this.#parts;
    const { sessionId, assistant } = run.conversation().extra;
    const unlessLost = (error: unknown): undefined => {
      if (run.ending || toFailure(error).code !== "AGENT_EXITED") throw error;
    };
    const resumed = sessionId ? await this.#start(setting, sessionId).catch(unlessLost) : undefined;
    const { pipe, ready } = resumed ?? (await this.#start(setting, undefined));
    if (resumed) return pipe;

    if (sessionId) run.notice("warning", NOT_RESUMED);
    if (ready.session_id) run.emit({ type: "conversation.changed", extra: { sessionId: ready.session_id } });
    else run.warn({ layer: "agent", code: "NO_SESSION", message: NO_SESSION });

    // Not `--system-prompt`, which would replace its own and show in the list of processes.
    if (assistant?.instructions) {
      tell(store, conversationId, `Instructions for this conversation:\n${assistant.instructions}`);
    }
    const memory = recallMemory(setting.broker.parts, run);
    if (memory) tell(store, conversationId, memory);
    return pipe;
  }

  async #start({ broker, ...setting }: Setting, sessionId: string | undefined): Promise<Started> {
    const { run, hosts } = broker;
    const { env, log, conversationId, findProgram } = this.#parts;
    const program = findProgram();
    const launch = await prepareLaunch({ ...setting, env, sessionId });
    const relay = await McpRelay.open(launch.given, env);
    relay.sources = [sharedTools(broker)];
    this.#relay = relay;

    const whole = { ...launch, program, services: hosts.services() };
    const { process: agent, shell } = await startWithShell(this.#parts, whole, hosts, relay);
    this.#shell = shell;
    this.#guard.follow(agent);
    const about = { agent: "aionrs", conversationId };
    const pipe = new Pipe(agent, {
      onBadRecord: (problem) => log.warn({ ...about, problem }, "skipped a line from the agent"),
    });

    // At once, so that Stop can end one that is not ready yet.
    this.#pipe = pipe;
    if (run.ending) void pipe.stop();
    try {
      const ready = await pipe.ready();
      // It takes servers only before any other command. Their processes are then among its own.
      for (const { name, command, args } of relay.entries()) {
        pipe.send({ type: "add_mcp_server", name, transport: "stdio", command, args });
      }
      await pipe.flush();
      await agent.noteReady();
      return { pipe, ready };
    } catch (error) {
      await pipe.stop();
      throw error;
    }
  }
}
