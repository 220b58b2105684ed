import { stripVTControlCharacters } from "node:util";
import { getOverflowPatterns } from "@earendil-works/pi-ai/utils/overflow";
import { z } from "zod";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import { hideKey } from "../base/redact.ts";
import { type Account, showVariable } from "./accounts.ts";
import { type Exchange, requestIdOf } from "./exchange.ts";
import { rootCause } from "./network.ts";

const LONGEST_QUOTE = 500;

/** Who was asked. */
export interface Peer {
  name: string;
  baseUrl: string;
  account?: Account;
}

const EXPLANATIONS: Record<FailureClass, { what: string; hint: string }> = {
  BLOCKED: { what: "refused this client or this content", hint: "Reword the message, or pick another route." },
  AUTH: { what: "refused access", hint: "Add a key for this route." },
  QUOTA: { what: "says that the quota or balance is spent", hint: "Top up the account, or pick another route." },
  RATE_LIMIT: { what: "is limiting requests", hint: "Wait a moment, then try again." },
  CONTEXT_WINDOW_EXCEEDED: {
    what: "says that the conversation is too long for the model",
    hint: "Start a new conversation, or pick a model with a larger context.",
  },
  INVALID_REQUEST: { what: "rejected the request", hint: "Check the route's address, API and model name." },
  SERVER: { what: "failed", hint: "Try again in a moment." },
  TIMEOUT: { what: "timed out", hint: "Try again. For a slow model, raise the route's idleTimeoutSeconds." },
  TRANSPORT: { what: "broke off its reply", hint: "Try again." },
  EMPTY_RESPONSE: { what: "sent an empty reply", hint: "Try again, or pick another model." },
  ENDLESS_REPLY: { what: "did not end its reply", hint: "Ask for less at a time, or pick another model." },
};

/** `reported` is the adapter's account, which is used where the wire shows nothing. */
export function explainFailure(peer: Peer, exchange: Exchange, reported: string, known?: FailureClass): Failure {
  if (exchange.error instanceof BelayError) return exchange.error.failure;

  const { status, error, silentSeconds } = exchange;
  const isRefusal = status !== undefined && status >= 300;
  // Some servers put an error, or a whole web page, in a response that says 200.
  const body = isRefusal || /^\s*[{<]/.test(exchange.body ?? "") ? exchange.body : undefined;
  const complaint = readComplaint(body ?? reported);
  const code = known ?? classify(exchange, complaint);

  let { what, hint } = EXPLANATIONS[code];
  let words = complaint.words;
  if (exchange.overrun) {
    words = `it went on past ${exchange.overrun}`;
  } else if (silentSeconds && !isRefusal) {
    words = `nothing came for ${silentSeconds} seconds`;
  } else if (code === "TRANSPORT" && status === undefined) {
    what = `could not be reached at ${peer.baseUrl}`;
    words = error ? rootCause(error) : reported;
    hint = "Check that the server is running, and the address and any proxy.";
  } else if (code === "AUTH" && peer.account) {
    hint = `Check the key in ${showVariable(peer.account.source)}.`;
  } else if (isRefusal && exchange.headers.location) {
    words = `it redirects to ${exchange.headers.location}`;
  }

  const quote = (text: string): string => quoteSafely(text, peer.account);
  const said = quote(words).replace(/[.。]$/, "");
  const requestId = requestIdOf(exchange) ?? complaint.requestId;
  return {
    layer: "provider",
    code,
    message: `${peer.name} ${what}${isRefusal ? ` (HTTP ${status})` : ""}${said && `: ${said}`}.`,
    hint,
    status: isRefusal ? status : undefined,
    requestId: requestId && quote(requestId),
  };
}

/** A server's words as one short line, without the account's key or the values of its headers. */
export function quoteSafely(text: string, account: Account | undefined): string {
  const secrets = [account?.key, ...Object.values(account?.headers ?? {})];
  return toOneLine(secrets.reduce<string>((hidden, secret) => hideKey(hidden, secret), text));
}

function toOneLine(text: string): string {
  const line = stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, LONGEST_QUOTE)}…` : line;
}

export type FailureClass =
  | "BLOCKED"
  | "AUTH"
  | "QUOTA"
  | "RATE_LIMIT"
  | "CONTEXT_WINDOW_EXCEEDED"
  | "INVALID_REQUEST"
  | "SERVER"
  | "TIMEOUT"
  | "TRANSPORT"
  | "EMPTY_RESPONSE"
  | "ENDLESS_REPLY";

/** What a provider said about a failure. */
export interface Complaint {
  words: string;
  /** The values of its `code` and `type` fields. */
  codes: string[];
  requestId?: string;
}

const GATEWAY_REFUSED = "11128";
const GATEWAY_SPENT = "6004";
const QUOTA_WORDING = /quota|\bbalance\b|insufficient[_ ](balance|credit|funds)|out of credits|余额|额度|配额|欠费/i;
const OVERFLOW_WORDING = [
  ...getOverflowPatterns(),
  /(exceed|overflow|(long|larg|great)er than|fit in|>=).{0,60}(context|(model|sequence|input|prompt) len|n_ctx)/i,
  /(context|prompt|input|conversation)\b.{0,40}(exceeded|overflow|too (long|large|big)|is full)/i,
  /max_new_tokens` must be <=|must have less than \d+ tokens/i,
  /上下文.{0,12}(超|过长)|超.{0,12}上下文|(输入|提示词).{0,6}过长/,
];
/** llama.cpp says this, with a 500, when its memory for all requests together is full. */
const OVERFLOW_AS_SERVER_ERROR = /context size has been exceeded/i;

