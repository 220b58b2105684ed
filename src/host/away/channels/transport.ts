import type { ChannelConfig, ChannelTokens } from "../../../protocol/channels.ts";
import { parseJson } from "../../../protocol/json.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { mapText, PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { proseLine, shorten } from "../../../protocol/visible-text.ts";
import { waitInHeaders } from "../../models/complaints.ts";
import { type Network, rootCause } from "../../models/network.ts";
import type { Delivery, Incoming, Person } from "../../store/channels.ts";

const ANSWER_MS = 30_000;
const NEVER_CONNECTED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(?:NET|HOST)UNREACH|Connect Timeout|certificate/i;

type Outgoing = Pick<Delivery, "id" | "kind" | "conversationId" | "itemId" | "notice" | "buttons">;

export interface Received extends Incoming {
  /** The same for each delivery of one message. */
  key: string;
  /** Absent where the service does not say who sent it. */
  from?: Person;
  /** When it was written, in seconds by the service's clock. */
  at?: number;
}

export interface Listener {
  signal: AbortSignal;
  onConnected(): void;
  /** The message is stored once this returns, and only then may it be acknowledged. */
  receive(message: Received): void;
}

/** One service. It makes a single try at each thing, and throws a `ChannelError`. */
export interface Transport {
  /** Whether one message can hold this as its text. */
  fits(text: string): boolean;
  /** Whether approvals and questions can be answered there. */
  takesAnswers(signal: AbortSignal): Promise<boolean>;
  /** Resolves with the service's id of the message, if a reply can name it. */
  send(message: Outgoing, signal: AbortSignal): Promise<string | undefined>;
  /** Looks for a message whose sending was cut short, where the service can show what it has. */
  findSent?(id: string, signal: AbortSignal): Promise<{ remoteId?: string } | undefined>;
  /** Settles when the connection has ended. */
  listen?(listener: Listener): Promise<void>;
}

export interface TransportParts {
  config: ChannelConfig;
  tokens: ChannelTokens;
  network: Network;
  person(): (Person & { since: number }) | undefined;
}

/** `outage` passes by itself, `setup` needs the person, and `message` is a refusal of this message alone. */
type Trouble = "outage" | "setup" | "message";

export class ChannelError extends PhrasedError {
  readonly trouble: Trouble;
  readonly waitMs: number | undefined;
  /** The request may have been carried out. */
  readonly isUncertain: boolean;

  constructor(trouble: Trouble, message: Text, { waitMs, isUncertain = false }: Partial<ChannelError> = {}) {
    super(message);
    this.trouble = trouble;
    this.waitMs = waitMs;
    this.isUncertain = isUncertain;
  }
}

export interface Answer {
  status: number;
  headers: Headers;
  text: string;
  /** Absent if it is not JSON. */
  body: unknown;
}

interface Asking {
  /** Posted if it is there. */
  json?: string;
  headers?: Record<string, string>;
  signal: AbortSignal;
  limitMs?: number;
}

export async function ask(network: Network, url: string | URL, asking: Asking): Promise<Answer> {
  const { json, headers, signal, limitMs = ANSWER_MS } = asking;
  try {
    const response = await network.fetch(url, {
      method: json === undefined ? "GET" : "POST",
      headers: { ...(json !== undefined && { "content-type": "application/json; charset=utf-8" }), ...headers },
      body: json,
      signal: AbortSignal.any([signal, AbortSignal.timeout(limitMs)]),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: parseJson(text) };
  } catch (error) {
    throw asChannelError(error);
  }
}

export function asChannelError(error: unknown): ChannelError {
  if (error instanceof ChannelError) return error;
  const cause = rootCause(error);
  return new ChannelError("outage", say("away.noAnswer", { cause }), { isUncertain: !NEVER_CONNECTED.test(cause) });
}

/** What an HTTP status means, unless the service says better. */
export function refusalOf(
  { status, headers }: Pick<Answer, "status" | "headers">,
  words?: Text,
  trouble?: Trouble,
): ChannelError {
  const isPassing = status >= 500 || status === 408 || status === 429;
  const byStatus = isPassing ? "outage" : [400, 413, 422].includes(status) ? "message" : "setup";
  const kind = trouble ?? byStatus;
  const advice = kind === "setup" ? say("away.checkToken") : "";
  const message = say("away.answered", {
    status,
    words: words ? say("system.aside", { words: mapText(words, (said) => shorten(proseLine(said), 200)) }) : "",
    advice,
  });
  const waitMs = waitInHeaders(Object.fromEntries(headers));
  // A gateway may give up on a server that then does the work.
  return new ChannelError(kind, message, { waitMs, isUncertain: status === 502 || status === 504 });
}

export function bearer(token: string | undefined): Record<string, string> {
  return token ? { authorization: `Bearer ${token}` } : {};
}

export function joinLines(...lines: (string | undefined | false)[]): string {
  return lines.filter(Boolean).join("\n");
}
