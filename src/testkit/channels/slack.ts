import { type WebSocket, WebSocketServer } from "ws";
import { ChatService, type Writing } from "./chat.ts";
import type { Call, Fault, Reply } from "./service.ts";

const BOT_TOKEN = "xoxb-stub-of-the-bot";
const APP_TOKEN = "xapp-stub-of-the-app";
const CHAT = "D041";

interface Envelope {
  type: "events_api" | "interactive";
  payload: object;
}

interface Block {
  type: string;
  elements: { action_id: string; text: { text: string }; elements: { text: string }[] }[];
}

export function startSlack(): Promise<SlackStub> {
  return new SlackStub().start();
}

/** Written from the documentation of the Web API and Socket Mode. What is not acknowledged comes again on a new socket. */
export class SlackStub extends ChatService {
  readonly setUp = { type: "slack", token: BOT_TOKEN, appToken: APP_TOKEN } as const;
  connections = 0;
  readonly #sockets = new WebSocketServer({ server: this.server }).on("connection", (socket) => this.#greet(socket));
  readonly #all: Envelope[] = [];
  readonly #pending = new Map<string, Envelope>();
  readonly #history: { ts: string; channel: string; thread_ts?: string }[] = [];
  #socket: WebSocket | undefined;
  #lastMicroseconds = 0;

  get unacknowledged(): number {
    return this.#pending.size;
  }

  write(text: string, writing: Writing = {}): void {
    const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    const marked = escaped.replace(/https?:\/\/\S+/g, "<$&>");
    this.#tell({ ...whoAndWhere(writing), text: marked, thread_ts: writing.replyTo?.id }, writing.inGroup);
  }

  press(action_id: string, writing: Writing = {}): void {
    const { user, channel } = whoAndWhere(writing);
    const actions = [{ type: "button", action_id, action_ts: this.#stamp() }];
    this.#push({
      type: "interactive",
      payload: { type: "block_actions", user: { id: user }, channel: { id: channel }, actions },
    });
  }

  redeliver(): void {
    for (const envelope of this.#all) this.#deliver(envelope);
  }

  limitRate(seconds: number): void {
    this.faults.push({ ...refuse("ratelimited"), status: 429, headers: { "retry-after": String(seconds) } });
  }

  /** As Slack does with an event after its third retry. */
  giveUp(): void {
    this.#pending.clear();
  }

  /** As Slack does every few hours. */
  askToReconnect(): void {
    this.#socket?.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
    this.#socket = undefined;
  }

  cutOff(): void {
    for (const socket of this.#sockets.clients) socket.terminate();
  }

  override [Symbol.asyncDispose](): Promise<void> {
    this.cutOff();
    return super[Symbol.asyncDispose]();
  }

  protected override answer(call: Call): Fault {
    const { pathname, searchParams } = call.url;
    const opens = pathname === "/apps.connections.open";
    if (call.headers.authorization !== `Bearer ${opens ? APP_TOKEN : BOT_TOKEN}`) return refuse("invalid_auth");

    if (opens) return { body: { ok: true, url: `${this.url.replace("http", "ws")}/link` } };
    if (pathname === "/chat.postMessage") return this.#postMessage(call);
    if (pathname !== "/conversations.history") return refuse("unknown_method");

    const messages = this.#history.filter(
      ({ channel, ts, thread_ts }) =>
        channel === searchParams.get("channel") && Number(ts) > Number(searchParams.get("oldest")) && !thread_ts,
    );
    return { body: { ok: true, messages: messages.toReversed(), has_more: false } };
  }

  #postMessage(call: Call): Fault {
    const { channel, blocks }: { channel: string; blocks: Block[] } = call.body;
    const elementsOf = (type: string): Block["elements"] => blocks.find((block) => block.type === type)?.elements ?? [];
    const texts = elementsOf("rich_text").flatMap(({ elements }) => elements.map(({ text }) => text));
    const buttons = elementsOf("actions").map(({ text, action_id }) => [text.text, action_id] as const);

    if (channel !== CHAT) return refuse("channel_not_found");
    const isEmpty = texts.includes("") || blocks.some(({ elements }) => elements.length === 0);
    if (isEmpty || buttons.some(([label]) => label.length > 75)) return refuse("invalid_blocks");

    return this.send(call, () => {
      // The bot hears its own messages too.
      const ts = this.#tell({ channel, user: "U0BOT", bot_id: "B0BOT", text: call.body.text, blocks });
      this.posted.push({ id: ts, text: texts.join("\n"), buttons: Object.fromEntries(buttons) });
      return { body: { ok: true, channel, ts } };
    });
  }

  #greet(socket: WebSocket): void {
    this.connections += 1;
    this.#socket = socket;
    socket.on("error", () => {});
    socket.on("message", (data) => this.#pending.delete(JSON.parse(data.toString()).envelope_id));
    socket.send(JSON.stringify({ type: "hello", num_connections: 1 }));

    const waiting = [...this.#pending.values()];
    this.#pending.clear();
    for (const envelope of waiting) this.#deliver(envelope);
  }

  #tell(fields: { channel: string; [field: string]: unknown }, inGroup = false): string {
    const message = { type: "message", ts: this.#stamp(), ...fields };
    const event = { ...message, channel_type: inGroup ? "channel" : "im" };
    this.#history.push(message);
    this.#push({ type: "events_api", payload: { type: "event_callback", event_id: `Ev${message.ts}`, event } });
    return message.ts;
  }

  #push(envelope: Envelope): void {
    this.#all.push(envelope);
    this.#deliver(envelope);
  }

  /** Each try has an envelope of its own. */
  #deliver(envelope: Envelope): void {
    const envelope_id = crypto.randomUUID();
    this.#pending.set(envelope_id, envelope);
    this.#socket?.send(JSON.stringify({ ...envelope, envelope_id, accepts_response_payload: false }), () => {});
  }

  #stamp(): string {
    this.#lastMicroseconds = Math.max(this.#lastMicroseconds + 1, Date.now() * 1000);
    return String(this.#lastMicroseconds).replace(/\d{6}$/, ".$&");
  }
}

function whoAndWhere({ stranger, inGroup }: Writing): { user: string; channel: string } {
  return { user: stranger ? "U066" : "U041", channel: inGroup ? "C900" : stranger ? "D066" : CHAT };
}

function refuse(error: string): Reply {
  return { body: { ok: false, error } };
}
