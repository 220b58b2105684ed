import { stripVTControlCharacters } from "node:util";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import { hideKey } from "../base/redact.ts";
import { type Account, STORED, showVariable } from "./accounts.ts";
import { type Complaint, readComplaint } from "./complaints.ts";
import { type Exchange, requestIdOf } from "./exchange.ts";
import { type FailureClass, findRule } from "./failure-classes.ts";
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
  const complaint = readComplaint(exchange, reported);
  const code = known ?? classify(exchange, complaint);

  const rule = findRule(complaint);
  let { what, hint } = { ...EXPLANATIONS[code], ...(rule?.is === code && rule.hint && { hint: rule.hint }) };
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
    const { source, label } = peer.account;
    hint = `Check the key ${source === STORED ? `of the account ${label}, in ${STORED}` : `in ${showVariable(source)}`}.`;
  } else if (code === "TRANSPORT" && /without finish_reason/.test(words)) {
    hint = 'Try again. If this server never sends one, give the route "compat": { "supportsFinishReason": false }.';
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

function classify({ status, error, silentSeconds }: Exchange, complaint: Complaint): FailureClass {
  if (silentSeconds && (status ?? 200) < 300) return "TIMEOUT";
  if (status === undefined || error) return "TRANSPORT";
  return findRule(complaint)?.is ?? "SERVER";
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
