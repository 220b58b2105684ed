import type { ClientContext, SessionConfigOption, SessionModeState, SessionUpdate } from "@agentclientprotocol/sdk";
import { type AgentOffers, type Choice, OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/acp.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { AcpAgent } from "./agents.ts";

/** Modes in which agents ask before they act, best first. The protocol does not say, so any other counts as one that does not. */
const ASKING_MODES = ["default", "build", "approve", "read-only", "ask", "plan", "architect"];
const MAX_OFFERS = 500;

interface Selector {
  current: string;
  choices: Choice[];
  /** Absent for modes that are not a configuration option. */
  configId?: string;
}

/** The modes, models and commands of one session. */
export class SessionOptions {
  commands: AgentOffers["commands"] = [];
  readonly #agent: AcpAgent;
  readonly #peer: ClientContext;
  readonly #asking: string[];
  #mode: Selector | undefined;
  #model: Selector | undefined;
  #firstModel: string | undefined;

  constructor(agent: AcpAgent, peer: ClientContext) {
    this.#agent = agent;
    this.#peer = peer;
    this.#asking = [...ASKING_MODES, ...agent.modes];
  }

  /** Whether the agent is in a mode in which it may not ask, although it has one in which it does. */
  get hasLeftAskingModes(): boolean {
    return this.#askingModes().length > 0 && !this.#asking.includes(this.#mode?.current ?? "");
  }

  learn(state: { modes?: SessionModeState | null; configOptions?: SessionConfigOption[] | null } | null): void {
    const { modes, configOptions } = state ?? {};
    if (modes) this.#mode = { current: modes.currentModeId, choices: modes.availableModes.map(toChoice) };
    this.#mode = findSelector(configOptions, "mode") ?? this.#mode;
    this.#model = findSelector(configOptions, "model") ?? this.#model;
    this.#firstModel ??= this.#model?.current;
  }

  /** Says whether the update was one of its own. */
  hear(update: SessionUpdate): boolean {
    if (update.sessionUpdate === "available_commands_update") {
      this.commands = update.availableCommands
        .slice(0, MAX_OFFERS)
        .map(({ name, description, input }) => ({ name, description, hint: input?.hint }));
    } else if (update.sessionUpdate === "current_mode_update") {
      if (this.#mode) this.#mode.current = update.currentModeId;
    } else if (update.sessionUpdate === "config_option_update") {
      this.learn(update);
    } else {
      return false;
    }
    return true;
  }

  /** Puts the session in the conversation's mode, or else in one that asks. */
  async applyMode(run: RunHandle, sessionId: string, wanted: string | undefined): Promise<void> {
    if (!this.#mode) return;

    const offered = this.#askingModes().map(({ id }) => id);
    const mode = [wanted, this.#mode.current, ...this.#asking].find((id) => id && offered.includes(id));
    if (mode) return await this.#select(sessionId, this.#mode, mode);

    run.warn({
      layer: "agent",
      code: "UNKNOWN_MODE",
      message: `Belay cannot tell whether ${this.#agent.name} asks before it acts in its mode "${this.#mode.current}".`,
      hint: `Name the modes in which it does under agents.${this.#agent.id}.modes in config.json.`,
    });
  }

  async applyModel(run: RunHandle, sessionId: string): Promise<void> {
    const { id: route, useModel } = run.conversation().extra.model;
    if (route !== OWN_ROUTE) return;

    const wanted = useModel === OWN_DEFAULT ? this.#firstModel : useModel;
    const offered = this.#model?.choices.map(({ id }) => id) ?? [];
    if (this.#model && wanted && offered.includes(wanted)) return await this.#select(sessionId, this.#model, wanted);
    if (useModel === OWN_DEFAULT) return;

    throw new BelayError({
      layer: "usage",
      code: "NO_SUCH_MODEL",
      message: `${this.#agent.name} has no model "${useModel}".`,
      hint: `Use one of: ${[OWN_DEFAULT, ...offered].map((id) => `${OWN_ROUTE}/${id}`).join(", ")}.`,
    });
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

  get mode(): string | undefined {
    return this.#mode?.current;
  }

  #askingModes(): Choice[] {
    return this.#mode?.choices.filter(({ id }) => this.#asking.includes(id)) ?? [];
  }

  async #select(sessionId: string, selector: Selector, value: string): Promise<void> {
    const { current, configId } = selector;
    if (current === value) return;

    if (configId) {
      this.learn(await this.#peer.request("session/set_config_option", { sessionId, configId, value }));
    } else {
      await this.#peer.request("session/set_mode", { sessionId, modeId: value });
      selector.current = value;
    }
  }
}

function findSelector(options: SessionConfigOption[] | null | undefined, category: string): Selector | undefined {
  const option = options?.find((candidate) => (candidate.category ?? candidate.id) === category);
  if (option?.type !== "select") return undefined;

  const values = option.options.flatMap((entry) => ("options" in entry ? entry.options : entry));
  const choices = values.map((entry) => toChoice({ ...entry, id: entry.value }));
  return { configId: option.id, current: option.currentValue, choices };
}

function toChoice({ id, name, description }: { id: string; name: string; description?: string | null }): Choice {
  return { id, name, description: description ?? undefined };
}
