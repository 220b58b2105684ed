import { type ChannelConfig, isChat } from "../../../protocol/channels.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { InboxItem } from "../../../protocol/inbox.ts";
import { english, mapText, worded } from "../../../protocol/phrases/say.ts";
import type { Delivery, Notice } from "../../store/channels.ts";
import type { Store } from "../../store/store.ts";
import type { Inbox } from "../inbox.ts";
import { composeItem, composeReply, type Medium } from "./notices.ts";
import { asChannelError, type ChannelError, type Transport } from "./transport.ts";
import { nameInInbox, type Troubles, waitAfter } from "./troubles.ts";

const DELAY_SECONDS = 5;

interface OutboxParts {
  name: string;
  config: ChannelConfig;
  store: Store;
  inbox: Inbox;
  transport: Transport;
  medium: Medium;
  troubles: Troubles;
  signal: AbortSignal;
}

/** A turn that sleeps through an outage ends many runs, and is told of once. */
function keyOf(store: Store, { kind, id, conversationId }: InboxItem): string {
  const turn = kind === "sleeping" && conversationId && store.conversation(conversationId).state.turn;
  return turn ? `${kind} ${conversationId} ${turn}` : `${kind} ${id}`;
}

/** A token that may post but not read must not hold a notice up. */
function unlessOutage(error: unknown): undefined {
  if (asChannelError(error).trouble === "outage") throw error;
  return undefined;
}

/** Makes sure that a channel never sends what is in the inbox now. */
export function passOverInbox(store: Store, inbox: Inbox, channel: string): void {
  for (const item of inbox.list()) store.deliveries.passOver(channel, keyOf(store, item), item.conversationId);
}

/** What one channel has to send: each message is a row first, and is tried, in order, until it is settled. */
export class Outbox {
  readonly #parts: OutboxParts;

  constructor(parts: OutboxParts) {
    this.#parts = parts;
  }

  /** Adds those that it has not had yet. */
  addItems(items: InboxItem[]): void {
    const { name: channel, config, store, medium } = this.#parts;
    const { person, current } = store.channels.get(channel) ?? {};
    if (isChat(config.type) && !person) return;

    for (const item of items) {
      const { id: itemId, kind, conversationId } = item;
      const key = keyOf(store, item);
      // A person who writes from the chat waits there for the answer, even if a window shows it too.
      const isInChat = conversationId === current;
      const isOwnProblem = kind === "problem" && item.name === english(nameInInbox(channel));
      if (isOwnProblem || store.deliveries.has(channel, key)) continue;

      if (!isInChat && config.kinds?.includes(kind) === false) {
        store.deliveries.passOver(channel, key, conversationId);
        continue;
      }
      const hasFinished = kind === "finished" || kind === "draft";
      const said = hasFinished && conversationId ? this.#lastWords(conversationId, itemId as RunId) : undefined;
      store.deliveries.add({
        ...{ channel, key, conversationId, itemId, kind, ...composeItem(item, said, medium) },
        isOwed: isInChat && hasFinished,
        isDelayed: !isInChat || kind === "sleeping",
      });
    }
  }

  addReply(incomingId: string, reply: Notice, conversationId?: ConversationId | null): void {
    const { name: channel, store, medium } = this.#parts;
    const name = conversationId ? store.conversations.get(conversationId)?.name : undefined;
    const notice = composeReply({ ...reply, name }, medium);
    const key = `reply ${incomingId}`;
    store.deliveries.add({
      channel,
      key,
      conversationId,
      kind: "reply",
      notice,
      buttons: [],
      isOwed: true,
      isDelayed: false,
    });
  }

  /** Sends all that is due. Only one call may be under way. */
  async flush(): Promise<void> {
    const { name, config, store, signal } = this.#parts;

    while (!signal.aborted) {
      const now = Date.now();
      const delivery = store.deliveries.nextDue(name, now, (config.delaySeconds ?? DELAY_SECONDS) * 1000);
      if (!delivery) return;

      if (!delivery.isOwed && !this.#isInInbox(delivery)) {
        store.deliveries.settle(delivery.id, "skipped");
      } else {
        const { outage } = store.channels.get(name) ?? {};
        if (outage && outage.at <= now && now < outage.retryAt) return;
        await this.#send(delivery);
      }
      store.feed.announce("channels");
    }
  }

  async #send(delivery: Delivery): Promise<void> {
    const { name, store, transport, troubles, signal } = this.#parts;
    const { id, notice, mayRepeat } = delivery;
    const title = mayRepeat ? `${notice.title} (may be a repeat)` : notice.title;

    // Committed first, so that the next start can tell "never sent" from "may have arrived".
    store.deliveries.setMayRepeat(id, true);
    let remoteId: string | undefined;
    try {
      const arrived = mayRepeat ? await transport.findSent?.(id, signal).catch(unlessOutage) : undefined;
      remoteId = arrived
        ? arrived.remoteId
        : await transport.send({ ...delivery, notice: { ...notice, title } }, signal);
    } catch (error) {
      if (!signal.aborted) store.transaction(() => this.#noteFailure(delivery, asChannelError(error)));
      return;
    }

    store.transaction(() => {
      store.deliveries.settle(id, "sent", remoteId);
      store.channels.change(name, { outage: undefined });
      troubles.clear("sending");
    });
  }

  #noteFailure({ id, mayRepeat }: Delivery, error: ChannelError): void {
    const { name, store, troubles, medium } = this.#parts;
    if (error.trouble === "message") {
      store.deliveries.settle(id, "failed");
      troubles.report("refused", error);
      return;
    }

    const failures = (store.channels.get(name)?.outage?.failures ?? 0) + 1;
    const at = Date.now();
    const cause = mapText(error.text, (words) => medium.hideKeys(words));
    const outage = worded({ failures, at, retryAt: at + waitAfter(error, failures), cause });
    store.deliveries.setMayRepeat(id, mayRepeat || error.isUncertain);
    store.channels.change(name, { outage });
    troubles.reportIfLasting("sending", error, failures);
  }

  #isInInbox({ key, conversationId }: Delivery): boolean {
    const { store, inbox } = this.#parts;
    const items = conversationId ? inbox.itemsOf(store.conversation(conversationId)) : store.problems.list();
    return items.some((item) => keyOf(store, item) === key);
  }

  #lastWords(id: ConversationId, runId: RunId): string | undefined {
    const reply = this.#parts.store.messages.lastReply(id, runId);
    return reply?.type === "text" ? reply.content.content : undefined;
  }
}