/** Each catches the window, and not the size of the request that stands beside it. */
const WINDOW_WORDING = [
  /\bn_ctx\W{1,3}(\d+)/,
  /(?:context|model|prompt|sequence|input) (?:length|size|window|limit)(?: is| of|:)?(?: only)? \(?(\d[\d,]*)(?![\d,]*(?: tokens)?\)? (?:exceeds|is ))/i,
  /(\d[\d,]*)(?: tokens)? maximum|(?:must be <=|less than|maximum number of tokens allowed|token limit:) \(?(\d+)/i,
];
const SMALLEST_WINDOW = 256;
const BROKEN_STREAM = /stream ended|^terminated|other side closed|ECONNRESET|premature close/i;

/** The first matching condition wins. */
export function classify({ status, error, silentSeconds }: Exchange, { words, codes }: Complaint): FailureClass {
  // The colon is there because one of Pi's patterns takes any text that starts with 413 for an overflow.
  const said = `:${codes.join(" ")}\n${words}`;
  const isOverflow = OVERFLOW_WORDING.some((wording) => wording.test(said));

  if (status === undefined || error) return silentSeconds ? "TIMEOUT" : "TRANSPORT";
  if (codes.includes(GATEWAY_REFUSED)) return "BLOCKED";
  if (status === 401 || status === 403) return "AUTH";
  if (status === 402 || codes.includes(GATEWAY_SPENT) || QUOTA_WORDING.test(said)) return "QUOTA";
  if (status === 429) return "RATE_LIMIT";
  if ([400, 413, 422].includes(status) && isOverflow) return "CONTEXT_WINDOW_EXCEEDED";
  if (OVERFLOW_AS_SERVER_ERROR.test(words)) return "CONTEXT_WINDOW_EXCEEDED";
  if (status >= 500) return "SERVER";
  if (status === 408) return "TIMEOUT";
  if (status >= 300) return "INVALID_REQUEST";

  // The response began well, so only its words can tell what went wrong.
  if (silentSeconds) return "TIMEOUT";
  if (BROKEN_STREAM.test(words)) return "TRANSPORT";
  if (/rate.?limit|too many requests/i.test(said)) return "RATE_LIMIT";
  if (/content.?filter|refus|safety/i.test(said)) return "BLOCKED";
  return isOverflow ? "CONTEXT_WINDOW_EXCEEDED" : "SERVER";
}

/** The context window, in tokens, that a refusal names. */
export function findNamedWindow(refusal: string): number | undefined {
  return WINDOW_WORDING.map((wording) => wording.exec(refusal)?.slice(1).find(Boolean))
    .map((digits) => Number(digits?.replaceAll(",", "")))
    .find((window) => window >= SMALLEST_WINDOW);
}

const Fields = z.record(z.string(), z.unknown()).catch({});

/** Reads a flat (`{code, msg}`), nested (`error.data`) or OpenAI-shaped body. Any other is taken as plain words. */
export function readComplaint(body: string): Complaint {
  let parsed: unknown;
  try {
    parsed = JSON.parse(body);
  } catch {
    return { words: /<title>(.*?)<\/title>/is.exec(body)?.[1] ?? body, codes: [] };
  }

  const top = Fields.parse(Array.isArray(parsed) ? parsed[0] : parsed);
  const error = Fields.parse(top.error);
  const levels = [Fields.parse(error.data), error, top];
  const values = (...names: string[]): string[] =>
    levels
      .flatMap((level) => names.map((name) => level[name]))
      .filter((value) => value && typeof value !== "object")
      .map(String);

  return {
    words: values("msg", "message", "error", "detail")[0] ?? body,
    codes: values("code", "type"),
    requestId: values("requestId", "request_id")[0],
  };
}
