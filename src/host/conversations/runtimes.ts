import type { Conversation } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import { type ConversationId, newId, type RuntimeId } from "../../protocol/ids.ts";
import type { AgentDriver, AgentRuntime, AgentSource } from "../agents/driver.ts";
import { goneDriver, listDrivers, noSuchAgent } from "../agents/sources.ts";
import type { Store } from "../store/store.ts";

const IDLE_CLOSE_MS = 5 * 60_000;
/** Each holds its history in memory, and some a process. */
export const MAX_IDLE_RUNTIMES = 16;

interface OpenRuntime {
  runtimeId: RuntimeId;
  generation: number;
  driver: AgentDriver;
  agent: AgentRuntime;
  warned: Set<string>;
}

/** The conversations that agents have open in this process. One stays open for a while, so that the next turn is quick. */
export class Runtimes {
  readonly #sourcesFor: (id?: ConversationId) => AgentSource[];
  readonly #store: Store;
  readonly #open = new Map<ConversationId, OpenRuntime>();
  /** The timers that close those with no run, the longest idle first. */
  readonly #idle = new Map<ConversationId, NodeJS.Timeout>();
  /** One that has left the configuration may still have processes to end. */
  readonly #used = new Map<AgentDriver, AgentSource[]>();

  constructor(store: Store, sourcesFor: (id?: ConversationId) => AgentSource[]) {
    this.#store = store;
    this.#sourcesFor = sourcesFor;
  }

  /** For a conversation that exists, whose agent may have gone since. */
  driver(agent: string, id?: ConversationId): AgentDriver {
    // One source at a time, so that Belay's own agent never waits for a search of PATH.
    for (const source of this.#sourcesFor(id)) {
      const driver = listDrivers([source]).find(({ info }) => info.id === agent);
      if (driver) return driver;
    }
    return goneDriver(this.#store, agent);
  }

  /** For a new conversation. Throws unless the agent can be used. */
  usableDriver(agent: string, id: ConversationId): AgentDriver {
    const driver = this.driver(agent, id);
    const { problem } = driver.info;
    if (!problem) return driver;

    const listed = listDrivers(this.#sourcesFor(id));
    throw new BelayError(listed.some(({ info }) => info.id === agent) ? problem : noSuchAgent(agent, listed));
  }

  /** A runtime that died, whose agent has changed or gone, or that another process's has replaced, is closed first. */
  acquire({ id, type, state }: Conversation): OpenRuntime {
    const open = this.#open.get(id);
    this.#cancelIdleTimer(id);
    const driver = this.driver(type, id);
    if (open?.runtimeId === state.runtimeId && open.driver === driver && open.agent.usable) return open;

    this.close(id);
    const identity = { runtimeId: newId<RuntimeId>(), generation: state.generation + 1 };
    this.#store.append({ conversationId: id, ...identity }, { type: "runtime.opened" });

    this.#used.set(driver, this.#sourcesFor(id));
    const opened = { ...identity, driver, agent: driver.open(id), warned: new Set<string>() };
    this.#open.set(id, opened);
    return opened;
  }

  /** Makes every process open the conversation afresh for its next run. */
  retire({ id, state }: Conversation): void {
    this.close(id);
    const identity = { runtimeId: newId<RuntimeId>(), generation: state.generation + 1 };
    this.#store.append({ conversationId: id, ...identity }, { type: "runtime.opened" });
  }

  release(id: ConversationId): void {
    if (!this.#open.has(id)) return;
    this.#cancelIdleTimer(id);
    this.#idle.set(id, setTimeout(() => this.close(id), IDLE_CLOSE_MS).unref());

    const [oldest] = this.#idle.keys();
    if (oldest && this.#idle.size > MAX_IDLE_RUNTIMES) this.close(oldest);
  }

  close(id: ConversationId): void {
    const open = this.#open.get(id);
    this.#open.delete(id);
    this.#cancelIdleTimer(id);
    open?.agent.close();
  }

  /** Closes the agents that came from these sources, with their conversations. */
  async closeAll(sources: AgentSource[]): Promise<void> {
    const drivers = [...this.#used].flatMap(([driver, from]) => (from === sources ? driver : []));
    for (const [id, { driver }] of this.#open) if (drivers.includes(driver)) this.close(id);
    for (const driver of drivers) this.#used.delete(driver);
    await Promise.all(drivers.map((driver) => driver.close()));
  }

  #cancelIdleTimer(id: ConversationId): void {
    clearTimeout(this.#idle.get(id));
    this.#idle.delete(id);
  }
}
