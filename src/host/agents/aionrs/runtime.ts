import { addAbortListener } from "node:events";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Rule } from "../../../protocol/config.ts";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { RunBroker, RunResources } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { type Boundary, drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { StartProcess } from "../external/driver.ts";
import { bypassProxy, type ModelEndpoint, openEndpoint } from "../external/endpoint.ts";
import { nextPrompt, ownHistory } from "../external/history.ts";
import { guardTurn } from "../external/turn.ts";
import type { AionrsParts } from "./driver.ts";
import { type EventOf, Pipe } from "./pipe.ts";
import { Turn } from "./turn.ts";

const COMMANDS = ["help", "context", "compact", "clear", "quit"];
const NOT_RESUMED = "aionrs could not resume its session, so it has begun a new one and knows nothing said before.";
const UNENFORCED_TOOLS = ["*", "read", "grep", "find", "network"];
const NO_SESSION: Failure = {
  layer: "agent",
  code: "NO_SESSION",
  message: "aionrs keeps no sessions, so it forgets this conversation when it restarts.",
};
const UNENFORCED: Failure = {
  layer: "policy",
  code: "RULE_NOT_ENFORCED",
  message: "aionrs reads files and reaches the network without asking, so your deny rules for those do not bind it.",
};

interface Started {
  pipe: Pipe;
  ready: EventOf<"ready">;
}

/** One conversation's aionrs process. */
export class AionrsRuntime implements AgentRuntime {
  readonly #id: ConversationId;
  readonly #parts: AionrsParts;
  readonly #startProcess: StartProcess;
  readonly #unfollow: () => void;
  #endpoint: ModelEndpoint | undefined;
  #pipe: Pipe | undefined;
  /** What the process was started with and has been told since. Absent until it is ready. */
  #told: { launch: string; mode: Mode; model?: string } | undefined;
  /** Those of the latest run. */
  #resources: RunResources | undefined;

  constructor(id: ConversationId, parts: AionrsParts, startProcess: StartProcess) {
    this.#id = id;
    this.#parts = parts;
    this.#startProcess = startProcess;
    // A model's reply is an event before the agent has it, so a rule written during a turn binds the next call.
    this.#unfollow = parts.store.feed.onEvent(({ conversationId, type }) => {
      if (conversationId === id && type !== "message.delta") this.#tellMode();
    });
  }

  get usable(): boolean {
    return this.#pipe?.open ?? true;
  }

  run(run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { home, store } = this.#parts;
    const boundary = drawBoundary(home, run.conversation(), broker.resources.readable);
    return guardTurn(store, broker, boundary, () => this.#take(broker, task, boundary));
  }

  async #take(broker: RunBroker, task: AgentTask, boundary: Boundary): Promise<Failure | undefined> {
    const run = broker.run;
    const { store, meter, resolveModel } = this.#parts;
    const { id: route, useModel } = run.conversation().extra.model;
    const model = await resolveModel(`${route}/${useModel}`);

    this.#resources = broker.resources;
    this.#endpoint ??= await openEndpoint(meter);
    const endpoint = this.#endpoint;
    if (this.#denyRules().some(({ tool }) => UNENFORCED_TOOLS.includes(tool))) run.warn(UNENFORCED);

    using _serving = endpoint.serve(run, model);
    using _onEnd = addAbortListener(run.signal, () => void this.#pipe?.stop());

    try {
      const pipe = await this.#prepare(run, boundary, endpoint, model);
      if (run.ending) return undefined;

      const turn = new Turn({ ...this.#parts, broker, run, boundary, pipe, endpoint, model: model.choice });
      const { text, delivered } = nextPrompt(store, this.#id, task, COMMANDS);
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
    this.#unfollow();
    this.#endpoint?.close();
    void this.#pipe?.stop();
  }

  /** The sandbox's folders are fixed at the start, so other folders take a restart, as another route does. */
  async #prepare(run: RunHandle, boundary: Boundary, endpoint: ModelEndpoint, model: ResolvedModel): Promise<Pipe> {
    const { id: route, useModel } = model.choice;
    const wanted = JSON.stringify([route, boundary.folders, boundary.lent]);

    if (!this.#pipe || this.#told?.launch !== wanted) {
      this.#told = undefined;
      await this.#pipe?.stop();
      this.#pipe = await this.#openSession(run, (args) => this.#start(run, boundary, endpoint, args));
      this.#told = { launch: wanted, mode: "default" };
    }

    if (this.#told.model !== useModel) {
      const images = model.definition.input.includes("image");
      this.#pipe.send({ type: "set_config", model: useModel, image_input: images ? "supported" : "unsupported" });
      this.#told.model = useModel;
    }
    this.#tellMode();
    await this.#pipe.flush();
    return this.#pipe;
  }

  /** Starts aionrs in the conversation's session, or in a new one if that cannot be resumed. */
  async #openSession(run: RunHandle, start: (args: string[]) => Promise<Started>): Promise<Pipe> {
    const { sessionId, assistant } = run.conversation().extra;
    const unlessLost = (error: unknown): undefined => {
      if (run.ending || toFailure(error).code !== "AGENT_EXITED") throw error;
    };
    const resumed = sessionId ? await start(["--resume", sessionId]).catch(unlessLost) : undefined;
    const { pipe, ready } = resumed ?? (await start([]));
    this.#parts.modes = Mode.options.filter((mode) => mode === "default" || ready.capabilities?.modes?.includes(mode));
    if (resumed) return pipe;

    if (sessionId) run.notice("warning", NOT_RESUMED);
    if (ready.session_id) run.emit({ type: "conversation.changed", extra: { sessionId: ready.session_id } });
    else run.warn(NO_SESSION);

    // Not `--system-prompt`, which would replace its own and show in the list of processes.
    if (assistant?.instructions) {
      ownHistory(this.#parts.store).tell(this.#id, `Instructions for this conversation:\n${assistant.instructions}`);
    }
    return pipe;
  }

  async #start(run: RunHandle, boundary: Boundary, endpoint: ModelEndpoint, args: string[]): Promise<Started> {
    const { env, log, findProgram } = this.#parts;
    const program = findProgram();

    // Empty and read-only, so that neither the workspace nor the agent can give it settings that skip approval.
    const projectDir = join(boundary.own.root, "aionrs");
    await mkdir(projectDir, { recursive: true });

    const { useModel } = run.conversation().extra.model;
    const model = ["--provider", "openai", "--base-url", endpoint.baseUrl, "--model", useModel];
    const agent = await this.#startProcess({
      program,
      args: ["--json-stream", "--project-dir", projectDir, ...model, ...args],
      env: { API_KEY: endpoint.token, ...bypassProxy(env) },
      boundary: { ...boundary, lent: [...boundary.lent, projectDir] },
      state: [],
    });
    const about = { agent: "aionrs", conversationId: this.#id };
    const pipe = new Pipe(agent, {
      onBadRecord: (problem) => log.warn({ ...about, problem }, "skipped a line from the agent"),
    });

    // At once, so that Stop can end one that is not ready yet.
    this.#pipe = pipe;
    if (run.ending) void pipe.stop();
    try {
      return { pipe, ready: await pipe.ready() };
    } catch (error) {
      await pipe.stop();
      throw error;
    }
  }

  #tellMode(): void {
    if (!this.#told) return;
    const mode = this.#safeMode();
    if (mode !== this.#told.mode) this.#pipe?.send({ type: "set_mode", mode });
    this.#told.mode = mode;
  }

  /** In `default` it asks about each change, and the broker answers by the conversation's own mode. */
  #safeMode(): Mode {
    const { store, sandbox, modes } = this.#parts;
    try {
      const { extra, state } = store.conversation(this.#id);
      const mustAsk =
        state.unresolved > 0 ||
        this.#resources?.blocked ||
        sandbox.status.kind === "none" ||
        this.#denyRules().length > 0;
      return mustAsk || !modes.includes(extra.sessionMode) ? "default" : extra.sessionMode;
    } catch {
      // The rules cannot be read. The broker meets the same fault at the next call, and reports it.
      return "default";
    }
  }

  #denyRules(): Rule[] {
    const rules = [...this.#parts.settings.current().rules, ...(this.#resources?.rules ?? [])];
    return rules.filter(({ decision }) => decision === "deny");
  }
}
