import type { Caller } from "../../protocol/caller.ts";
import type { Rights } from "../../protocol/conversations.ts";
import { type BelayError, usageError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Mode } from "../../protocol/permission.ts";
import type { AgentSource } from "../agents/driver.ts";
import type { Log } from "../base/log/log.ts";
import type { Broker, ResourceSource } from "../broker/broker.ts";
import type { Store } from "../store/store.ts";

/** The parts of a host that depend on a caller's variables and flags. */
export interface CallerParts {
  rights: Rights;
  broker: Broker;
  resourceSources: ResourceSource[];
  drivers: AgentSource[];
  defaultMode(): Mode;
  close(): Promise<void>;
}

interface Guest {
  window: string;
  parts: CallerParts;
  /** Whether its terminal began the latest run. Until then it has only made ready to. */
  hasBegun: boolean;
}

interface CallersOptions {
  store: Store;
  log: Log;
  own: CallerParts;
  open(caller: Caller): Promise<CallerParts>;
}

/**
 * Says whose variables and flags a conversation runs with: this process's, or those of a terminal that has handed its
 * turn to the server. The terminal's hold until it has gone and the turn is over, or somebody else begins a run.
 */
export class Callers {
  readonly #options: CallersOptions;
  readonly #guests = new Map<ConversationId, Guest>();
  readonly #windows = new Set<string>();
  readonly #closing = new Set<Promise<void>>();

  constructor(options: CallersOptions) {
    this.#options = options;
    options.store.feed.onEvent(({ conversationId }) => this.#dropIfOver(conversationId));
  }

  of(id?: ConversationId): CallerParts {
    return (id && this.#guests.get(id)?.parts) ?? this.#options.own;
  }

  /** Settles whose a run is that is about to open. `window` is that of the terminal which asked for it, if one did. */
  assign(id: ConversationId, window: string | undefined, endsSleep: boolean): CallerParts {
    const guest = this.#guests.get(id);
    if (window !== undefined) {
      if (guest?.window !== window) throw takenMeanwhile();
      guest.hasBegun = true;
    } else if (!(endsSleep && guest?.hasBegun)) {
      this.#drop(id);
    }
    return this.of(id);
  }

  /** Returns the function to call when the window has gone. */
  noteWindow(window: string): () => void {
    this.#windows.add(window);
    return () => {
      this.#windows.delete(window);
      for (const [id, guest] of this.#guests) if (guest.window === window) this.#dropIfOver(id);
    };
  }

  async set(id: ConversationId, window: string, caller: Caller): Promise<void> {
    this.#refuseIfRunning(id);
    if (this.#guests.get(id)?.window === window) return;

    const parts = await this.#options.open(caller);
    try {
      this.#refuseIfRunning(id);
      if (!this.#windows.has(window)) throw usageError("INVALID_INPUT", "No socket of that window is open.");
    } catch (error) {
      await parts.close();
      throw error;
    }
    this.#drop(id);
    this.#guests.set(id, { window, parts, hasBegun: false });
  }

  /** Call it when no run is going. */
  async close(): Promise<void> {
    for (const id of this.#guests.keys()) this.#drop(id);
    await Promise.all(this.#closing);
  }

  #refuseIfRunning(id: ConversationId): void {
    if (this.#options.store.conversations.get(id)?.status !== "running") return;
    throw usageError("BUSY", "The conversation is running.", `To follow it: belay attach ${id}`);
  }

  #dropIfOver(id: ConversationId): void {
    const guest = this.#guests.get(id);
    if (!guest || this.#windows.has(guest.window)) return;

    const { store } = this.#options;
    const { status, state } = store.conversations.get(id) ?? {};
    const awaitsJob = state?.lastOutcome === "finished" && status !== "running" && store.jobs.mayWake(id);
    const goesOn = status === "running" || state?.resumesAt !== undefined || awaitsJob;
    if (!(guest.hasBegun && goesOn)) this.#drop(id);
  }

  #drop(id: ConversationId): void {
    const { log } = this.#options;
    const parts = this.#guests.get(id)?.parts;
    if (!parts) return;

    this.#guests.delete(id);
    const closing = parts
      .close()
      .catch((error) => log.warn({ err: error, conversationId: id }, "could not close a terminal's parts"))
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

export function takenMeanwhile(): BelayError {
  return usageError("BUSY", "Somebody else has just begun to work in the conversation.", "Try again afterwards.");
}
