import { setTimeout } from "node:timers/promises";
import type { ChannelConfig } from "../../../protocol/channels.ts";
import type { InboxItem } from "../../../protocol/inbox.ts";
import { exactLine } from "../../../protocol/visible-text.ts";
import type { Log } from "../../base/log/log.ts";
import type { Conversations } from "../../conversations/conversations.ts";
import type { Store } from "../../store/store.ts";
import type { Inbox } from "../inbox.ts";
import { Chat, HELP } from "./chat.ts";
import { Outbox, passOverInbox } from "./outbox.ts";
import { asChannelError, type Received, type Transport } from "./transport.ts";
import { clearProblems, Troubles, waitAfter } from "./troubles.ts";

const RECONNECT_MS = 1000;

interface ChannelParts {
  name: string;
  config: ChannelConfig;
  transport: Transport;
  store: Store;
  inbox: Inbox;
  conversations: Conversations;
  log: Log;
  hideKeys(text: string): string;
}

/** One channel at work in the server. All that it has to do is in the store, so it may be closed at any moment. */
export class Channel {
  readonly #parts: ChannelParts;
  readonly #closed = new AbortController();
  readonly #troubles: Troubles;
  readonly #outbox: Outbox;
  readonly #chat: Chat;
  readonly #work = new Map<string, Promise<void>>();

  constructor(parts: ChannelParts) {
    const { name, config, transport, hideKeys } = parts;
    const medium = { fits: transport.fits, hideKeys };
    this.#parts = parts;
    this.#troubles = new Troubles(parts);
    this.#outbox = new Outbox({ ...parts, medium, troubles: this.#troubles, signal: this.#closed.signal });
    this.#chat = new Chat(parts, name, config);
  }

  carry(items: InboxItem[]): void {
    this.#outbox.addItems(items);
    this.tend();
  }

  /** Starts whatever is due and not under way. */
  tend(): void {
    this.#start("listen", () => this.#listen());
    this.#start("take", () => this.#takeAll());
    this.#start("send", () => this.#outbox.flush());
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.all(this.#work.values());
  }

  #start(phase: string, work: () => Promise<void>): void {
    if (this.#closed.signal.aborted || this.#work.has(phase)) return;

    const done = Promise.resolve()
      .then(work)
      .catch((error) => this.#parts.log.error({ err: error, phase }, "a channel broke"))
      .finally(() => this.#work.delete(phase));
    this.#work.set(phase, done);
  }

  async #listen(): Promise<void> {
    const { transport } = this.#parts;
    const { signal } = this.#closed;
    let failures = 0;

    const onConnected = (): void => {
      failures = 0;
      this.#troubles.clear("listening");
    };

    while (transport.listen && !signal.aborted) {
      let waitMs = RECONNECT_MS;
      try {
        await transport.listen({ signal, onConnected, receive: (message) => this.#receive(message) });
      } catch (thrown) {
        if (signal.aborted) return;
        const error = asChannelError(thrown);
        failures += 1;
        waitMs = Math.max(waitMs, waitAfter(error, failures));
        this.#troubles.reportIfLasting("listening", error, failures);
      }
      await setTimeout(waitMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Nothing of a stranger's is stored or answered. */
  #receive(received: Received): void {
    const { name, store } = this.#parts;
    const { key, from, at = Infinity, ...message } = received;
    const { person, pairing } = store.channels.get(name) ?? {};

    if (pairing && Date.now() < pairing.expiresAt && codeIn(message.text) === pairing.code) {
      store.transaction(() => this.#pair(received));
    } else if (from) {
      if (from.user !== person?.user || from.chat !== person.chat || at < person.since) return;
      store.incoming.add(name, key, message);
    } else {
      if (!message.button || !store.deliveries.withButton(name, message.button)) return;
      store.incoming.add(name, key, message);
    }
    this.tend();
  }

  #pair({ key, from, at = 0 }: Received): void {
    const { name, store, inbox } = this.#parts;
    if (!from) return;

    const person = { ...from, name: exactLine(from.name), since: at };
    if (!store.channels.get(name)?.person) passOverInbox(store, inbox, name);
    store.channels.change(name, { person, pairing: undefined, current: undefined, outage: undefined });
    store.incoming.add(name, key);
    this.#outbox.addReply(key, { title: `This chat is now paired with Belay.\n${HELP}` });
    clearProblems(store, name);
    store.feed.announce("channels");
  }

  async #takeAll(): Promise<void> {
    const { name, store } = this.#parts;

    for (let next = store.incoming.next(name); next && !this.#closed.signal.aborted; next = store.incoming.next(name)) {
      const { id } = next;
      const { reply, about, current } = await this.#chat.take(next);

      store.transaction(() => {
        store.incoming.markTaken(id);
        if (current !== undefined) store.channels.change(name, { current: current ?? undefined });
        this.#outbox.addReply(id, reply, about);
      });
      this.tend();
    }
  }
}

/** Telegram's link to a bot sends the code after `/start`, and Slack keeps the formatting of what is pasted. */
function codeIn(text = ""): string {
  return text.replace(/^\/start\s|[\s`*_]/g, "").toUpperCase();
}
