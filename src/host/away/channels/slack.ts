import { z } from "zod";
import { parseJson } from "../../../protocol/json.ts";
import {
  ask,
  bearer,
  ChannelError,
  joinLines,
  type Listener,
  type Received,
  refusalOf,
  type Transport,
  type TransportParts,
} from "./transport.ts";

const API = "https://slack.com/api";
const TEXT_CHARS = 2800;
const CATCH_UP_SECONDS = 24 * 60 * 60;

const PASSING = /^(?:ratelimited|rate_limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;
const OF_THE_MESSAGE = /^(?:invalid_blocks|msg_\w*too_long|no_text)/;

const Reply = z
  .object({
    ok: z.boolean(),
    error: z.string().optional(),
    ts: z.string().optional(),
    url: z.string().optional(),
    messages: z.array(z.unknown()).optional(),
  })
  .catch({ ok: false });

/** A person's own message. Edits, and what bots and apps post, have other shapes. */
const Message = z.object({
  user: z.string(),
  text: z.string(),
  ts: z.string(),
  thread_ts: z.string().optional(),
  subtype: z.enum(["file_share", "thread_broadcast"]).optional(),
  bot_id: z.never().optional(),
});
const Event = z.object({ event: Message.extend({ channel: z.string(), channel_type: z.literal("im") }) });

const Posted = z.object({ ts: z.string(), blocks: z.array(z.object({ block_id: z.string().optional() })) });

const Press = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.string(), action_ts: z.string() })]),
});

const Envelope = z.object({ type: z.string(), envelope_id: z.string(), payload: z.unknown() }).partial().catch({});

/** By Socket Mode, which needs no open port. */
export function openSlack({ config, tokens, network, person }: TransportParts): Transport {
  const root = (config.url ?? API).replace(/\/$/, "");

  async function call(
    method: string,
    body: object | undefined,
    signal: AbortSignal,
    token = tokens.token,
  ): Promise<z.infer<typeof Reply>> {
    const answer = await ask(network, `${root}/${method}`, {
      json: JSON.stringify(body),
      headers: bearer(token),
      signal,
    });
    const reply = Reply.parse(answer.body);
    if (reply.ok) return reply;

    const { error = "" } = reply;
    if (!PASSING.test(error)) throw refusalOf(answer, error, OF_THE_MESSAGE.test(error) ? "message" : undefined);

    const { message, waitMs } = refusalOf(answer, error, "outage");
    throw new ChannelError("outage", message, { waitMs, isUncertain: error.endsWith("_error") });
  }

  /** Slack soon gives up on an event that nobody took, but the chat still has the message. */
  async function catchUp({ signal, receive }: Listener): Promise<void> {
    const paired = person();
    if (!paired) return;

    const oldest = Math.max(paired.since, Date.now() / 1000 - CATCH_UP_SECONDS).toFixed(6);
    const query = new URLSearchParams({ channel: paired.chat, oldest, limit: "999" });
    const { messages = [] } = await call(`conversations.history?${query}`, undefined, signal).catch((error) => {
      // As with the token of another app, which must still be able to hear a new pairing.
      if (error.message.includes("channel_not_found")) return { messages: [] };
      throw error;
    });
    for (const listed of messages.toReversed()) {
      const message = Message.safeParse(listed).data;
      if (message) receive(readMessage(paired.chat, message));
    }
  }

  return {
    fits: (text) => text.length <= TEXT_CHARS,
    takesAnswers: async () => true,

    async findSent(id, signal) {
      const query = new URLSearchParams({ channel: person()?.chat ?? "", limit: "200" });
      const { messages = [] } = await call(`conversations.history?${query}`, undefined, signal);
      const posts = messages.flatMap((listed) => Posted.safeParse(listed).data ?? []);
      const sent = posts.find(({ blocks }) => blocks.some(({ block_id }) => block_id === id));
      return sent && { remoteId: sent.ts };
    },

    async send({ id, notice: { title, name, text }, buttons }, signal) {
      // Rich text is not parsed, so nothing in it can become a link or a mention.
      const part = (type: string, text: string): object[] =>
        text ? [{ type, elements: [{ type: "text", text }] }] : [];
      const parts = [...part("rich_text_section", title), ...part("rich_text_preformatted", joinLines(name, text))];
      const elements = buttons.map(({ id, label }) => {
        return { type: "button", action_id: id, text: { type: "plain_text", text: label, emoji: false } };
      });

      const message = {
        channel: person()?.chat,
        text: escapeMarkup(joinLines(title, name)),
        blocks: [
          { type: "rich_text", block_id: id, elements: parts },
          ...(buttons.length > 0 ? [{ type: "actions", elements }] : []),
        ],
        ...{ mrkdwn: false, unfurl_links: false, unfurl_media: false },
      };
      return (await call("chat.postMessage", message, signal)).ts;
    },

    async listen(listener) {
      const { signal, onConnected, receive } = listener;
      const { url = "" } = await call("apps.connections.open", {}, signal, tokens.appToken);
      using socket = await network.socket(url, signal);

      for await (const frame of socket.frames) {
        const { type, envelope_id, payload } = Envelope.parse(parseJson(frame));
        if (type === "disconnect") return;
        if (type === "hello") await catchUp(listener).then(onConnected);

        const received = readPayload(payload);
        if (received) receive(received);
        if (envelope_id) socket.send(JSON.stringify({ envelope_id }));
      }
    },
  };
}

function readPayload(payload: unknown): Received | undefined {
  const event = Event.safeParse(payload).data?.event;
  if (event) return readMessage(event.channel, event);

  const press = Press.safeParse(payload).data;
  if (!press) return undefined;

  const [{ action_id, action_ts }] = press.actions;
  const from = { user: press.user.id, chat: press.channel.id, name: press.user.id };
  return { key: `press ${action_id} ${action_ts}`, from, button: action_id };
}

function readMessage(chat: string, { user, text, ts, thread_ts, subtype }: z.infer<typeof Message>): Received {
  return {
    key: `${chat} ${ts}`,
    from: { user, chat, name: user },
    at: Number(ts),
    text: subtype === "file_share" ? undefined : asTyped(text),
    replyTo: thread_ts === ts ? undefined : thread_ts,
  };
}

function escapeMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Slack puts each address in brackets, and also what it takes for one, such as `setup.py`. */
function asTyped(text: string): string {
  const unlinked = text.replace(/<((?:https?|mailto):[^|>]*)(?:\|([^>]*))?>/g, (_, url: string, label = url) =>
    url.endsWith(label) ? label : `${label} (${url})`,
  );
  return unlinked.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}
