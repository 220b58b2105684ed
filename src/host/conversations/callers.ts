import { Caller } from "../../protocol/caller.ts";
import type { Rights } from "../../protocol/conversations.ts";
import { type BelayError, usageError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Mode } from "../../protocol/permission.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { AgentSource } from "../agents/driver.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Log } from "../base/log/log.ts";
import type { TurnSecrets } from "../base/turn-secrets.ts";
import type { Broker, ResourceSource } from "../broker/broker.ts";
import { noticeEvent } from "../run/handle.ts";
import type { Store } from "../store/store.ts";
import { wakingsLeft } from "./resuming.ts";

const LOST = say("conversations.variablesLost");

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
  /** Absent for one from before a restart. */
  window?: string;
  caller: Caller;
  parts: CallerParts;
  /** Whether its terminal began the latest run. Until then it has only made ready to. */
  hasBegun: boolean;
  /** The ids of the messages that its terminal has queued behind its own turn. */
  queued?: Set<string>;
}

interface CallersOptions {
  store: Store;
  settings: Settings;
  log: Log;
  secrets: TurnSecrets;
  own: CallerParts;
  /** Set if this process is a terminal's, whose turn a server may have to finish. */
  terminal?: Caller;
  open(caller: Caller): Promise<CallerParts>;
}

/**
 * Says whose variables and flags a conversation runs with: this process's, or those of a terminal that has handed its
 * turn to the server. The terminal's hold until it has gone and the turn is over, or somebody else begins a run.
 * Until then they are also on disk, for the next server.
 */
export class Callers {
  readonly #options: CallersOptions;
  readonly #guests = new Map<ConversationId, Guest>();
  readonly #lent = new Map<ConversationId, { parts: CallerParts; returned: Promise<void> }>();
  readonly #windows = new Set<string>();
  readonly #closing = new Set<Promise<void>>();

  constructor(options: CallersOptions) {
    this.#options = options;
    options.store.feed.onEvent(({ conversationId }) => this.#dropIfOver(conversationId));
  }

  of(id?: ConversationId): CallerParts {
    return (id && (this.#lent.get(id)?.parts ?? this.#guests.get(id)?.parts)) ?? this.#options.own;
  }

  /** A subagent works with its parent's parts, which stay open until the result is disposed of. */
  lend(parentId: ConversationId, subagentId: ConversationId): Disposable {
    const { promise: returned, resolve } = Promise.withResolvers<void>();
    this.#lent.set(subagentId, { parts: this.of(parentId), returned });
    return { [Symbol.dispose]: () => resolve(void this.#lent.delete(subagentId)) };
  }

  /** Settles whose a run is that is about to open. `window` is that of the terminal which asked for it, if one did. */
  assign(id: ConversationId, window: string | undefined, endsSleep: boolean): CallerParts {
    if (this.#lent.has(id)) return this.of(id);

    const guest = this.#guests.get(id);
    if (window !== undefined) {
      if (guest?.window !== window) throw takenMeanwhile();
      guest.hasBegun = true;
    } else if (!(endsSleep && guest?.hasBegun)) {
      this.#drop(id);
    }

    const { secrets, terminal } = this.#options;
    const caller = this.#guests.get(id)?.caller ?? terminal;
    if (caller) secrets.write(id, "caller", caller);
    else secrets.remove(id, "caller");
    return this.of(id);
  }

  /** A terminal may queue only behind a turn of its own, so that a script never waits behind a stranger's. */
  noteQueued(id: ConversationId, window: string, messageId: string): void {
    const guest = this.#guests.get(id);
    if (guest?.window !== window || !guest.hasBegun) throw takenMeanwhile();
    guest.queued = (guest.queued ?? new Set()).add(messageId);
  }

  /** The window of the terminal that queued the message, while its parts are still the conversation's. */
  whoQueued(id: ConversationId, messageId: string): string | undefined {
    const guest = this.#guests.get(id);
    return guest?.queued?.has(messageId) ? guest.window : undefined;
  }

  /** Call it before a turn goes on by itself. It brings back a terminal's parts that a restart has taken. */
  async recall(id: ConversationId): Promise<void> {
    const { store, secrets, terminal, open, log } = this.#options;
    const kept = terminal || this.#guests.has(id) ? undefined : secrets.read(id, "caller");
    if (kept === undefined || !this.#goesOn(id)) return;

    try {
      const caller = Caller.parse(kept);
      const parts = await open(caller);
      if (this.#guests.has(id)) await parts.close();
      else this.#guests.set(id, { caller, parts, hasBegun: true });
    } catch (error) {
      log.warn({ err: error, conversationId: id }, "could not bring back a terminal's variables");
      const origin = { conversationId: id, runId: store.runs.last(id)?.id };
      store.append(origin, noticeEvent({ level: "warning", content: LOST }));
    }
  }

  /** Deletes what was kept on disk for the turns that are over, whichever process ran them. */
  sweep(): void {
    const { store, secrets } = this.#options;
    for (const id of secrets.holders()) {
      if (!this.#goesOn(id)) store.transaction(() => this.#goesOn(id) || secrets.remove(id));
    }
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
    if (this.#guests.get(id)?.window === window) return;
    this.#refuseIfRunning(id);

    const parts = await this.#options.open(caller);
    try {
      this.#refuseIfRunning(id);
      if (!this.#windows.has(window)) throw usageError("INVALID_INPUT", say("conversations.noSocket"));
    } catch (error) {
      await parts.close();
      throw error;
    }
    this.#drop(id);
    this.#guests.set(id, { window, caller, parts, hasBegun: false });
  }

  /** Call it when no run is going. */
  async close(): Promise<void> {
    for (const id of this.#guests.keys()) this.#drop(id);
    await Promise.all(this.#closing);
    this.sweep();
  }

  #refuseIfRunning(id: ConversationId): void {
    if (this.#options.store.conversations.get(id)?.status !== "running") return;
    throw usageError("BUSY", say("conversations.running"), say("away.follow", { id }));
  }

  #dropIfOver(id: ConversationId): void {
    const guest = this.#guests.get(id);
    if (!guest || (guest.window !== undefined && this.#windows.has(guest.window))) return;
    if (!(guest.hasBegun && this.#goesOn(id))) this.#drop(id);
  }

  #goesOn(id: ConversationId): boolean {
    const { store, settings } = this.#options;
    const { status, state } = store.conversations.get(id) ?? {};
    if (status === "running" || state?.resumesAt !== undefined) return true;
    return store.jobs.awaited(id).some((job) => wakingsLeft(store, settings, id, job) > 0);
  }

  #drop(id: ConversationId): void {
    const { log } = this.#options;
    const parts = this.#guests.get(id)?.parts;
    if (!parts) return;

    this.#guests.delete(id);
    const loans = [...this.#lent.values()].flatMap((loan) => (loan.parts === parts ? loan.returned : []));
    const closing = (loans.length > 0 ? Promise.all(loans).then(() => parts.close()) : parts.close())
      .catch((error) => log.warn({ err: error, conversationId: id }, "could not close a terminal's parts"))
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

function takenMeanwhile(): BelayError {
  return usageError("BUSY", say("conversations.takenMeanwhile"), say("conversations.tryAfterwards"));
}
