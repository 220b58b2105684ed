import type { Conversation } from "../../protocol/conversations.ts";
import type { Event, Live } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { LIVE_OUTPUT_CHARS } from "../../protocol/reducer/snapshot.ts";
import type { Subject } from "../../protocol/socket.ts";
import type { Log } from "../base/log/log.ts";
import { inView } from "../base/view.ts";
import type { Database } from "./database.ts";
import type { Tables } from "./store.ts";

const POLL_MS = 100;

/** `changed` is the conversation, if the event changed it. */
type EventListener = (event: Event, changed?: Conversation) => void;

/** Tells listeners of every event once and in order, whichever process stored it. */
export class Feed {
  readonly #database: Database;
  readonly #tables: Tables;
  readonly #log: Log;
  readonly #eventListeners = new Set<EventListener>();
  readonly #ownListeners = new Set<(event: Event) => void>();
  readonly #liveListeners = new Set<(live: Live) => void>();
  readonly #subjectListeners = new Set<(subject: Subject) => void>();
  readonly #outputs = new Map<string, Extract<Live, { kind: "output" }>>();
  readonly #poll: NodeJS.Timeout;
  /** A listener may append in turn; its event waits here until all have heard the one before. */
  readonly #outbox: { event: Event; changed?: Conversation }[] = [];
  #delivering = false;
  #heardSeq: number;
  #invalidations: number | undefined;

  constructor(database: Database, tables: Tables, log: Log) {
    this.#database = database;
    this.#tables = tables;
    this.#log = log;
    this.#heardSeq = tables.events.lastSeq();
    this.#poll = setInterval(() => this.#safely(() => this.#followOthers()), POLL_MS).unref();
  }

  onEvent(listener: EventListener): () => void {
    this.#eventListeners.add(listener);
    return () => this.#eventListeners.delete(listener);
  }

  /** Hears only what this process has stored, for work that must be done once for each event of a home. */
  onOwnEvent(listener: (event: Event) => void): () => void {
    this.#ownListeners.add(listener);
    return () => this.#ownListeners.delete(listener);
  }

  onLive(listener: (live: Live) => void): () => void {
    this.#liveListeners.add(listener);
    return () => this.#liveListeners.delete(listener);
  }

  /** Hears that this process has changed something that belongs to no conversation. */
  onAnnounce(listener: (subject: Subject) => void): () => void {
    this.#subjectListeners.add(listener);
    return () => this.#subjectListeners.delete(listener);
  }

  announce(subject: Subject): void {
    for (const listener of this.#subjectListeners) this.#safely(() => listener(subject));
  }

  eventsAfter(id: ConversationId, seq: number, limit: number): Event[] {
    return this.#tables.events.after(id, seq, limit);
  }

  /** What the calls that are running have printed lately, which is not stored until they end. */
  outputsOf(id: ConversationId): Live[] {
    return [...this.#outputs.values()].filter(({ conversationId }) => conversationId === id);
  }

  publish(live: Live): void {
    if (live.kind === "output") {
      const key = `${live.messageId}/${live.index}`;
      const text = ((this.#outputs.get(key)?.text ?? "") + live.text).slice(-LIVE_OUTPUT_CHARS);
      this.#outputs.set(key, { ...live, text, restates: true });
    }

    for (const listener of this.#liveListeners) this.#safely(() => listener(live));
  }

  committed(event: Event, changed?: Conversation): void {
    for (const listener of this.#ownListeners) this.#safely(() => listener(event));
    if (event.type === "call.settled") this.#outputs.delete(`${event.messageId}/${event.index}`);
    if (event.seq <= this.#heardSeq) return;
    if (event.seq > this.#heardSeq + 1) this.#safely(() => this.#catchUp(event.seq));

    this.#heardSeq = event.seq;
    this.#outbox.push({ event, changed });
    this.#deliver();
  }

  close(): void {
    clearInterval(this.#poll);
  }

  #followOthers(): void {
    const invalidations = this.#database.invalidations();
    if (invalidations === this.#invalidations) return;

    this.#catchUp(Number.MAX_SAFE_INTEGER);
    this.#invalidations = invalidations;
    this.#deliver();
  }

  /** Each conversation that the missed events touch is reported as it stands now, with the last of them. */
  #catchUp(beforeSeq: number): void {
    const missed = this.#tables.events.where("seq > ? AND seq < ? ORDER BY seq", this.#heardSeq, beforeSeq);
    const lastOf = new Map(missed.map((event) => [event.conversationId, event]));

    for (const event of missed) {
      const isLast = lastOf.get(event.conversationId) === event;
      this.#outbox.push({ event, changed: isLast ? this.#tables.conversations.get(event.conversationId) : undefined });
      this.#heardSeq = event.seq;
    }
  }

  #deliver(): void {
    if (this.#delivering) return;

    this.#delivering = true;
    for (const { event, changed } of this.#outbox) {
      for (const listener of this.#eventListeners) this.#safely(() => listener(event, changed));
    }
    this.#outbox.length = 0;
    this.#delivering = false;
  }

  /** What is stored is stored: a listener's failure must not look like a failed write. */
  #safely(work: () => void): void {
    try {
      inView(undefined, work);
    } catch (error) {
      this.#log.error({ err: error }, "could not pass on an event");
    }
  }
}
