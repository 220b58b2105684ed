import type { Message, Tool } from "@earendil-works/pi-ai";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { getCurrentTools } from "@earendil-works/pi-ai/utils/transcript";
import type { Complaint } from "./complaints.ts";
import { findNamedWindow, SCHEMA_WORDING } from "./failure-classes.ts";
import type { ModelRequest } from "./models.ts";
import { signaturesIn } from "./quirks/signatures.ts";
import { identify, type RefusedTools, safeName } from "./quirks/tools.ts";

/** How requests to one model must differ, as its refusals have shown. */
export interface Adjustments extends RefusedTools {
  /** It can depend on an account's balance or plan, so it is tried afresh after a while. */
  replyLimit?: { tokens: number; until: number };
  lengthField?: "max_completion_tokens";
  /** Claude since 4.7, where the catalogue does not tell. */
  thinksAdaptively?: boolean;
  withoutThinkingSummary?: boolean;
  /** The levels of thinking, `off` among them, in place of which the model is left to its own. */
  refusedLevels?: string[];
  /** Its chat template wants a reply between any two messages of the person's. */
  needsAlternation?: boolean;
  /** Of the request, or of its messages. */
  unknownFields?: string[];
  /** Every earlier reply must have these, also one from another model. */
  needsReasoningContent?: boolean;
  needsSignatures?: boolean;
  /** Those that it would not take back, as after a change of account. */
  staleSignatures?: Set<string>;
  /** For one request only. */
  withoutThinking?: boolean;
}

interface Refusal {
  words: string;
  messages: Message[];
  level: string;
  before: Adjustments;
}

interface Remedy {
  wording: RegExp;
  /** Nothing, if there is no more to try. */
  adjust(refusal: Refusal): Adjustments | undefined | false;
}

const REPLY_LIMIT_MS = 600_000;
/** With less, a reply would be cut off all the time. */
const SMALLEST_REPLY_LIMIT = 1024;
/** A server that has refused this many schemas will refuse more, and each costs a request. */
const MOST_PLAIN_TOOLS = 3;

/** A request does its job without any of these. */
const OPTIONAL_FIELD =
  /\b(stream_options|store|prompt_cache_key|cache_control|reasoning_content|reasoning_details|extra_content|thinking_blocks|provider_specific_fields)\b/g;

