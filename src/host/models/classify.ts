import { getOverflowPatterns } from "@earendil-works/pi-ai/utils/overflow";
import { z } from "zod";
import type { Exchange } from "./exchange.ts";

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
const OVERFLOW_WORDING = [...getOverflowPatterns(), /上下文.{0,12}(超|过长)|超.{0,12}上下文|(输入|提示词).{0,6}过长/];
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
  if ((status === 400 || status === 413) && isOverflow) return "CONTEXT_WINDOW_EXCEEDED";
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
