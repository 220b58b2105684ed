import { parseJson } from "../../protocol/json.ts";
import type { Exchange } from "./exchange.ts";

/** What a provider said about a failure, from whichever fields it uses. */
export interface Complaint {
  words: string;
  /** The values of its fields that name a kind of failure, and the reason for which the reply stopped. */
  codes: string[];
  /** The response's, or else the one that an error names inside a response that says 200. */
  status: number;
  /** The words are another provider's, which a reseller passes on under a status of its own. */
  isRelayed: boolean;
  /** How long it asks Belay to wait. */
  waitMs?: number;
  requestId?: string;
}

type Fields = Record<string, unknown>;

const MOST_LEVELS = 24;
const LONGEST_WAIT_MS = 7 * 86_400_000;
/** Where one error holds the next. OpenRouter's `raw`, and some proxies' `message`, hold it as text. */
const WRAPPERS = [
  ...["response", "choices", "error", "errors", "data", "innererror", "metadata", "raw", "message", "details"],
  ...["base_resp", "violations"],
];
const WORDS = ["raw", "msg", "message", "error", "detail", "status_msg"];
const CODES = ["code", "type", "status", "reason", "error_code", "error_type", "limit_source", "quotaId"];
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** `reported` is the adapter's account, which is used where the wire shows nothing. */
export function readComplaint(exchange: Exchange, reported: string): Complaint {
  const { status = 200, stopReason } = exchange;
  // Some servers put an error, or a whole web page, in a response that says 200.
  const isInBody = status >= 300 || /^\s*[{[<]/.test(exchange.body ?? "");
  const text = (isInBody ? exchange.body : findErrorEvent(exchange.tail)) ?? reported;

  const levels = unwrap(text);
  const valuesOf = (names: string[]): string[] =>
    levels
      .flatMap((level) => names.map((name) => level[name]))
      .filter((value) => value && typeof value !== "object" && !parse(value))
      .map(String);

  const said = valuesOf(WORDS)[0] ?? text;
  const words = /<title>(.*?)<\/title>/is.exec(said)?.[1] ?? said;
  const codes = valuesOf(CODES);
  if (stopReason) codes.push(...stopReason.split("."));
  if (levels.some((level) => "flagged_input" in level)) codes.push("moderation");

  const named = valuesOf(["code", "status_code"]).find((code) => /^[45]\d\d$/.test(code));
  const waitMs = waitInHeaders(exchange.headers) ?? readDuration(valuesOf(["retryDelay"])[0]) ?? waitInWords(words);
  return {
    words,
    codes,
    status: status < 300 && named ? Number(named) : status,
    isRelayed: levels.some((level) => level.raw),
    waitMs: waitMs && Math.min(Math.ceil(waitMs), LONGEST_WAIT_MS),
    requestId: valuesOf(["requestId", "request_id"])[0],
  };
}

/** The objects of an error, the innermost first. */
function unwrap(text: string): Fields[] {
  const levels = objectsIn(text).slice(0, 1);
  for (const level of levels) {
    const inner = WRAPPERS.flatMap((name) => objectsIn(level[name]));
    levels.push(...inner.slice(0, MOST_LEVELS - levels.length));
  }
  return levels.reverse();
}

function objectsIn(value: unknown): Fields[] {
  return [parse(value) ?? value].flat().filter((item): item is Fields => typeof item === "object" && item !== null);
}

function parse(text: unknown): object | undefined {
  return typeof text === "string" && /^\s*[{[]/.test(text) ? (parseJson(text) as object | undefined) : undefined;
}

/** The adapters keep only the words of an error inside a stream, and Google's not even those. */
function findErrorEvent(tail: Uint8Array[] = []): string | undefined {
  const text = Buffer.concat(tail).toString().trim();
  const lastBlock = text.split(/\n\r?\n/).at(-1) ?? "";

  return [lastBlock, ...text.split("\n")]
    .map((line) => line.replace(/^data:/, "").replace(/^error:(.*)/s, '{"error":$1}'))
    .findLast((line) => {
      const [event] = objectsIn(line);
      return (
        event?.type === "error" || objectsIn([event, event?.response, event?.choices].flat()).some((at) => at.error)
      );
    });
}

export function waitInHeaders(headers: Exchange["headers"]): number | undefined {
  const after = headers["retry-after"] ?? "";
  const isEmpty = (kind: string): boolean => headers[`x-ratelimit-remaining-${kind}`] === "0";
  const resets = ["requests", "tokens"]
    .filter(isEmpty)
    .map((kind) => readDuration(headers[`x-ratelimit-reset-${kind}`]));

  return [
    Number(headers["retry-after-ms"] ?? headers["x-ms-retry-after-ms"]),
    after.includes(":") ? Date.parse(after) - Date.now() : Number(after) * 1000,
    Math.max(...resets.map((reset) => reset ?? 0)),
  ].find((waitMs) => waitMs > 0);
}

/** "Please try again in 1m12.5s", or "retry after 6 seconds". */
function waitInWords(words: string): number | undefined {
  return readDuration(/(?:try again|retry) (?:in|after) (\d[\d.hms]*(?: ?[hms][a-z]*)?)/i.exec(words)?.[1]);
}

function readDuration(text = ""): number | undefined {
  const parts = [...text.replace("milli", "ms").matchAll(/(\d+(?:\.\d+)?) ?(ms|[hms])/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0) || undefined;
}
