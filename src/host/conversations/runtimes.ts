import type { Conversation } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import { type ConversationId, newId, type RuntimeId } from "../../protocol/ids.ts";
import type { AgentDriver, AgentRuntime } from "../agents/driver.ts";
import type { Store } from "../store/store.ts";

const IDLE_CLOSE_MS = 5 * 60_000;

export interface OpenRuntime {
  runtimeId: RuntimeId;
  generation: number;
  agent: AgentRuntime;
  warned: Set<string>;
  idleTimer?: NodeJS.Timeout;
}

/** The conversations that agents have open in this process. One stays open for a while, so that the next turn is quick. */
export class Runtimes {
  readonly drivers: AgentDriver[];
  readonly #store: Store;
  readonly #open = new Map<ConversationId, OpenRuntime>();

  constructor(store: Store, drivers: AgentDriver[]) {
    this.#store = store;
    this.drivers = drivers;
  }

  driver(agent: string): AgentDriver {
    const driver = this.drivers.find(({ info }) => info.id === agent);
    if (driver) return driver;

    const hint = `Use one of: ${this.drivers.map(({ info }) => info.id).join(", ")}.`;
    throw new BelayError({ layer: "usage", code: "NO_SUCH_AGENT", message: `There is no agent "${agent}".`, hint });
  }

  /** A runtime that died, or that another process's has replaced since, is closed before the next one opens. */
  acquire({ id, type, state }: Conversation): OpenRuntime {
    const open = this.#open.get(id);
    clearTimeout(open?.idleTimer);
    if (open?.runtimeId === state.runtimeId && open.agent.usable) return open;

    this.close(id);
    const identity = { runtimeId: newId<RuntimeId>(), generation: state.generation + 1 };
    this.#store.append({ conversationId: id, ...identity }, { type: "runtime.opened" });

    const opened = { ...identity, agent: this.driver(type).open(id), warned: new Set<string>() };
    this.#open.set(id, opened);
    return opened;
  }

  release(id: ConversationId): void {
    const open = this.#open.get(id);
    if (!open) return;
    clearTimeout(open.idleTimer);
    open.idleTimer = setTimeout(() => this.close(id), IDLE_CLOSE_MS).unref();
  }

  close(id: ConversationId): void {
    const open = this.#open.get(id);
    this.#open.delete(id);
    clearTimeout(open?.idleTimer);
    open?.agent.close();
  }

  async closeAll(): Promise<void> {
    for (const id of this.#open.keys()) this.close(id);
    await Promise.all(this.drivers.map((driver) => driver.close()));
  }
}
