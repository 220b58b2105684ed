import { BelayError } from "../../protocol/failure.ts";

export type Fields = Record<string, unknown>;

/** The fields whose text may be logged, if it is one word. Text under any other name is withheld. */
const NAMES = new Set(
  `event result code layer severity scope correlationId runtimeId conversationId runId messageId toolCallId operationId
  approvalId jobId windowId requestId route model agent tool skill extension extensionSource extensionVersion kind
  purpose attempt decidedBy status phase check`.split(/\s+/),
);
const WORD = /^[\p{L}\p{N}_.:/@|=+~#[\]-]{1,200}$/u;

/** Phrases that Belay makes of its own words and of figures. */
const PHRASES = new Set(["problem", "how"]);

const MAX_FRAMES = 8;
const MAX_CAUSES = 3;
const SHORTEST_SECRET = 4;

export function isWord(text: string): boolean {
  return WORD.test(text);
}

/** Parts a record's fields into what the log may hold and what only captured content may. */
export function screen(fields: Fields): { kept: Fields; withheld?: Fields } {
  const kept: Fields = {};
  const withheld: Fields = {};

  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined || value === null || value === "") continue;

    if (value instanceof Error) {
      const outline = outlineError(value, MAX_CAUSES);
      kept[name] = outline;
      kept.result ??= outline.code ?? outline.type;
      withheld[name] = value.message;
    } else if (isHarmless(name, value)) {
      kept[name] = value;
    } else {
      withheld[name] = value;
    }
  }

  kept.result ??= kept.code;
  return { kept, withheld: Object.keys(withheld).length > 0 ? withheld : undefined };
}

function isHarmless(name: string, value: unknown): boolean {
  if (typeof value !== "string") return typeof value === "number" || typeof value === "boolean";
  return PHRASES.has(name) || (NAMES.has(name) && isWord(value));
}

/** An error's message can quote anything, so only its class, its code and where it was thrown are given. */
function outlineError(error: Error, depth: number): Fields {
  const { layer, code } = error instanceof BelayError ? error.failure : (error as { layer?: never; code?: unknown });
  return {
    type: error.constructor.name,
    layer,
    code:
      typeof code === "number" || (typeof code === "string" && /^[A-Z][A-Z\d_]{0,60}$/.test(code)) ? code : undefined,
    frames: framesOf(error),
    cause: error.cause instanceof Error && depth > 0 ? outlineError(error.cause, depth - 1) : undefined,
  };
}

/** A stack begins with the message, whose lines may look like frames. One that does not hold it cannot be told apart. */
function framesOf({ stack = "", message }: Error): string[] {
  const start = stack.indexOf(`${message}\n    at `);
  if (start === -1) return [];

  const frames = stack
    .slice(start + message.length)
    .matchAll(/^ {4}at (?:(?:async |new )?([\w$#.<>]+) )?.*?([\w.-]+:\d+:\d+)\)?$/gm);
  return Array.from(frames, ([, name, place = ""]) => (name ? `${name} ${place}` : place)).slice(0, MAX_FRAMES);
}

/** Also where it is spelled as in an address or in JSON. */
export function hideKey(text: string, key: string | undefined, mark = "[key]"): string {
  if (!key || key.length < SHORTEST_SECRET) return text;
  const spellings = [key, encodeURIComponent(key), JSON.stringify(key).slice(1, -1), key.replaceAll("/", "\\/")];
  return spellings.reduce((hidden, spelling) => hidden.replaceAll(spelling, mark), text);
}
