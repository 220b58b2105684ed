import { expect, test } from "vitest";
import { readComplaint } from "../../src/host/models/complaints.ts";
import { findRule, RULES } from "../../src/host/models/failure-classes.ts";
import { backoffMs, policyOf } from "../../src/host/models/requester.ts";
import {
  ANTHROPIC,
  CHAT,
  candidate,
  chunk,
  claudeSays,
  GOOGLE,
  openWire,
  RESPONSES,
  refuse,
  responded,
  stream,
} from "./wire.ts";

const error = (message, fields = {}) => ({ error: { message, ...fields } });
const claude = (type, message, fields) => ({ type: "error", ...error(message, { type, ...fields }) });
const google = (code, status, message, ...details) => error(message, { code, status, details });
const relayed = (code, raw) => error("Provider returned error", { code, metadata: { raw, provider_name: "Other" } });
const cerebras = (message) => ({
  message,
  type: "too_many_tokens_error",
  param: "quota",
  code: "token_quota_exceeded",
});

const SPENT = "You exceeded your current quota, please check your plan and billing details.";
const gemini = (quotaId) =>
  google(429, "RESOURCE_EXHAUSTED", SPENT, { violations: [{ quotaId }] }, { retryDelay: "34s" });
const AZURE = error(
  "Requests have exceeded token rate limit of your current S0 pricing tier. Please retry after 6 seconds. Please go here: https://aka.ms/oai/quotaincrease",
  { code: "429" },
);
const groq = (words) => error(words, { type: "tokens", code: "rate_limit_exceeded" });
const OVERFLOW = "CONTEXT_WINDOW_EXCEEDED";

