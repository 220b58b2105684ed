import type { Conversation, Snapshot } from "../../protocol/conversations.ts";
import type { Envelope, Event, EventBody } from "../../protocol/events.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { say } from "../../protocol/phrases/say.ts";
import { reduceConversation, startConversation } from "../../protocol/reducer/conversation.ts";
import { startMessage } from "../../protocol/reducer/message.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Log } from "../base/log/log.ts";
import { ChannelRows, DeliveryRows, IncomingRows } from "./channels.ts";
import { ConversationRows, OwnerRows } from "./conversations.ts";
import { type Database, Queries } from "./database.ts";
import { EntryRows } from "./entries.ts";
import { EventRows } from "./events.ts";
import { Feed } from "./feed.ts";
import { GrantRows } from "./grants.ts";
import { JobRows } from "./jobs.ts";
import { MessageRows } from "./messages.ts";
import { ProblemRows } from "./problems.ts";
import { ownerOf, relaysOf } from "./relay.ts";
import { ApprovalRows, Ledger, RequestRows, RunRows } from "./runs.ts";
import { FiringRows, ScheduleRows } from "./schedules.ts";
import { SearchIndex } from "./search.ts";
import { shrink } from "./space.ts";

const PAGE_SIZE = 100;

/** Who appends an event. One that names no runtime speaks for the conversation's present one. */
export type Origin = Pick<Envelope, "conversationId"> & Partial<Omit<Envelope, "seq">>;

export class Tables extends Queries {
  readonly channels: ChannelRows = new ChannelRows(this.database);
  readonly deliveries: DeliveryRows = new DeliveryRows(this.database);
  readonly incoming: IncomingRows = new IncomingRows(this.database);
  readonly events: EventRows = new EventRows(this.database);
  readonly conversations: ConversationRows = new ConversationRows(this.database);
  readonly messages: MessageRows = new MessageRows(this.database);
  readonly runs: RunRows = new RunRows(this.database);
  readonly approvals: ApprovalRows = new ApprovalRows(this.database);
  readonly ledger: Ledger = new Ledger(this.database);
  readonly requests: RequestRows = new RequestRows(this.database);
  readonly entries: EntryRows = new EntryRows(this.database);
  readonly grants: GrantRows = new GrantRows(this.database);
  readonly jobs: JobRows = new JobRows(this.database);
  readonly problems: ProblemRows = new ProblemRows(this.database);
  readonly schedules: ScheduleRows = new ScheduleRows(this.database);
  readonly firings: FiringRows = new FiringRows(this.database);
  readonly owners: OwnerRows = new OwnerRows(this.database);
}

/** The event log, and the rows that the protocol's reducer derives from it. */
export class Store extends Tables {
  readonly search: SearchIndex;
  readonly feed: Feed;
  /** Set during `inBulk`: where the branch ends, for each conversation whose branch has changed. */
  #bulk: Map<ConversationId, MessageId | null> | undefined;

  constructor(database: Database, log: Log) {
    super(database);
    this.search = new SearchIndex(database, this.messages, log);
    this.feed = new Feed(database, this, log);

    this.problems.onChange = () => this.feed.announce("inbox");

    // A process that has exited may have left some.
    this.feed.onEvent(({ type }) => type === "run.started" && this.search.wake());
  }

  /** All that `work` appends commits together, and listeners hear of it afterwards. */
  transaction<Result>(work: () => Result): Result {
    return this.database.transaction(work);
  }

