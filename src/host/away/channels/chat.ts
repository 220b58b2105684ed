import type { ChannelConfig } from "../../../protocol/channels.ts";
import { BelayError, conflict, describeFailure, toFailure } from "../../../protocol/failure.ts";
import { ConversationId } from "../../../protocol/ids.ts";
import { MODE_LABELS } from "../../../protocol/permission.ts";
import type { Conversations } from "../../conversations/conversations.ts";
import type { Delivery, Incoming, Notice } from "../../store/channels.ts";
import type { Store } from "../../store/store.ts";
import { choiceIn, type Inbox } from "../inbox.ts";
import { ALLOW } from "./notices.ts";

/** Slack keeps a leading slash for its own commands. */
const COMMAND = /^[/!](new|stop|status|help|start)(?:\s+|$)(.*)/is;
const LISTED_ITEMS = 15;
const MAY_BE_DONE = "That came just as Belay stopped, and may have been done then. It was not done again.";

export const HELP = `A message starts work, steers it while it runs, or follows up on it.
Reply to a notice to answer it, or to go on in its conversation.
!new TASK starts another conversation.
!stop stops the present one.
!status shows what it is doing, and the inbox.`;

interface ChatParts {
  store: Store;
  inbox: Inbox;
  conversations: Conversations;
}

export interface Taken {
  reply: Notice;
  /** The conversation that the reply speaks of. */
  about?: ConversationId | null;
  /** The conversation that plain messages go to from now on. Null: a new one. */
  current?: ConversationId | null;
}

/** Does what the paired person asks. After a crash the same message comes here again, so each step is safe twice. */
export class Chat {
  readonly #parts: ChatParts;
  readonly #channel: string;
  readonly #config: ChannelConfig;
  /** The one message that an earlier process may have carried out, and not lived to note. */
  readonly #mayBeDone: string | undefined;

  constructor(parts: ChatParts, channel: string, config: ChannelConfig) {
    this.#parts = parts;
    this.#channel = channel;
    this.#config = config;
    this.#mayBeDone = parts.store.incoming.next(channel)?.id;
  }

  /** Rejects only if the store failed, and the message is to be tried again. */
  async take(message: Incoming & { id: string }): Promise<Taken> {
    try {
      return await this.#take(message);
    } catch (error) {
      const failure = toFailure(error);
      if (failure.layer === "store") throw error;
      const title = message.id === this.#mayBeDone ? MAY_BE_DONE : "That was not done.";
      return { reply: { title, text: describeFailure(failure) } };
    }
  }