// biome-ignore format: a table
const EXAMPLES = [
  ["OpenAI: no credit", RESPONSES, refuse(429, error(SPENT, { type: "insufficient_quota", code: "insufficient_quota" })), "QUOTA"],
  ["OpenAI: a minute's tokens", RESPONSES, refuse(429, groq("Limit 30000, Used 29000, Requested 1500. Please try again in 1.2s.")), "RATE_LIMIT", 1200],
  ["OpenAI: when the limit resets", CHAT, refuse(429, groq("Slow down"), { "x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "7.5s", "x-ratelimit-reset-requests": "6m0s" }), "RATE_LIMIT", 7500],
  ["OpenAI: a project's limit", RESPONSES, refuse(429, error("Limit reached", { code: "project_spend_limit_exceeded" })), "QUOTA"],
  ["OpenAI: traffic that grows too fast", RESPONSES, refuse(429, error("Slow down", { type: "rate_limit_error", code: "slow_down" })), "RATE_LIMIT"],
  ["OpenAI: a bad key", RESPONSES, refuse(401, error("Incorrect API key provided", { code: "invalid_api_key" })), "AUTH"],
  ["OpenAI: a region", RESPONSES, refuse(403, error("Country not supported")), "AUTH"],
  ["OpenAI: a flagged prompt", RESPONSES, refuse(400, error("Your prompt was flagged", { code: "invalid_prompt" })), "BLOCKED"],
  ["OpenAI: no such model", RESPONSES, refuse(404, error("No such model", { code: "model_not_found" })), "INVALID_REQUEST"],
  ["OpenAI: a schema", CHAT, refuse(400, error("Invalid schema for function 'get_quota'")), "INVALID_REQUEST"],
  ["OpenAI: an overflow in a stream", RESPONSES, stream(claude("invalid_request_error", "Adjust it", { code: "context_length_exceeded" })), OVERFLOW],
  ["OpenAI: a failed response", RESPONSES, stream(...responded([], { status: "failed", ...error("It refused to run", { code: "server_error" }) })), "SERVER"],
  ["OpenAI: a filtered response", RESPONSES, stream(...responded([], { status: "incomplete", incomplete_details: { reason: "content_filter" } })), "BLOCKED"],
  ["Azure: a rate limit", CHAT, refuse(429, AZURE), "RATE_LIMIT", 6000],
  ["Azure: its wait in milliseconds", RESPONSES, refuse(429, AZURE, { "retry-after-ms": "1450", "retry-after": "2" }), "RATE_LIMIT", 1450],
  ["Azure: a rate limit in a stream", RESPONSES, stream(claude("too_many_requests", "Over the quota", { code: "no_capacity" })), "RATE_LIMIT"],
  ["Azure: a filtered prompt", CHAT, refuse(400, error("Filtered", { code: "content_filter", innererror: { code: "ResponsibleAIPolicyViolation" } })), "BLOCKED"],
  ["Azure: a filtered reply", CHAT, stream({ choices: [], prompt_filter_results: [] }, chunk({}, "content_filter")), "BLOCKED"],
  ["Anthropic: overloaded", ANTHROPIC, refuse(529, claude("overloaded_error", "Overloaded")), "SERVER"],
  ["Anthropic: overloaded in a stream", ANTHROPIC, stream(...claudeSays("Half").slice(0, 4), claude("overloaded_error", "Overloaded")), "SERVER"],
  ["Anthropic: a rate limit", ANTHROPIC, refuse(429, claude("rate_limit_error", "Over 30,000 input tokens per minute. Reduce the prompt length."), { "retry-after": "17" }), "RATE_LIMIT", 17_000],
  ["Anthropic: a rate limit in a stream", ANTHROPIC, stream(claude("rate_limit_error", "Error")), "RATE_LIMIT"],
  ["Anthropic: a key revoked in a stream", ANTHROPIC, stream(claude("authentication_error", "Error")), "AUTH"],
  ["Anthropic: a rejection in a stream", ANTHROPIC, stream(claude("invalid_request_error", "Bad block")), "INVALID_REQUEST"],
  ["Anthropic: the person's own limit", ANTHROPIC, refuse(400, claude("invalid_request_error", "You have reached your specified workspace API usage limits.")), "QUOTA"],
  ["Anthropic: the tier's limit", ANTHROPIC, refuse(429, claude("rate_limit_error", "Crossed", { details: { error_code: "enforced_spend_limit_reached" } })), "QUOTA"],
  ["Anthropic: no credit", ANTHROPIC, refuse(400, claude("invalid_request_error", "Your credit balance is too low")), "QUOTA"],
  ["Anthropic: too many bytes", ANTHROPIC, refuse(413, claude("request_too_large", "Request exceeds the maximum size")), OVERFLOW],
  ["Anthropic: a refusal", ANTHROPIC, stream(...claudeSays("I", { stop_reason: "refusal", stop_details: { explanation: "Against the policy" } })), "BLOCKED"],
  ["Anthropic: filtered output", ANTHROPIC, refuse(400, claude("invalid_request_error", "Output blocked by content filtering policy")), "BLOCKED"],
  ["Anthropic: a reply that fills the window", ANTHROPIC, stream(...claudeSays("I", { stop_reason: "model_context_window_exceeded" })), OVERFLOW],
  ["Gemini: a minute's quota", GOOGLE, refuse(429, gemini("GenerateContentInputTokensPerModelPerMinute-FreeTier")), "RATE_LIMIT", 34_000],
  ["Gemini: the same as OpenAI", CHAT, refuse(429, [gemini("GenerateRequestsPerMinutePerProjectPerModel")]), "RATE_LIMIT", 34_000],
  ["Gemini: a day's quota", GOOGLE, refuse(429, gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier")), "QUOTA"],
  ["Gemini: no capacity", GOOGLE, refuse(429, google(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota).")), "RATE_LIMIT"],
  ["Gemini: a bad key", GOOGLE, refuse(400, google(400, "INVALID_ARGUMENT", "API key not valid.", { reason: "API_KEY_INVALID" })), "AUTH"],
  ["Gemini: an overflow", GOOGLE, refuse(400, google(400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum number of tokens allowed (8).")), OVERFLOW],
  ["Gemini: overloaded in a stream", GOOGLE, stream(candidate([{ text: "Half" }]), google(503, "UNAVAILABLE", "The model is overloaded.")), "SERVER"],
  ["Gemini: a blocked prompt", GOOGLE, stream({ promptFeedback: { blockReason: "PROHIBITED_CONTENT" } }), "BLOCKED"],
  ["Gemini: recitation", GOOGLE, stream(candidate([], "RECITATION")), "BLOCKED"],
  ["Gemini: a malformed call", GOOGLE, stream(candidate([], "MALFORMED_FUNCTION_CALL")), "SERVER"],
  ["Gemini: nothing", GOOGLE, stream(candidate([{ text: "" }], "STOP")), "EMPTY_RESPONSE"],
  ["Gemini: no finish reason", GOOGLE, stream(candidate([{ text: "Half" }])), "TRANSPORT"],
  ["OpenRouter: another's overflow", CHAT, refuse(400, relayed(400, JSON.stringify(claude("invalid_request_error", "prompt is too long: 9 > 8")))), OVERFLOW],
  ["OpenRouter: the same as a 502", CHAT, refuse(502, relayed(502, "This model's maximum context length is 8192 tokens")), OVERFLOW],
  ["OpenRouter: another's rate limit", CHAT, refuse(429, relayed(429, JSON.stringify(gemini("RequestsPerMinute")))), "RATE_LIMIT", 34_000],
  ["OpenRouter: a rate limit in a stream", CHAT, stream(": OPENROUTER PROCESSING\n\n", chunk({}, "error", relayed(429, "Busy upstream"))), "RATE_LIMIT"],
  ["OpenRouter: an error in a choice", CHAT, stream({ choices: [{ delta: {}, finish_reason: "error", ...error("Pay up", { code: 402 }) }] }), "QUOTA"],
  ["OpenRouter: too much under way", CHAT, refuse(402, error("Over your available credits", { code: 402, metadata: { limit_source: "openrouter_in_flight_budget" } }), { "retry-after": "4" }), "RATE_LIMIT", 4000],
  ["OpenRouter: a guardrail", CHAT, refuse(403, error("Request blocked: prompt injection patterns detected", { code: 403 })), "BLOCKED"],
  ["OpenRouter: a timeout", CHAT, refuse(408, error("Timed out", { code: 408 })), "TIMEOUT"],
  ["OpenRouter: moderation", CHAT, refuse(403, error("Flagged", { code: 403, metadata: { reasons: ["x"], flagged_input: "y" } })), "BLOCKED"],
  ["OpenRouter: a key's limit", CHAT, refuse(403, error("Key limit exceeded (total limit)", { code: 403 })), "QUOTA"],
  ["OpenRouter: a day's free requests", CHAT, refuse(429, error("Rate limit exceeded: free-models-per-day", { code: 429 })), "QUOTA"],
  ["Groq: more than a minute allows", CHAT, refuse(413, groq("Request too large on tokens per minute (TPM): Limit 20, Requested 14368")), OVERFLOW],
  ["Groq: a 413 that passes", CHAT, refuse(413, groq("Rate limit on tokens per minute (TPM)"), { "retry-after": "3" }), "RATE_LIMIT", 3000],
  ["Groq: a day's tokens come back", CHAT, refuse(429, groq("Limit on tokens per day (TPD). Please try again in 0m41.5s.")), "RATE_LIMIT", 41_500],
  ["Groq: a bad call", CHAT, refuse(400, error("Failed to call a function", { type: "invalid_request_error", code: "tool_use_failed" })), "SERVER"],
  ["Groq: a limit on spending", CHAT, refuse(400, error("Blocked", { type: "invalid_request_error", code: "blocked_api_access" })), "QUOTA"],
  ["Groq: no capacity", CHAT, refuse(498, error("Flex tier capacity exceeded")), "SERVER"],
  ["Cerebras: a minute's tokens", CHAT, refuse(429, cerebras("Tokens per minute limit exceeded - too many tokens processed.")), "RATE_LIMIT"],
  ["Cerebras: a day's tokens", CHAT, refuse(429, cerebras("Tokens per day limit exceeded - too many tokens processed.")), "QUOTA"],
  ["DeepSeek: no balance", CHAT, refuse(402, error("Insufficient Balance")), "QUOTA"],
  ["DeepSeek: no capacity", CHAT, stream(": keep-alive\n\n", chunk({}, "insufficient_system_resource")), "SERVER"],
  ["DeepSeek: a filter", CHAT, refuse(400, error("Content Exists Risk", { type: "invalid_request_error" })), "BLOCKED"],
  ["xAI: a bad key", CHAT, refuse(400, { code: "Client specified an invalid argument", error: "Incorrect API key provided" }), "AUTH"],
  ["Alibaba: a minute's tokens", CHAT, refuse(429, error(`${SPENT} See error-code#token-limit`, { code: "insufficient_quota" })), "RATE_LIMIT"],
  ["llama.cpp: loading", CHAT, refuse(503, error("Loading model", { code: 503, type: "unavailable_error" })), "SERVER"],
  ["llama.cpp: full", CHAT, refuse(500, error("Context size has been exceeded.", { code: 500, type: "server_error" })), OVERFLOW],
  ["llama.cpp: an overflow in a stream", CHAT, stream('error: {"code":400,"message":"Too much","type":"exceed_context_size_error"}\n\n'), OVERFLOW],
  ["llama.cpp: no projector", CHAT, refuse(500, error("image input is not supported by this server", { code: 500, type: "server_error" })), "INVALID_REQUEST"],
  ["llama.cpp: no tools", CHAT, refuse(500, error("tools param requires --jinja flag", { code: 500, type: "server_error" })), "INVALID_REQUEST"],
  ["Ollama: its cloud's allowance", CHAT, refuse(429, { error: "you (me) have reached your session usage limit, please wait or upgrade to continue" }), "QUOTA"],
  ["Ollama: busy", CHAT, refuse(503, { error: "server busy, please try again" }), "SERVER"],
  ["Ollama: too little memory", CHAT, refuse(500, { error: "model requires more system memory (12.3 GiB) than is available (7.1 GiB)" }), "INVALID_REQUEST"],
  ["Alibaba: in arrears", CHAT, refuse(400, error("Access denied", { code: "Arrearage" })), "QUOTA"],
  ["Alibaba: tokens a minute, in its own API's words", CHAT, refuse(429, error("Allocated quota exceeded, please increase your quota limit.")), "RATE_LIMIT"],
  ["SiliconFlow: no balance", CHAT, refuse(403, { code: 30001, message: "Sorry, your account balance is insufficient" }), "QUOTA"],
  ["MiniMax: a bad key", CHAT, refuse(200, { base_resp: { status_code: 1004, status_msg: "login fail: Please carry the API secret key" } }), "AUTH"],
  ["Moonshot: a day's tokens", CHAT, refuse(429, error("Your account request reached organization TPD rate limit")), "QUOTA"],
  ["Cloudflare: a day's allowance", CHAT, refuse(429, { errors: [{ message: "you have used up your daily free allocation of 10,000 neurons" }] }), "QUOTA"],
  ["Together: an overflow", CHAT, refuse(403, error("Input token count + max_tokens parameter must be less than the context length")), OVERFLOW],
  ["LiteLLM: a spent budget", CHAT, refuse(400, error("Budget has been exceeded!", { type: "budget_exceeded" })), "QUOTA"],
  ["A proxy: an overflow behind it", CHAT, refuse(500, error("APIConnectionError: This model's maximum context length is 8192 tokens")), OVERFLOW],
  ["A proxy: too many bytes", CHAT, refuse(413, "<html><title>413 Request Entity Too Large</title></html>"), OVERFLOW],
  ["A proxy: a page", CHAT, refuse(524, "<html><title>A timeout occurred</title><p>Check your quota</html>"), "SERVER"],
  ["A proxy: a bare 429", CHAT, refuse(429, ""), "RATE_LIMIT"],
  ["A proxy: a broken stream", CHAT, stream(error("upstream: other side closed")), "TRANSPORT"],
  ["A proxy: a filter", CHAT, stream(error("Stopped for safety")), "BLOCKED"],
];

test.each(EXAMPLES)("%s", async (_, api, answer, code, waitMs) => {
  const { attempts, retry } = await (await openWire(api, () => answer)).ask();

  expect(attempts.at(-1).outcome).toBe(code);
  expect(retry !== undefined).toBe(policyOf({}).codes.includes(code));
  if (waitMs) expect(retry.delayMs).toBe(waitMs);
});

function complaintOf({ status, headers, body }) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const stopReason = /"stop_reason":"(\w+)"/.exec(text)?.[1];
  return readComplaint({ status, headers, body: text, tail: [Buffer.from(text)], stopReason }, "");
}

test("every rule has an example", () => {
  const used = EXAMPLES.map(([, , answer]) => findRule(complaintOf(answer)));
  expect(RULES.filter((rule) => !used.includes(rule))).toEqual([]);
});

test("the words shown are those of the provider behind a reseller", async () => {
  const answer = refuse(400, relayed(400, JSON.stringify(error("Unknown role"))));
  expect((await (await openWire(CHAT, () => answer)).ask()).failure.message).toBe(
    "lab rejected the request (HTTP 400): Unknown role.",
  );
});

test("a model that cannot call tools is not blamed on the route's address", async () => {
  const { ask } = await openWire(CHAT, () => refuse(400, { error: "gemma:2b does not support tools" }));
  expect((await ask()).failure.hint).toContain("can call tools");
});

test.each([
  ["the time that it names", refuse(429, error("Your 5-hour limit is reached"), { "retry-after": "7200" }), 7200],
  ["a cool-down, for Gemini's day", refuse(429, gemini("GenerateRequestsPerDayPerProjectPerModel")), 900],
  ["no time, for an empty balance", refuse(402, error("Insufficient Balance")), undefined],
])("a spent quota is worth asking again after %s", async (_, answer, seconds) => {
  const { code, retryAt } = (await (await openWire(CHAT, () => answer)).ask()).failure;

  expect(code).toBe("QUOTA");
  expect(retryAt && Math.round((retryAt - Date.now()) / 300_000) * 300).toBe(seconds);
});

test.each([
  [refuse(529, ""), 60],
  [refuse(429, cerebras("Tokens per minute limit exceeded")), 60],
  [refuse(500, ""), 8],
])("the retries outlast a minute where that helps", (answer, seconds) => {
  expect(backoffMs(policyOf({}), 5, complaintOf(answer)) / 1000 / seconds).toBeCloseTo(1, 0.6);
});
