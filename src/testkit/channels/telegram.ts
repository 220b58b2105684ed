import { EventEmitter, once } from "node:events";
import { ChatService, type Writing } from "./chat.ts";
import type { Call, Fault, Reply } from "./service.ts";

const TOKEN = "7001:stub-token-of-the-bot";
const PERSON = 41;
const STRANGER = 66;

interface Key {
  text: string;
  callback_data: string;
}

export function startTelegram(): Promise<TelegramStub> {
  return new TelegramStub().start();
}

/** Written from the Bot API's documentation. An update is handed out until a later offset confirms it. */
export class TelegramStub extends ChatService {
  readonly setUp = { type: "telegram", token: TOKEN } as const;
  /** The id of the next update. After a quiet week Telegram picks one at random. */
  nextUpdateId = 5000;
  /** That of the latest poll. */
  offset: number | undefined;
  readonly #arrivals = new EventEmitter();
  readonly #all: { update_id: number }[] = [];
  #pending: { update_id: number }[] = [];
  #messages = 0;

  get unacknowledged(): number {
    return this.#pending.length;
  }

  /** `more` has further fields of the message, such as `forward_origin`. */
  write(text: string, writing: Writing = {}, more: object = {}): void {
    const reply_to_message = writing.replyTo && { message_id: Number(writing.replyTo.id) };
    this.#push({ message: { ...this.#message(writing), text, reply_to_message, ...more } });
  }

  press(data: string, writing: Writing = {}): void {
    const { from, ...message } = this.#message(writing);
    this.#push({ callback_query: { id: crypto.randomUUID(), from, message, chat_instance: "1", data } });
  }

  redeliver(): void {
    this.#pending = [...this.#all];
    this.endPolls();
  }

  /** As if their time were up. */
  endPolls(): void {
    this.#arrivals.emit("update");
  }

  limitRate(seconds: number): void {
    this.faults.push(refuse(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds }));
  }

  protected override async answer(call: Call): Promise<Fault> {
    const [, bot, method] = call.url.pathname.split("/");
    if (bot !== `bot${TOKEN}`) return refuse(401, "Unauthorized");
    if (method === "getUpdates") return this.#getUpdates(call);
    if (method === "sendMessage") return this.#sendMessage(call);
    return method === "answerCallbackQuery" ? succeed(true) : refuse(404, "Not Found");
  }

  async #getUpdates({ body: { offset, timeout = 0 }, gone }: Call): Promise<Reply> {
    this.offset = offset;
    this.#pending = this.#pending.filter(({ update_id }) => update_id >= (offset ?? 0));
    if (this.#pending.length === 0 && timeout > 0) {
      const signal = AbortSignal.any([gone, AbortSignal.timeout(timeout * 1000)]);
      await once(this.#arrivals, "update", { signal }).catch(() => {});
    }
    return succeed(this.#pending.slice(0, 100));
  }

  #sendMessage(call: Call): Fault {
    const { chat_id, text, entities = [], reply_markup } = call.body;
    const keys: Key[] = reply_markup?.inline_keyboard.flat() ?? [];
    const overruns = ({ offset, length }: { offset: number; length: number }): boolean => offset + length > text.length;

    if (Number(chat_id) !== PERSON) return refuse(400, "Bad Request: chat not found");
    if (text.length > 4096) return refuse(400, "Bad Request: message is too long");
    if (entities.some(overruns)) return refuse(400, "Bad Request: can't parse entities");
    if (keys.some((key) => Buffer.byteLength(key.callback_data) > 64))
      return refuse(400, "Bad Request: BUTTON_DATA_INVALID");

    return this.send(call, () => {
      const message_id = ++this.#messages;
      const buttons = Object.fromEntries(keys.map((key) => [key.text, key.callback_data]));
      this.posted.push({ id: String(message_id), text, buttons });
      return succeed({ message_id });
    });
  }

  #message({ stranger, inGroup }: Writing): { from: object; [field: string]: unknown } {
    const from = { id: stranger ? STRANGER : PERSON, is_bot: false, first_name: stranger ? "Stranger" : "Person" };
    const chat = inGroup ? { id: -900, type: "group" } : { id: from.id, type: "private" };
    return { message_id: ++this.#messages, date: Math.floor(Date.now() / 1000), from, chat };
  }

  #push(content: object): void {
    const update = { update_id: this.nextUpdateId++, ...content };
    this.#all.push(update);
    this.#pending.push(update);
    this.#arrivals.emit("update");
  }
}

function succeed(result: unknown): Reply {
  return { body: { ok: true, result } };
}

function refuse(status: number, description: string, parameters?: object): Reply {
  return { status, body: { ok: false, error_code: status, description, parameters } };
}
