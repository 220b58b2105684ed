import { addAbortListener } from "node:events";
import type { Rule } from "../../../protocol/config.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Mode } from "../../../protocol/permission.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { RunResources } from "../../broker/resources.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { type Boundary, drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { Lease } from "../endpoint/endpoint.ts";
import { guardTurn } from "../external/turn-guard.ts";
import { nextPrompt } from "../own-history.ts";
import type { Shared } from "./driver.ts";
import type { Pipe } from "./pipe.ts";

const COMMANDS = ["help", "context", "compact", "clear", "quit"];
const UNENFORCED_TOOLS = ["*", "read", "grep", "find", "network"];
const UNENFORCED: Failure = {
  layer: "policy",
  code: "RULE_NOT_ENFORCED",
  message: "aionrs reads files and reaches the network without asking, so your deny rules for those do not bind it.",
};

/** One conversation's aionrs process. */
export class AionrsRuntime implements AgentRuntime {
  readonly #id: ConversationId;
  readonly #shared: Shared;
  readonly #unfollow: () => void;
  #lease: Lease | undefined;
  #pipe: Pipe | undefined;
  /** What the process was started with and has been told since. Absent until it is ready. */
  #told: { launch: string; mode: Mode; model?: string } | undefined;
  /** Those of the latest run. */
  #resources: RunResources | undefined;

  constructor(id: ConversationId, shared: Shared) {
    this.#id = id;
    this.#shared = shared;
    // A model's reply is an event before the agent has it, so a rule written during a turn binds the next call.
    this.#unfollow = shared.store.feed.onEvent(({ conversationId, type }) => {
      if (conversationId === id && type !== "message.delta") this.#tellMode();
    });
  }

  get usable(): boolean {
    return this.#pipe?.open ?? true;
  }

  run(scope: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { home, store } = this.#shared;
    const boundary = drawBoundary(home, scope.conversation(), broker.resources.readable);
    return guardTurn(store, broker, boundary, () => this.#take(broker, task, boundary));
  }

  async #take(broker: RunBroker, task: AgentTask, boundary: Boundary): Promise<Failure | undefined> {
    const scope = broker.run;
    const { store, endpoint, resolveModel } = this.#shared;
    const { id: route, useModel } = scope.conversation().extra.model;
    const [model, { Turn }] = await Promise.all([resolveModel(`${route}/${useModel}`), import("./turn.ts")]);

    this.#resources = broker.resources;
    this.#lease ??= await endpoint.lease();
    const lease = this.#lease;
    if (this.#denyRules().some(({ tool }) => UNENFORCED_TOOLS.includes(tool))) scope.warn(UNENFORCED);

    using _serving = lease.serve(scope, model);
    using _onEnd = addAbortListener(scope.signal, () => void this.#pipe?.stop());

    try {
      const pipe = await this.#prepare(scope, boundary, lease, model);
      if (scope.ending) return undefined;

      const turn = new Turn({ ...this.#shared, broker, scope, boundary, pipe, lease, model: model.choice });
      const { text, delivered } = nextPrompt(store, this.#id, task, COMMANDS);
      delivered();
      return await turn.take(text);
    } catch (error) {
      await this.#pipe?.stop();
      if (scope.ending) return undefined;
      throw error;
    } finally {
      // The checkpoint is closed only when nothing can write any more.
      if (scope.ending) await this.#pipe?.stop();
    }
  }

  close(): void {
    this.#unfollow();
    this.#lease?.close();
    void this.#pipe?.stop();
  }

  /** The sandbox's folders are fixed at the start, so other folders take a restart, as another route does. */
  async #prepare(scope: RunHandle, boundary: Boundary, lease: Lease, model: ResolvedModel): Promise<Pipe> {
    const { id: route, useModel } = model.choice;
    const wanted = JSON.stringify([route, boundary.folders, boundary.lent]);

    if (!this.#pipe || this.#told?.launch !== wanted) {
      this.#told = undefined;
      await this.#pipe?.stop();
      const { launch } = await import("./launch.ts");
      const onStart = (pipe: Pipe): void => {
        this.#pipe = pipe;
        if (scope.ending) void pipe.stop();
      };
      this.#pipe = await launch(this.#shared, { scope, boundary, lease, onStart });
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

  #tellMode(): void {
    if (!this.#told) return;
    const mode = this.#safeMode();
    if (mode !== this.#told.mode) this.#pipe?.send({ type: "set_mode", mode });
    this.#told.mode = mode;
  }

  /** In `default` it asks about each change, and the broker answers by the conversation's own mode. */
  #safeMode(): Mode {
    const { store, sandbox, modes } = this.#shared;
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
    const rules = [...this.#shared.settings.current().rules, ...(this.#resources?.rules ?? [])];
    return rules.filter(({ decision }) => decision === "deny");
  }
}
