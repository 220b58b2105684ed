import type {
  ClientContext,
  SessionConfigOption,
  SessionModeState,
  SessionNotification,
} from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { AgentOffers, Choice } from "../../../protocol/acp.ts";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import { OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/own-route.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { RunHandle } from "../../run/handle.ts";
import { preferSignedIn } from "./opencode-model.ts";
import type { SessionParts } from "./session.ts";

/** Modes in which agents ask before they act, best first. The protocol does not say, so any other counts as one that does not. */
const ASKING_MODES = ["default", "build", "approve", "read-only", "ask", "plan", "architect"];
const MAX_OFFERS = 500;

interface Selector {
  current: string;
  choices: Choice[];
  /** Absent where it is not a configuration option, and has a request of its own. */
  configId?: string;
}

/** How agents tell their models that came before configuration options did. */
const ListedModels = z.object({
  models: z.object({
    currentModelId: z.string(),
    availableModels: z.array(z.object({ modelId: z.string(), name: z.string(), description: z.string().nullish() })),
  }),
});

/** The modes, models and commands of one session. */
export class SessionOptions {
  commands: AgentOffers["commands"] = [];
  readonly #parts: SessionParts;
  readonly #peer: ClientContext;
  readonly #asking: string[];
  #mode: Selector | undefined;
  #model: Selector | undefined;
  #firstModel: string | undefined;

  constructor(parts: SessionParts, peer: ClientContext) {
    const { agent } = parts;
    this.#parts = parts;
    this.#peer = peer;
    this.#asking = [...ASKING_MODES, ...agent.modes];
  }

  learn(state: { modes?: SessionModeState | null; configOptions?: SessionConfigOption[] | null } | null): void {
    const { modes, configOptions } = state ?? {};
    if (modes) this.#mode = { current: modes.currentModeId, choices: modes.availableModes.map(toChoice) };
    this.#mode = findSelector(configOptions, "mode") ?? this.#mode;
    this.#model = findSelector(configOptions, "model") ?? listedModels(state) ?? this.#model;
    this.#firstModel ??= this.#model?.current;
  }

  /** Gives the session the conversation's mode and model. */
  async apply(run: RunHandle, sessionId: string): Promise<void> {
    this.record(run);
    await this.#applyMode(run, sessionId);
    await this.#applyModel(run, sessionId);
    this.#recordMode(run);
  }

  /** Says whether the update was one of its own. There is a `run` only during a turn. */
  hear({ sessionId, update }: SessionNotification, run: RunHandle | undefined): boolean {
    if (update.sessionUpdate === "available_commands_update") {
      const commands = update.availableCommands.slice(0, MAX_OFFERS);
      this.commands = commands.map(({ name, description, input }) => ({ name, description, hint: input?.hint }));
      run?.orEnd(() => this.record(run));
      return true;
    }

    if (update.sessionUpdate === "config_option_update") this.learn(update);
    else if (update.sessionUpdate !== "current_mode_update") return false;
    else if (this.#mode) this.#mode.current = update.currentModeId;
    run?.orEnd(() => this.#followMode(run, sessionId));
    return true;
  }

  /** Stores what has changed, for the page to offer. */
  record(run: RunHandle): void {
    const { extra } = run.conversation();
    const models = extra.model.id === OWN_ROUTE ? (this.#model?.choices.slice(0, MAX_OFFERS) ?? []) : [];
    const offers = { commands: this.commands, modes: this.#askingModes(), models };
    if (JSON.stringify(offers) !== JSON.stringify(extra.offers)) {
      run.emit({ type: "conversation.changed", extra: { offers } });
    }
  }

  /** An agent may change its own mode. If it would no longer ask, it is put back, and failing that the turn ends. */
  #followMode(run: RunHandle, sessionId: string): void {
    this.record(run);
    const mode = this.#mode?.current ?? "";
    if (this.#askingModes().length === 0 || this.#asking.includes(mode)) return void this.#recordMode(run);

    const strayed = say("agents.strayed", { name: this.#parts.agent.name, mode });
    run.noticeOnce("warning", say("agents.changedBack", { strayed }));
    this.#applyMode(run, sessionId).catch((error) => {
      const message = say("agents.notChangedBack", { strayed, cause: causeOf(error) });
      run.end({ outcome: "failed", failure: worded({ layer: "agent", code: "AGENT_MODE", message }) });
    });
  }

  #recordMode(run: RunHandle): void {
    const agentMode = this.#mode?.current;
    if (agentMode === run.conversation().extra.agentMode) return;
    run.emit({ type: "conversation.changed", extra: { agentMode } });
  }

  /** Puts the session in the conversation's mode, or else in one that asks. */
  async #applyMode(run: RunHandle, sessionId: string): Promise<void> {
    if (!this.#mode) return;

    const offered = this.#askingModes().map(({ id }) => id);
    const wanted = run.conversation().extra.agentMode;
    const mode = [wanted, this.#mode.current, ...this.#asking].find((id) => id && offered.includes(id));
    if (mode) return await this.#select(sessionId, this.#mode, mode);

    const { id, name } = this.#parts.agent;
    const message = say("agents.unknownMode", { name, current: this.#mode.current });
    const hint = say("agents.nameModes", { id });
    run.warn({ layer: "agent", code: "UNKNOWN_MODE", message, hint });
  }

  async #applyModel(run: RunHandle, sessionId: string): Promise<void> {
    const { id: route, useModel } = run.conversation().extra.model;
    if (route !== OWN_ROUTE) return;

    const offered = this.#model?.choices.map(({ id }) => id) ?? [];
    const first = this.#firstModel;
    const usual = first && this.#parts.agent.beginsWithFreeModel ? preferSignedIn(first, offered, this.#parts) : first;
    const wanted = useModel === OWN_DEFAULT ? usual : useModel;
    if (this.#model && wanted && offered.includes(wanted)) return await this.#select(sessionId, this.#model, wanted);
    if (useModel === OWN_DEFAULT) return;

    const message = say("agents.noModel", { name: this.#parts.agent.name, model: useModel });
    const hint = say("agents.useOneOf", {
      choices: [OWN_DEFAULT, ...offered].map((id) => `${OWN_ROUTE}/${id}`).join(", "),
    });
    throw new BelayError({ layer: "usage", code: "NO_SUCH_MODEL", message, hint });
  }

  #askingModes(): Choice[] {
    return this.#mode?.choices.filter(({ id }) => this.#asking.includes(id)) ?? [];
  }

  async #select(sessionId: string, selector: Selector, value: string): Promise<void> {
    const { current, configId } = selector;
    if (current === value) return;

    if (configId) {
      this.learn(await this.#peer.request("session/set_config_option", { sessionId, configId, value }));
      return;
    }

    if (selector === this.#model) await this.#peer.request("session/set_model", { sessionId, modelId: value });
    else await this.#peer.request("session/set_mode", { sessionId, modeId: value });
    selector.current = value;
  }
}

function findSelector(options: SessionConfigOption[] | null | undefined, category: string): Selector | undefined {
  const option = options?.find((candidate) => (candidate.category ?? candidate.id) === category);
  if (option?.type !== "select") return undefined;

  const values = option.options.flatMap((entry) => ("options" in entry ? entry.options : entry));
  const choices = values.map((entry) => toChoice({ ...entry, id: entry.value }));
  return { configId: option.id, current: option.currentValue, choices };
}

function listedModels(state: unknown): Selector | undefined {
  const models = ListedModels.safeParse(state).data?.models;
  const choices = models?.availableModels.map((model) => toChoice({ ...model, id: model.modelId }));
  return models && choices && { current: models.currentModelId, choices };
}

function toChoice({ id, name, description }: { id: string; name: string; description?: string | null }): Choice {
  return { id, name, description: description ?? undefined };
}
