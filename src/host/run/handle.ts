import type { PlanStep } from "../../protocol/acp.ts";
import type { Conversation, Rights, RunKind, RunOutcome } from "../../protocol/conversations.ts";
import type { EventBody, Live } from "../../protocol/events.ts";
import { describeFailure, type Failure, type NewFailure, toFailure } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../protocol/ids.ts";
import type { MessageBody } from "../../protocol/messages.ts";
import type { Lapse } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { english, say, type Unworded, worded } from "../../protocol/phrases/say.ts";
import { drawPlan } from "../../protocol/plan-steps.ts";
import type { View } from "../base/view.ts";
import type { Origin, Store } from "../store/store.ts";

/** Too short for a person to notice, and longer than most reads take. */
const HOLD_MS = 50;

export type RunOrigin = Origin & { runId: RunId; turn: number };

export interface Ending {
  outcome: RunOutcome;
  failure?: Failure;
  /** It is `finished` only because a steering message takes over. */
  steered?: boolean;
  /** What ends an open wait, where the outcome does not say. */
  lapse?: Lapse;
  /** Only this process's part is over. A wait stays open, and with an approval that lasts, so does the run. */
  leavesWait?: boolean;
}

export const HOST_DIED: Failure = worded({
  layer: "recovery",
  code: "INTERRUPTED",
  message: say("conversations.interrupted"),
  hint: say("conversations.nothingRepeated"),
});

/** One run, as its parts see it: where its events go, and the one switch that ends it early. */
export class RunHandle {
  readonly origin: RunOrigin;
  readonly kind: RunKind;
  rights: Rights = { attended: true };
  /** Of the draft that it works in. A call goes there whichever way it arrives. */
  view: View | undefined;
  /** Set once it has left a wait open. The calls that have not started then belong to whoever takes up or closes the run. */
  isAsleep = false;
  /** Those that the turn has taken since a person last set it going. They count against its limit. */
  earlierSteps = 0;
  readonly #store: Store;
  readonly #warned: Set<string>;
  readonly #noticed = new Set<string>();
  readonly #controller = new AbortController();
  readonly #work = new Set<Promise<unknown>>();
  readonly #held: (() => void)[] = [];
  #holdTimer: NodeJS.Timeout | undefined;

  /** `warned` outlives the run, so that a lasting fault is not told again with every message. */
  constructor(store: Store, origin: RunOrigin, kind: RunKind, warned = new Set<string>()) {
    this.#warned = warned;
    this.kind = kind;
    this.#store = store;
    this.origin = origin;
  }

  get conversationId(): ConversationId {
    return this.origin.conversationId;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Why the run was cut short, if it was. */
  get ending(): Ending | undefined {
    return this.signal.reason;
  }

  /** As it stands now: the mode can change during a run, also from another process. */
  conversation(): Conversation {
    return this.#store.conversation(this.conversationId);
  }

  emit(body: EventBody): void {
    // Deltas share a commit with those of other runs, whose failure must not take the held events with it.
    if (body.type === "message.delta") this.#store.append(this.origin, body);
    else this.commit(() => this.#store.append(this.origin, body));
  }

  /** A transaction that first stores what is held. If it fails, that is held again. */
  commit<Result>(work: () => Result): Result {
    const held = this.#held.splice(0);
    clearTimeout(this.#holdTimer);
    this.#holdTimer = undefined;

    try {
      return this.#store.transaction(() => {
        for (const write of held) write();
        return work();
      });
    } catch (error) {
      if (!this.ending) this.#held.unshift(...held);
      throw error;
    }
  }

  /**
   * For an event that a crash may lose. It keeps its time and shares the commit of the run's next event, or is stored
   * by itself after a moment.
   */
  emitSoon(body: EventBody): void {
    const origin = { ...this.origin, at: Date.now() };
    this.writeSoon(() => this.#store.append(origin, body));
  }

  /** The same for any other write. */
  writeSoon(write: () => void): void {
    this.#held.push(write);
    if (this.ending) this.flush();
    else this.#holdTimer ??= setTimeout(() => this.orEnd(() => this.flush()), HOLD_MS);
  }

  /** Stores what is held. */
  flush(): void {
    if (this.#held.length > 0) this.commit(() => {});
  }

  show(live: Live): void {
    this.#store.feed.publish(live);
  }

  notice(level: "info" | "warning", content: Text): void {
    this.emit(noticeEvent({ level, content }));
  }

  /** Tells of a fault that the run survives. */
  warn(given: NewFailure): void {
    const failure = worded(given);
    const content = describeFailure(failure);
    if (!this.#warned.has(content)) this.emit(noticeEvent({ level: "warning", content, failure }));
    this.#warned.add(content);
  }

  noticeOnce(level: "info" | "warning", content: Text): void {
    if (!this.#noticed.has(english(content))) this.notice(level, content);
    this.#noticed.add(english(content));
  }

  /** For a write from a timer or from inside a stream, where nobody could catch its failure: that ends the run. */
  orEnd(write: () => void): void {
    try {
      write();
    } catch (error) {
      this.end({ outcome: "interrupted", failure: toFailure(error, "store") });
    }
  }

  /** The first ending wins. */
  end(ending: Ending): void {
    try {
      this.flush();
    } catch (error) {
      this.#held.length = 0;
      this.#controller.abort({ outcome: "interrupted", failure: toFailure(error, "store") } satisfies Ending);
    }
    this.#controller.abort(ending);
  }

  /** Marks a request or a call that must be over before the run is, whatever becomes of the agent. */
  track<Result>(work: Promise<Result>): Promise<Result> {
    const forget = (): boolean => this.#work.delete(work);
    this.#work.add(work);
    work.then(forget, forget);
    return work;
  }

  async quiet(): Promise<void> {
    while (this.#work.size > 0) await Promise.allSettled(this.#work);
  }
}

export function noticeEvent(
  notice: Unworded<Extract<MessageBody, { type: "notice" }>["content"], "content">,
): EventBody {
  const messageId = newId<MessageId>();
  const body = { type: "notice", content: worded(notice) } as const;
  return { type: "message.added", messageId, msgId: messageId, position: "center", status: "finish", body };
}

export function planEvent(plan: PlanStep[]): EventBody {
  return noticeEvent({ level: "info", content: drawPlan(plan), plan });
}