/** Anthropic, OpenAI, DeepSeek, Groq and OpenRouter */
const REPLY_LIMIT =
  /max_tokens: \d+ > (\d+)|at most (\d+) completion tokens|range of max_tokens \D+\d+, (\d+)|max_(?:completion_|output_)?tokens.{0,80}?(?:<=|less than or equal to) `?(\d+)|can only afford (\d+)/;

/** OpenAI and Groq, OpenRouter, Ollama, Gemini, Anthropic */
const THINKING_LEVEL =
  /reasoning[_.]effort|'(none|minimal|xhigh)' is not supported with|reasoning is mandatory|does not support thinking|only works in thinking mode|thinking level.{0,20}not supported|thinking\.type\.disabled\W+is not supported/i;

export const REMEDIES: Remedy[] = [
  {
    wording: /'max_tokens' is not supported/,
    adjust: ({ before }) => !before.lengthField && { lengthField: "max_completion_tokens" },
  },
  {
    wording: REPLY_LIMIT,
    adjust: ({ words, before }) => limitReply(Number(REPLY_LIMIT.exec(words)?.slice(1).find(Boolean)), before),
  },
  // Groq, OpenRouter, vLLM and Anthropic count the longest possible reply against an allowance or the window.
  {
    wording: /tokens per min|in the (completion|output)|max_(completion_)?tokens/,
    adjust({ words, messages, before }) {
      const counted = /(\d+) (?:in the messages|input tokens|of text input)|limit: (\d+) \+/.exec(words) ?? [];
      const input = Math.max(estimateContextTokens(messages).tokens, Number(counted[1] ?? counted[2] ?? 0));
      const window = findNamedWindow(words) ?? 0;
      return input < window * 0.75 && limitReply(Math.floor(window / 4), before);
    },
  },
  // DeepSeek and Moonshot
  {
    wording: /reasoning_content.{0,60}(must be passed back|is missing)|missing .?reasoning_content/i,
    adjust: ({ before }) => !before.needsReasoningContent && { needsReasoningContent: true },
  },
  // Gemini, under a name that does not show it
  {
    wording: /missing a .?thought_signature/i,
    adjust: ({ before }) => !before.needsSignatures && { needsSignatures: true },
  },
  // Anthropic, Gemini and OpenAI
  {
    wording:
      /invalid `?signature`? in|thinking.{0,80}cannot be modified|(corrupted|invalid) thought.signature|thought.signature is not valid|encrypted.content|'rs_\w+'/i,
    adjust({ messages, before }) {
      const staleSignatures = new Set([...(before.staleSignatures ?? []), ...messages.flatMap(signaturesIn)]);
      return staleSignatures.size > (before.staleSignatures?.size ?? 0) && { staleSignatures };
    },
  },
  // Anthropic, in a turn that another model began
  {
    wording: /expected `thinking` or `redacted_thinking`/i,
    adjust: ({ before }) => !before.withoutThinking && { withoutThinking: true },
  },
  {
    wording: /thinking\.type\.enabled\W+is not supported/,
    adjust: ({ before }) => !before.thinksAdaptively && { thinksAdaptively: true },
  },
  // OpenAI, to an organisation that it has not verified
  {
    wording: /verified to generate reasoning summaries/,
    adjust: ({ before }) => !before.withoutThinkingSummary && { withoutThinkingSummary: true },
  },
  {
    wording: THINKING_LEVEL,
    adjust: ({ level, before: { refusedLevels = [] } }) =>
      !refusedLevels.includes(level) && { refusedLevels: [...refusedLevels, level] },
  },
  // The templates of Mistral's models and of Gemma
  {
    wording: /roles must alternate|unexpected role 'user' after role 'tool'/i,
    adjust: ({ before }) => !before.needsAlternation && { needsAlternation: true },
  },
  {
    wording: /unrecognized|unknown|unsupported|not (supported|permitted|allowed)/i,
    adjust({ words, before: { unknownFields = [] } }) {
      const fields = words.match(OPTIONAL_FIELD)?.filter((field) => !unknownFields.includes(field)) ?? [];
      return fields.length > 0 && { unknownFields: [...unknownFields, ...fields] };
    },
  },
  { wording: SCHEMA_WORDING, adjust: simplifyTool },
];

/** The adjustments with which the request is worth sending again, if the refusal shows any. */
export function adjustTo(
  { words }: Complaint,
  { messages, reasoning }: ModelRequest,
  before: Adjustments,
): Adjustments | undefined {
  for (const { wording, adjust } of REMEDIES) {
    const change = wording.test(words) && adjust({ words, messages, level: reasoning ?? "off", before });
    if (change) return { ...before, ...change };
  }
  return undefined;
}

export function replyLimitOf({ replyLimit }: Adjustments): number | undefined {
  return replyLimit && replyLimit.until > Date.now() ? replyLimit.tokens : undefined;
}

function limitReply(tokens: number, before: Adjustments): Adjustments | false {
  const isLess = tokens < (replyLimitOf(before) ?? Number.POSITIVE_INFINITY);
  return isLess && tokens >= SMALLEST_REPLY_LIMIT && { replyLimit: { tokens, until: Date.now() + REPLY_LIMIT_MS } };
}

/** The tool that is named gets a plain schema, and is left out if that is refused too. With none named, all get one. */
function simplifyTool({ words, messages, before }: Refusal): Adjustments | false {
  const { plainTools = [], omittedTools = [], areAllPlain } = before;
  const sent = getCurrentTools(messages).filter((tool) => !omittedTools.includes(identify(tool)));
  const named = findNamedTool(words, sent);
  if (!named) return sent.length > 0 && !areAllPlain && { areAllPlain: true };

  const tool = identify(named);
  if (areAllPlain || plainTools.includes(tool)) return { omittedTools: [...omittedTools, tool] };
  return plainTools.length < MOST_PLAIN_TOOLS ? { plainTools: [...plainTools, tool] } : { areAllPlain: true };
}

function findNamedTool(words: string, tools: Tool[]): Tool | undefined {
  const name = /function ['"`]([\w-]+)|`([\w-]+)` functionDeclaration/.exec(words)?.slice(1).find(Boolean);
  const place = (/declarations\[(\d+)/i.exec(words) ?? /\btools[.[](\d+)/.exec(words))?.[1];
  return tools.find((tool) => safeName(tool.name) === name) ?? tools[Number(place)];
}