  async #take({ id, button, replyTo, text: typed }: Incoming & { id: string }): Promise<Taken> {
    const { store } = this.#parts;
    if (button) {
      const card = store.deliveries.withButton(this.#channel, button);
      const answer = card?.buttons.find((one) => one.id === button)?.answer;
      if (!card || !answer) throw conflict("That button no longer works.");
      return this.#pass(card, answer);
    }

    const text = typed?.trim();
    if (!text) throw conflict("Belay takes only text that you have typed here, not files or forwarded messages.");

    const repliedTo = replyTo === undefined ? undefined : store.deliveries.sentAs(this.#channel, replyTo);
    if (replyTo !== undefined && !repliedTo) throw conflict("That replies to no notice that Belay knows of.");

    const meant = repliedTo?.conversationId ?? store.channels.get(this.#channel)?.current;
    const target = meant && store.conversations.get(meant)?.id;
    const [, command, rest] = COMMAND.exec(/^stop[.!]*$/i.test(text) ? "!stop" : text) ?? [];

    switch (command?.toLowerCase()) {
      case undefined:
        if (repliedTo && ["approval", "question", "unknown", "problem"].includes(repliedTo.kind))
          return this.#answer(repliedTo, text);
        return target ? this.#send(target, id, text) : this.#start(id, text);
      case "new":
        return rest
          ? this.#start(id, rest)
          : { reply: { title: "Your next message starts a conversation." }, current: null };
      case "stop":
        return this.#stop(target);
      case "status":
        return { reply: this.#status(target), about: target };
      default:
        return { reply: { title: HELP } };
    }
  }

  /** Typing can do no more than the card's buttons offer. */
  #answer(card: Delivery, text: string): Promise<Taken> {
    const { kind, itemId, buttons } = card;
    const choice = kind === "approval" ? choiceIn(text) : undefined;
    if (choice === "always") throw conflict('This card does not show what "always" would allow. Answer so in Belay.');

    const { dialog, effect } = this.#parts.inbox.find(itemId ?? "") ?? {};
    const needsButton = effect || dialog?.kind === "confirm" || dialog?.kind === "select";
    const isWithheld = choice === "once" ? !buttons.some(({ answer }) => answer === ALLOW) : needsButton && !buttons[0];
    if (isWithheld) throw conflict("This card could not be shown whole, so answer it in Belay.");
    return this.#pass(card, text);
  }

  async #pass({ itemId = "", conversationId: about }: Delivery, answer: string): Promise<Taken> {
    return { reply: { title: await this.#parts.inbox.answer(itemId, answer) }, about };
  }

  async #start(id: string, text: string): Promise<Taken> {
    const { workspace, mode, assistant } = this.#config;
    const wanted = {
      id: ConversationId.parse(id),
      workspace,
      mode,
      assistant,
      interactive: true,
      message: { id, text },
    };
    const { id: current, extra } = await this.#parts.conversations.create(wanted);

    const place = extra.ownWorkspace ? "a folder of its own" : extra.workspace;
    const reply = { title: "Started.", text: `In ${place}, in the mode ${MODE_LABELS[extra.sessionMode]}.` };
    return { reply, about: current, current };
  }

  async #send(current: ConversationId, id: string, text: string): Promise<Taken> {
    const { conversations } = this.#parts;
    const { status, state } = conversations.get(current);
    // With two cards about, a bare "yes" could reach the one that the person has not read.
    if (state.waiting > 0 && choiceIn(text)) throw conflict("To answer, use the card's buttons, or reply to the card.");

    const isRunning = status === "running";
    await conversations.send(current, { id, text, steer: isRunning || undefined }).catch((error) => {
      if (!(error instanceof BelayError) || error.failure.code !== "NOT_SUPPORTED") throw error;
      return conversations.send(current, { id, text });
    });

    const whileRunning =
      state.waiting > 0 ? "Queued. The agent first waits for your answer." : "Passed on to the agent.";
    return { reply: { title: isRunning || state.waiting > 0 ? whileRunning : "Sent." }, about: current, current };
  }

  async #stop(id: ConversationId | undefined): Promise<Taken> {
    const { conversations } = this.#parts;
    const conversation = id && conversations.get(id);
    if (!conversation || (conversation.status !== "running" && conversation.state.resumesAt === undefined)) {
      return { reply: { title: "Nothing is running here. To stop other work, reply to its notice with !stop." } };
    }

    await conversations.stop(conversation.id);
    return { reply: { title: "Stopped." }, about: conversation.id };
  }

  #status(id: ConversationId | undefined): Notice {
    const { conversations, inbox } = this.#parts;
    const state = id && conversations.get(id).state;
    const sleeps = state?.lastOutcome === "paused" && state.resumesAt !== undefined;
    const ending = sleeps ? "waiting for the model" : (state?.lastOutcome ?? "running");
    const doing = state && (state.waiting + state.unresolved > 0 ? "waiting for you" : ending);

    const items = inbox.list();
    const lines = items.slice(0, LISTED_ITEMS).map((item) => `${item.kind}: ${item.name}`);
    const title = doing ? `The present conversation: ${doing}.` : "There is no present conversation.";
    return { title, text: [`In the inbox: ${items.length}`, ...lines].join("\n") };
  }
}