  /**
   * A transaction for very many events. The messages' `active` flags are brought up to date once, at its end, and their
   * texts are indexed later. Listeners hear the events without the changed conversation, so one more must follow.
   */
  inBulk(work: () => void): void {
    this.transaction(() => {
      this.#bulk = new Map();
      try {
        work();
        for (const [id, lastMessageId] of this.#bulk) this.messages.activate(id, lastMessageId);
      } finally {
        this.#bulk = undefined;
      }
    });
  }

  /** Throws, and stores nothing, if a newer runtime has replaced the origin's: no call can start on a stale one. */
  append(given: Origin, body: EventBody): Event {
    return this.transaction(() => {
      const origin = given.subagent ? given : ownerOf(this, given, body);
      const before = body.type === "conversation.created" ? undefined : this.conversation(origin.conversationId);
      const { runtimeId = null, generation = 0 } = before?.state ?? {};
      if ((origin.generation ?? generation) < generation) {
        throw new BelayError({ layer: "agent", code: "STALE_RUNTIME", message: say("system.superseded") });
      }

      const event = this.events.insert({ at: Date.now(), runtimeId, generation, ...origin, ...body });
      const after = this.#derive(event, before);
      const changed = after === before || this.#bulk ? undefined : after;
      this.database.afterCommit(() => this.feed.committed(event, changed));
      for (const relayed of after ? relaysOf(this, event, after) : []) this.append(...relayed);
      return event;
    });
  }

  conversation(id: ConversationId): Conversation {
    const conversation = this.conversations.get(id);
    if (conversation) return conversation;
    throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: say("conversations.notFound", { id }) });
  }

  /** Whose rights, grants and budget a conversation works under: its parent's, or its own. */
  leadOf(conversation: Conversation): Conversation {
    const { parent } = conversation.extra;
    return parent ? this.conversation(parent.id) : conversation;
  }

  snapshot(id: ConversationId, { before = Number.MAX_SAFE_INTEGER, limit = PAGE_SIZE } = {}): Snapshot {
    return this.database.transaction(() => {
      const page = this.messages.page(id, before, limit + 1);
      const messages = page.slice(-limit);
      return {
        seq: this.events.lastSeq(),
        conversation: this.conversation(id),
        messages,
        runs: this.runs.spanning(id, messages[0]?.seq ?? 0, before),
        approvals: this.approvals.waiting(id),
        hasEarlier: page.length > limit,
      };
    }, "read");
  }

  /** Gives the room that deleted rows took back to the disk. */
  async shrink(): Promise<void> {
    await shrink(this.database);
    while (this.transaction(() => this.search.mergeSome())) await yieldToEventLoop();
    await shrink(this.database);
  }

  close(): void {
    this.feed.close();
    this.search.close();
    this.database.close();
  }

  #derive(event: Event, before: Conversation | undefined): Conversation | undefined {
    this.runs.apply(event);
    if (event.type === "conversation.deleted") {
      this.conversations.delete(event.conversationId);
      this.events.deleteBefore(event.conversationId, event.seq);
      return undefined;
    }

    const after =
      event.type === "conversation.created" ? startConversation(event) : before && reduceConversation(before, event);
    if (after && after !== before) this.conversations.save(after);
    // The other rows of such an event are the subagent's own.
    if (event.subagent) return after;

    if (before) this.#deriveMessage(event, before);
    this.approvals.apply(event);
    this.ledger.apply(event);
    this.jobs.apply(event);
    this.requests.apply(event, before?.extra.parent !== undefined);
    if (event.type === "run.ended" && !this.#bulk) this.search.indexRun(event.conversationId);
    return after;
  }

  #deriveMessage(event: Event, conversation: Conversation): void {
    if (event.type === "message.added") {
      const message = startMessage(event, conversation);
      this.messages.insert(message);
      this.#index(message);
      return;
    }

    if (event.type === "branch.changed") {
      if (this.#bulk) this.#bulk.set(conversation.id, event.branch.lastMessageId);
      else this.messages.activate(conversation.id, event.branch.lastMessageId);
    }

    const message = "messageId" in event ? this.messages.apply(event) : undefined;
    if (message) this.#index(message);
  }

  /** A streamed message is indexed once, when it has ended. */
  #index(message: Message): void {
    if (message.status === "work") return;

    if (this.#bulk) this.search.enqueue(message);
    else this.search.add(message, message.runId !== null && this.runs.get(message.runId)?.outcome === null);
  }
}
