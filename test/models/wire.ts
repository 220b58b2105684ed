import { json } from "node:stream/consumers";
import { english } from "../../src/protocol/phrases/say.ts";
import { KEY, listen, OPENING, openModels } from "./setup.ts";

/** The providers' wire formats, written from their documentation and not from what Belay sends or expects. */
export const CHAT = "openai-completions";
export const RESPONSES = "openai-responses";
export const ANTHROPIC = "anthropic-messages";
export const GOOGLE = "google-generative-ai";

export const refuse = (status, body, headers = {}) => ({ status, body, headers });

/** A string goes on the wire as it is. */
export function stream(...events) {
  const frame = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
  const body = events.map((event) => (typeof event === "string" ? event : frame(event))).join("");
  return refuse(200, body, { "content-type": "text/event-stream" });
}

export const chunk = (delta, finish_reason = null, more = {}) => ({ choices: [{ delta, finish_reason }], ...more });

export const candidate = (parts, finishReason?, more = {}) => {
  return { candidates: [{ content: { role: "model", parts }, finishReason }], ...more };
};

export const claudeSays = (text, delta = { stop_reason: "end_turn" }, usage = { input_tokens: 9 }) => [
  { type: "message_start", message: { id: "msg_1", usage } },
  { type: "ping" },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta, usage: { output_tokens: 2 } },
  { type: "message_stop" },
];

export const responded = (items, response = {}) => [
  { type: "response.created", response: { id: "resp_1", error: null } },
  ...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
  { type: `response.${response.status ?? "completed"}`, response: { status: "completed", output: items, ...response } },
];

const HI = {
  [CHAT]: stream(": OPENROUTER PROCESSING\n\n", chunk({ content: "Hi" }, "stop"), "data: [DONE]\n\n"),
  [RESPONSES]: stream(...responded([{ type: "message", id: "msg_1", content: [{ type: "output_text", text: "Hi" }] }])),
  [ANTHROPIC]: stream(...claudeSays("Hi")),
  [GOOGLE]: stream(candidate([{ text: "Hi" }], "STOP")),
};

/** One route to a server that gives `answer(body, count)`, or else "Hi". */
export async function openWire(api, answer = () => undefined, { id = "lab", model = { id: "m1" }, ...route } = {}) {
  const bodies = [];
  const { origin } = await listen(async (request, response) => {
    if (request.method === "GET") return response.writeHead(404).end();
    bodies.push(await json(request));
    const { status, headers, body } = answer(bodies.at(-1), bodies.length) || HI[api];
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body, null, 2));
  });
  const routes = { [id]: { api, baseUrl: origin, accounts: [{ apiKeyEnv: "KEY_A" }], models: [model], ...route } };
  const { models, home, settings } = openModels({ routes }, { KEY_A: KEY });

  /** It stops at the first wait. */
  async function ask(messages = OPENING, request = {}) {
    const stop = new AbortController();
    const heard = { attempts: [], notices: [], retry: undefined };
    const reply = await models.request(
      { model: await models.resolve(), messages, sessionId: "session-1", signal: stop.signal, ...request },
      {
        onDelta() {},
        onAttempt: (attempt) => heard.attempts.push(attempt),
        onNotice: (notice) => heard.notices.push(english(notice)),
        onRetry(retry) {
          heard.retry = retry;
          stop.abort();
        },
      },
    );
    return { ...reply, ...heard };
  }
  return { ask, bodies, models, home, settings };
}
