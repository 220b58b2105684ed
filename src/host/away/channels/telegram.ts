import { z } from "zod";
import type { Person } from "../../store/channels.ts";
import {
  ask,
  ChannelError,
  joinLines,
  type Received,
  refusalOf,
  type Transport,
  type TransportParts,
} from "./transport.ts";

const API = "https://api.telegram.org";
/** Of 4,096, the rest is for the title and the conversation's name. */
const TEXT_CHARS = 3700;
const POLL_SECONDS = 50;

const Reply = z
  .object({
    ok: z.boolean(),
    result: z.unknown().optional(),
    description: z.string().optional(),
    parameters: z.object({ retry_after: z.number().optional() }).optional(),
  })
  .catch({ ok: false });

const User = z.object({ id: z.number(), first_name: z.string(), username: z.string().optional() });
const Sent = z.object({ message_id: z.number() });
const InPrivate = Sent.extend({ chat: z.object({ id: z.number(), type: z.literal("private") }) });

const Message = InPrivate.extend({
  from: User,
  date: z.number(),
  text: z.string().optional(),
  forward_origin: z.unknown().optional(),
  reply_to_message: Sent.optional(),
});
const Press = z.object({ id: z.string(), from: User, message: InPrivate, data: z.string() });

/** What has another shape, such as a message in a group, is left out. */
const Updates = z.array(
  z.object({
    update_id: z.number(),
    message: Message.optional().catch(undefined),
    callback_query: Press.optional().catch(undefined),
  }),
);

export function openTelegram({ config, tokens, network, person }: TransportParts): Transport {
  const root = `${(config.url ?? API).replace(/\/$/, "")}/bot${tokens.token}`;

  async function call(method: string, body: object, signal: AbortSignal, limitMs?: number): Promise<unknown> {
    const answer = await ask(network, `${root}/${method}`, { json: JSON.stringify(body), signal, limitMs });
    const { ok, result, description, parameters } = Reply.parse(answer.body);
    if (ok) return result;

    const refusal = refusalOf(answer, description, /chat not found/i.test(description ?? "") ? "setup" : undefined);
    const seconds = parameters?.retry_after;
    throw seconds ? new ChannelError("outage", refusal.message, { waitMs: seconds * 1000 }) : refusal;
  }

  return {
    fits: (text) => text.length <= TEXT_CHARS,
    takesAnswers: async () => true,

    async send({ notice: { title, name, text }, buttons }, signal) {
      const foreign = joinLines(name, text).trimEnd();
      const keys = buttons.map(({ id, label }) => ({ text: label, callback_data: id }));
      const message = {
        chat_id: person()?.chat,
        text: joinLines(title, foreign),
        // Even with no markup, Telegram makes links of addresses, names and commands, except in a block of code.
        entities: foreign ? [{ type: "pre", offset: title.length + 1, length: foreign.length }] : [],
        link_preview_options: { is_disabled: true },
        reply_markup: { inline_keyboard: keys.length > 2 ? keys.map((key) => [key]) : [keys] },
      };
      const sent = await call(
        "sendMessage",
        keys.length > 0 ? message : { ...message, reply_markup: undefined },
        signal,
      );
      return Sent.safeParse(sent).data?.message_id.toString();
    },

    async listen({ signal, onConnected, receive }) {
      // An offset acknowledges all before it. It is used once, since ids start anew, and maybe lower, after a quiet week.
      let offset: number | undefined;

      for (let timeout = 0; ; timeout = POLL_SECONDS) {
        const began = performance.now();
        const asked = { offset, timeout, allowed_updates: ["message", "callback_query"] };
        const updates = Updates.parse(await call("getUpdates", asked, signal, (timeout + 20) * 1000));
        onConnected();

        for (const { message, callback_query: press } of updates) {
          if (message) receive(readMessage(message));
          if (!press) continue;

          const from = personOf(press.from, press.message);
          receive({ key: `press ${press.id}`, from, button: press.data });
          // It only ends the button's spinner.
          const isPaired = from.user === person()?.user;
          if (isPaired) call("answerCallbackQuery", { callback_query_id: press.id }, signal).catch(() => {});
        }

        const last = updates.at(-1);
        offset = last && last.update_id + 1;
        // A server that does not hold the request must not be asked in a tight loop.
        if (!last && timeout > 0 && performance.now() - began < 1000) return;
      }
    },
  };
}

function readMessage(message: z.infer<typeof Message>): Received {
  const { chat, message_id, date, from, text, forward_origin, reply_to_message } = message;
  return {
    key: `${chat.id} ${message_id} ${date}`,
    from: personOf(from, message),
    at: date,
    // What is forwarded is someone else's word.
    text: forward_origin ? undefined : text,
    replyTo: reply_to_message?.message_id.toString(),
  };
}

function personOf({ id, first_name, username }: z.infer<typeof User>, { chat }: z.infer<typeof InPrivate>): Person {
  return { user: String(id), chat: String(chat.id), name: username ? `@${username}` : first_name };
}
