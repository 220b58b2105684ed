import { stripVTControlCharacters } from "node:util";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { mapText, say, worded } from "../../protocol/phrases/say.ts";
import { hideKey } from "../base/redact.ts";
import { type Account, STORED, showVariable } from "./accounts.ts";
import { type Complaint, readComplaint } from "./complaints.ts";
import { type Exchange, requestIdOf } from "./exchange.ts";
import { type FailureClass, findRule } from "./failure-classes.ts";
import { rootCause } from "./network.ts";

const LONGEST_QUOTE = 500;

/** Who was asked. */
export interface Peer {
  name: Text;
  baseUrl: string;
  account?: Account;
}

const EXPLANATIONS: Record<FailureClass, { what: Text; hint: Text }> = {
  BLOCKED: { what: say("models.blocked"), hint: say("models.reword") },
  AUTH: { what: say("models.refusedAccess"), hint: say("models.addKey") },
  QUOTA: { what: say("models.quota"), hint: say("models.topUp") },
  RATE_LIMIT: { what: say("models.limiting"), hint: say("models.waitAMoment") },
  CONTEXT_WINDOW_EXCEEDED: {
    what: say("models.tooLong"),
    hint: say("models.startAnew"),
  },
  INVALID_REQUEST: { what: say("models.rejected"), hint: say("models.checkRoute") },
  SERVER: { what: say("models.failed"), hint: say("models.tryInAMoment") },
  TIMEOUT: { what: say("models.timedOut"), hint: say("models.raiseTimeout") },
  TRANSPORT: { what: say("models.brokeOff"), hint: say("system.tryAgain") },
  EMPTY_RESPONSE: { what: say("models.emptyReply"), hint: say("models.tryOrPick") },
  ENDLESS_REPLY: { what: say("models.endless"), hint: say("models.askForLess") },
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
  let words: Text = complaint.words;
  if (exchange.overrun) {
    words = say("models.wentPast", { overrun: exchange.overrun });
  } else if (silentSeconds && !isRefusal) {
    words = say("models.silent", { seconds: silentSeconds });
  } else if (code === "TRANSPORT" && status === undefined) {
    what = say("models.unreachable", { baseUrl: peer.baseUrl });
    words = error ? rootCause(error) : reported;
    hint = say("models.checkServer");
  } else if (code === "AUTH" && peer.account) {
    const { source, label } = peer.account;
    hint = say("models.checkKey", {
      where:
        source === STORED
          ? say("models.ofAccount", { label, file: STORED })
          : say("models.inVariable", { source: showVariable(source) }),
    });
  } else if (code === "TRANSPORT" && /without finish_reason/.test(words)) {
    hint = say("models.noFinishReason");
  } else if (isRefusal && exchange.headers.location) {
    words = say("models.redirects", { location: exchange.headers.location });
  }

  const quote = (text: string): string => quoteSafely(text, peer.account);
  const said = mapText(words, (part) => quote(part).replace(/[.。]$/, ""));
  const facts = { name: peer.name, what, status: isRefusal ? say("models.status", { status }) : "" };
  const requestId = requestIdOf(exchange) ?? complaint.requestId;
  return worded({
    layer: "provider",
    code,
    message: said ? say("models.failureSaying", { ...facts, said }) : say("models.failure", facts),
    hint,
    status: isRefusal ? status : undefined,
    requestId: requestId && quote(requestId),
  });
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
