import { getOverflowPatterns } from "@earendil-works/pi-ai/utils/overflow";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Complaint } from "./complaints.ts";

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

/** It matches when all of its conditions hold. */
export interface Rule {
  is: FailureClass;
  status?: (status: number) => boolean;
  /** For any one of the complaint's codes. */
  code?: RegExp;
  words?: RegExp;
  when?: (complaint: Complaint) => boolean;
  /** In place of its class's. */
  hint?: Text;
}

/** A limit that lifts within this time is a limit on rate, whatever it is called. */
const SHORT_WAIT_MS = 120_000;

const OVERFLOW_WORDING = [
  ...getOverflowPatterns(),
  /(exceed|overflow|(long|larg|great)er than|fit in|>=).{0,60}(context|(model|sequence|input|prompt) len|n_ctx)/i,
  /(context|prompt|input|conversation)\b.{0,40}(exceeded|overflow|too (long|large|big)|is full)/i,
  /max_new_tokens` must be <=|must have less than \d+ tokens|request payload size exceeds/i,
  /上下文.{0,12}(超|过长)|超.{0,12}上下文|(输入|提示词).{0,6}过长/,
];

/** How OpenAI, Anthropic, Gemini, Moonshot and llama.cpp refuse a tool's schema. */
export const SCHEMA_WORDING =
  /invalid schema for|input_schema|function_?declarations|tools?(\[\d+\]|\.\d+|\.function)\.|json schema conversion|(parse|initialize) (the )?grammar|too many states/i;

export const PER_MINUTE = /per[ _-]?(min|second)|\b[RT]PM\b/i;

function oneOf(...statuses: number[]): (status: number) => boolean {
  return (status) => statuses.includes(status);
}

function codes(...names: string[]): RegExp {
  return new RegExp(`^(${names.join("|")})$`, "i");
}

/** Errors inside a stream have the status 200. */
const isRejection = oneOf(200, 400, 413, 422);

/** The first that matches wins: documented fields, then a provider's set phrases, then the status, then any words. */
export const RULES: Rule[] = [
  // The gateway, OpenAI and Azure, OpenRouter, Alibaba, Z.ai
  {
    is: "BLOCKED",
    code: codes(
      ...["11128", "content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "moderation"],
      ...["data_inspection_failed", "1301"],
    ),
  },
  // The reasons for which Anthropic, Gemini and Bedrock stop a reply
  {
    is: "BLOCKED",
    code: codes(
      ...[
        "refusal",
        "sensitive",
        "(image_)?(safety|recitation|prohibited_content)",
        "blocklist",
        "spii",
        "model_armor",
      ],
      ...["content_filtered", "guardrail_intervened"],
    ),
  },
  // Gemini gives a bad key a 400.
  { is: "AUTH", code: codes("api_key_invalid", "invalid_api_key") },
  // OpenAI and Groq, where one request is more than a whole minute's allowance, so that no wait would help
  { is: "CONTEXT_WINDOW_EXCEEDED", when: ({ words }) => findAllowance(words) !== undefined },
  { is: "CONTEXT_WINDOW_EXCEEDED", code: codes("context_length_exceeded", "exceed_context_size_error") },
  // Alibaba gives its limit on tokens a minute the code of an empty account.
  { is: "RATE_LIMIT", words: /error-code#token-limit|^allocated quota exceeded/i },
  // OpenRouter's 402 while the requests under way might cost more than the balance
  { is: "RATE_LIMIT", code: codes("openrouter_in_flight_budget") },
  // OpenAI and Groq
  { is: "QUOTA", code: codes("credit_balance_exhausted", "\\w+_(spend|usage)_limit_exceeded", "blocked_api_access") },
  // Alibaba's and LiteLLM's 400, and Volcengine's and New API's 403
  { is: "QUOTA", code: codes("arrearage", "budget_exceeded", "AccountOverdueError", "insufficient_user_quota") },
  // The gateway, OpenAI, Anthropic, Moonshot, Z.ai, Gemini. Gemini's RetryInfo is short even when the day's quota is spent.
  {
    is: "QUOTA",
    code: codes(
      ...["6004", "insufficient_quota", "billing_(error|hard_limit_reached)", "(enforced_spend|usage)_limit_reached"],
      ...["exceeded_current_quota_error", "1113", ".*PerDay.*"],
    ),
  },
  { is: "RATE_LIMIT", code: codes("rate_limit_exceeded", "RateLimitReached", "too_many_requests", ".*PerMinute.*") },
  // Groq, when the model has written a bad call
  { is: "SERVER", code: codes("tool_use_failed", "output_parse_failed") },

  // Anthropic's 400, OpenRouter's and xAI's 403, Gemini's and Ollama's 429
  {
    is: "QUOTA",
    words:
      /API usage limits|session usage limit|key limit exceeded|used all available credits|spending (cap|limit)|credits are depleted/i,
  },
  // Anthropic, DeepSeek, Gemini, OpenRouter's guardrails
  { is: "BLOCKED", words: /blocked by content filtering|content exists risk|prompt blocked|^request blocked:/i },
  // SiliconFlow and resellers
  { is: "QUOTA", status: oneOf(403), words: /balance is insufficient|insufficient (balance|credit)|(余额|额度)不足/i },
  // xAI, MiniMax
  { is: "AUTH", status: oneOf(200, 400), words: /incorrect api key|^login fail/i },
  // Together's 403, and proxies that give every failure behind them a 500
  {
    is: "CONTEXT_WINDOW_EXCEEDED",
    status: oneOf(403, 500),
    words: /less than the context length|maximum context length|prompt is too long|exceeds the (available )?context/i,
  },
  // Ollama
  {
    is: "INVALID_REQUEST",
    words: /requires more system memory/i,
    hint: say("models.pickSmaller"),
  },
  // llama.cpp says this, with a 500, when its memory for all requests together is full.
  { is: "CONTEXT_WINDOW_EXCEEDED", words: /context size has been exceeded/i },
  // Ollama, OpenRouter, llama.cpp, vLLM
  {
    is: "INVALID_REQUEST",
    words: /does not support tools|no endpoints found that support tool|requires --(jinja|enable-auto-tool-choice)/i,
    hint: say("models.needsTools"),
  },
  // llama.cpp and Ollama give a 500 for images and conversations that they will never take.
  {
    is: "INVALID_REQUEST",
    status: oneOf(200, 500),
    words:
      /image input|failed to (load|decode) image|image: unknown format|unsupported content part|jinja exception|roles must alternate/i,
  },
  // Such words quote a tool, which may well be called "get_quota".
  { is: "INVALID_REQUEST", status: oneOf(200, 400, 422, 500), words: SCHEMA_WORDING },

  { is: "AUTH", status: oneOf(401, 403) },
  { is: "QUOTA", status: oneOf(402) },
  // Cerebras, Moonshot, Cloudflare, OpenRouter's free models, and plans with an allowance for some hours
  {
    is: "QUOTA",
    status: oneOf(429),
    words: /per[ _-]day|\b[RT]PD\b|\b(daily|weekly|monthly|(five|\d+)[ -]hour)\b.{0,30}(quota|limit|allocation)/i,
  },
  // Azure, Cerebras, Vertex
  { is: "RATE_LIMIT", status: oneOf(200, 413, 429), words: PER_MINUTE },
  { is: "RATE_LIMIT", status: oneOf(429), when: ({ waitMs = Number.POSITIVE_INFINITY }) => waitMs <= SHORT_WAIT_MS },
  { is: "RATE_LIMIT", status: oneOf(429), code: codes("resource_exhausted") },
  {
    is: "QUOTA",
    words: /quota(?!increase)|\bbalance\b|insufficient[_ ](balance|credit|funds)|out of credits|余额|额度|配额|欠费/i,
  },
  { is: "RATE_LIMIT", status: oneOf(429) },
  { is: "CONTEXT_WINDOW_EXCEEDED", status: oneOf(413) },

  // Inside a stream, Anthropic's and OpenAI's types stand for a status.
  { is: "RATE_LIMIT", status: oneOf(200), words: /rate.?limit|too many requests|^throttling/i },
  { is: "AUTH", status: oneOf(200), code: codes("authentication_error", "permission_error") },
  { is: "CONTEXT_WINDOW_EXCEEDED", when: (said) => (said.isRelayed || isRejection(said.status)) && saysOverflow(said) },
  { is: "SERVER", code: codes("overloaded_error", "server_error", "api_error"), status: oneOf(200) },
  { is: "INVALID_REQUEST", status: oneOf(200), code: codes("invalid_request_error") },

  // A conflict, which OpenAI's and Anthropic's own clients retry; Bedrock's failed model; Groq's full flex tier; a cancel
  { is: "SERVER", status: (status) => status >= 500 || [409, 424, 498, 499].includes(status) },
  { is: "TIMEOUT", status: oneOf(408) },
  { is: "INVALID_REQUEST", status: (status) => status >= 300 },
  { is: "TRANSPORT", words: /stream ended|^terminated|other side closed|ECONNRESET|ECONNREFUSED|premature close/i },
  { is: "BLOCKED", words: /content.?filter|refus|safety/i },
];

/** With no rule, a reply began well and then went wrong in some new way. */
export function findRule(complaint: Complaint): Rule | undefined {
  return RULES.find(
    ({ status, code, words, when }) =>
      (status?.(complaint.status) ?? true) &&
      (!code || complaint.codes.some((one) => code.test(one))) &&
      (!words || [complaint.words, ...complaint.codes].some((text) => words.test(text))) &&
      (when?.(complaint) ?? true),
  );
}

function saysOverflow({ codes, words }: Complaint): boolean {
  // The colon is there because one of Pi's patterns takes any text that starts with 413 for an overflow.
  return OVERFLOW_WORDING.some((wording) => wording.test(`:${codes.join(" ")}\n${words}`));
}

/** The tokens that an account may use in a minute, if the request alone had more. */
function findAllowance(words: string): number | undefined {
  const [, limit, requested] = /tokens per min.{0,20}Limit:? (\d+), Requested:? (\d+)/i.exec(words) ?? [];
  return Number(requested) > Number(limit) ? Number(limit) : undefined;
}

/** Each catches the window, and not the size of the request that stands beside it. */
const WINDOW_WORDING = [
  /\bn_ctx\W{1,3}(\d+)/,
  /(?:context|model|prompt|sequence|input) (?:length|size|window|limit)(?: is| of|:)?(?: only)? \(?(\d[\d,]*)(?![\d,]*(?: tokens)?\)? (?:exceeds|is |\+))/i,
  /(\d[\d,]*)(?: tokens)? maximum|(?:must be <=|less than|maximum number of tokens allowed|token limit:) \(?(\d+)/i,
  /(?:input length should be \[1, |max size: |prompt cannot exceed )(\d+)/i,
  /context limit: \d+ \+ \d+ (?:>|\\u003e) (\d+)/,
];
const SMALLEST_WINDOW = 256;

/** The context window, in tokens, that a refusal names. */
export function findNamedWindow(refusal: string): number | undefined {
  const named = WINDOW_WORDING.map((wording) => wording.exec(refusal)?.slice(1).find(Boolean))
    .map((digits) => Number(digits?.replaceAll(",", "")))
    .find((window) => window >= SMALLEST_WINDOW);
  return findAllowance(refusal) ?? named;
}
