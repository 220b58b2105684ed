import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { AssistantMessage, ImageContent, Message, TextContent, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { describeFailure, type Failure, messageOf, toFailure } from "../../../protocol/failure.ts";
import { emptyReply } from "../../../protocol/reply.ts";
import { listen } from "../../base/listen.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter, ReplyOutput } from "../../run/meter.ts";

const MAX_BODY_BYTES = 64 * 2 ** 20;
const OVERFLOW = "This model's maximum context length is exceeded.";

interface Serving {
  run: RunHandle;
  model: ResolvedModel;
  /** This run's replies by their first call's id, with the thinking that some providers want back and the wire drops. */
  replies: Map<string, AssistantMessage>;
}

/**
 * Gives one conversation's agent its model on loopback, so that it holds no key and gets the route's retries and budget.
 * It speaks OpenAI's chat completions, whatever the route behind it does.
 */
export class ModelEndpoint {
  readonly token = randomBytes(32).toString("base64url");
  /** With `/v1`. */
  baseUrl = "";
  /** Why the run's latest step failed, if it did. It says more than the agent's account of it. */
  failure: Failure | undefined;
  readonly #server = createServer();
  #serving: Serving | undefined;

  static async open(meter: Meter): Promise<ModelEndpoint> {
    const endpoint = new ModelEndpoint();
    endpoint.#server.on("request", (incoming, response) => {
      endpoint.#answer(meter, incoming, response).catch((error) => {
        if (response.headersSent) response.destroy();
        else refuse(response, 400, "INVALID_REQUEST", messageOf(error));
      });
    });
    endpoint.baseUrl = `http://127.0.0.1:${await listen(endpoint.#server, "127.0.0.1", {})}/v1`;
    return endpoint;
  }

  /** Requests are answered only during a run: until the result is disposed of. */
  serve(run: RunHandle, model: ResolvedModel): Disposable {
    const mine = { run, model, replies: new Map() };
    this.#serving = mine;
    this.failure = undefined;
    return {
      [Symbol.dispose]: () => {
        if (this.#serving === mine) this.#serving = undefined;
      },
    };
  }

  /** The arguments that the model gave a call in this run, for an agent that does not tell them. */
  argumentsOf(callId: string): unknown {
    const blocks = [...(this.#serving?.replies.values() ?? [])].flatMap(({ content }) => content);
    return blocks.filter((block) => block.type === "toolCall").findLast(({ id }) => id === callId)?.arguments;
  }

  close(): void {
    this.#serving = undefined;
    this.#server.close().closeAllConnections();
  }

  async #answer(meter: Meter, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url, headers } = incoming;
    const { authorization = "" } = headers;
    if (!isSame(authorization, `Bearer ${this.token}`)) return refuse(response, 401, "AUTH", "Wrong token.");
    if (method !== "POST" || url !== "/v1/chat/completions") {
      return refuse(response, 404, "NOT_FOUND", "Only POST /v1/chat/completions is served.");
    }
    if (!(Number(headers["content-length"]) <= MAX_BODY_BYTES)) {
      return refuse(response, 413, "TOO_LARGE", `A request needs a Content-Length of at most ${MAX_BODY_BYTES}.`);
    }

    const request = ChatRequest.parse(await json(incoming));
    if (!this.#serving) return refuse(response, 403, "NO_RUN", "The model can be asked only during a turn.");

    const { run, model, replies } = this.#serving;
    const messages = toTranscript(request, this.#serving);
    const output = new ChatResponse(response, model.choice.useModel, request.stream ?? false);
    // One with no tools is the agent's own errand, such as a title or a summary.
    const purpose = request.tools?.length ? "reply" : "nested";
    const level = run.conversation().extra.thinking ?? "medium";
    const reasoning = purpose === "reply" && model.definition.reasoning && level !== "off" ? level : undefined;

    const reply = await run.track(meter.ask(run, { purpose, model, messages, reasoning }, output)).catch((error) => {
      run.end({ outcome: "failed", failure: toFailure(error) });
      throw error;
    });
    // The agent keeps the reply, so no commit follows that the request's record could share.
    run.orEnd(() => run.flush());
    if (purpose === "reply") this.failure = reply.failure;

    if (reply.failure?.code === "CONTEXT_WINDOW_EXCEEDED") return output.fail("context_length_exceeded", OVERFLOW);
    if (reply.failure) return output.fail(reply.failure.code, describeFailure(reply.failure));
    if (reply.message.stopReason === "aborted") return output.fail("STOPPED", "The turn has ended.");

    const call = reply.message.content.find((block) => block.type === "toolCall");
    if (call) replies.set(call.id, reply.message);
    output.finish(reply.message);
  }
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}

/** Variables that keep an agent's requests to the endpoint, and their token, away from a proxy. */
export function bypassProxy(env: NodeJS.ProcessEnv): Record<string, string> {
  const direct = [env.NO_PROXY ?? env.no_proxy, "127.0.0.1"].filter(Boolean).join(",");
  return { NO_PROXY: direct, no_proxy: direct };
}

const Part = z.looseObject({ text: z.string().optional(), image_url: z.object({ url: z.string() }).optional() });
const Content = z.union([z.string(), z.array(Part)]).nullish();
const Call = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });

const ChatMessage = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool"]),
  content: Content,
  tool_calls: z.array(Call).nullish(),
  tool_call_id: z.string().nullish(),
});
type ChatMessage = z.infer<typeof ChatMessage>;

const Definition = z.object({
  name: z.string(),
  description: z.string().default(""),
  parameters: z.record(z.string(), z.unknown()).default({ type: "object", properties: {} }),
});

/** What Belay reads of OpenAI's chat request. The model is the conversation's, whichever is named. */
const ChatRequest = z.object({
  messages: z.array(ChatMessage).min(1),
  tools: z.array(z.object({ function: Definition })).nullish(),
  stream: z.boolean().nullish(),
});
type ChatRequest = z.infer<typeof ChatRequest>;

function toTranscript({ messages, tools }: ChatRequest, { model, replies }: Serving): Message[] {
  const isSystem = ({ role }: ChatMessage): boolean => role === "system" || role === "developer";
  const prompt = messages.filter(isSystem).flatMap(({ content }) => toBlocks(content).filter(isText));
  const toolsAdded = tools?.map((tool) => tool.function);
  const transcript: Message[] = [{ role: "system", content: prompt, toolsAdded, timestamp: 0 }];
  const toolNames = new Map<string, string>();

  for (const { role, content, tool_calls, tool_call_id } of messages.filter((message) => !isSystem(message))) {
    const blocks = toBlocks(content);
    if (role === "assistant") {
      const calls = (tool_calls ?? []).map(toCall);
      for (const { id, name } of calls) toolNames.set(id, name);
      const blank = emptyReply(model.definition, calls.length > 0 ? "toolUse" : "stop");
      transcript.push(replies.get(calls[0]?.id ?? "") ?? { ...blank, content: [...blocks.filter(isText), ...calls] });
    } else if (role === "tool") {
      const toolCallId = tool_call_id ?? "";
      const toolName = toolNames.get(toolCallId) ?? "";
      transcript.push({ role: "toolResult", toolCallId, toolName, content: blocks, isError: false, timestamp: 0 });
    } else {
      transcript.push({ role: "user", content: blocks, timestamp: 0 });
    }
  }
  return transcript;
}

/** An image that is only an address stays text: Belay fetches nothing for an agent. */
function toBlocks(content: ChatMessage["content"]): (TextContent | ImageContent)[] {
  const parts: z.infer<typeof Part>[] = typeof content === "string" ? [{ text: content }] : (content ?? []);
  return parts.flatMap(({ text, image_url }): (TextContent | ImageContent)[] => {
    const [, mimeType, data] = /^data:(image\/[\w.+-]+);base64,(.*)$/s.exec(image_url?.url ?? "") ?? [];
    if (mimeType && data) return [{ type: "image", mimeType, data }];

    const words = text ?? image_url?.url;
    return words ? [{ type: "text", text: words }] : [];
  });
}

function toCall({ id, function: { name, arguments: text } }: z.infer<typeof Call>): ToolCall {
  return { type: "toolCall", id, name, arguments: JSON.parse(text || "{}") };
}

function isText(block: TextContent | ImageContent): block is TextContent {
  return block.type === "text";
}

const BEGINS_AGAIN = "\n\n[The reply broke off here, and begins again.]\n\n";

/** One reply in OpenAI's chat format. Calls are sent only at its end, so an agent never sees one that was cut off. */
class ChatResponse implements ReplyOutput {
  readonly #response: ServerResponse;
  readonly #streams: boolean;
  readonly #head: object;
  #textSent = false;

  constructor(response: ServerResponse, model: string, streams: boolean) {
    this.#response = response;
    this.#streams = streams;
    this.#head = { id: `chatcmpl-${crypto.randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
  }

  onDelta(kind: "text" | "thinking", _block: number, text: string): void {
    if (!this.#streams) return;
    this.#textSent ||= kind === "text";
    this.#sendDelta(kind === "text" ? { content: text } : { reasoning_content: text });
  }

  /** The format has no way to take text back. */
  restart(): void {
    if (this.#textSent) this.#sendDelta({ content: BEGINS_AGAIN });
    this.#textSent = false;
  }

  finish({ content, stopReason, usage: { input, output, cacheRead, cacheWrite } }: AssistantMessage): void {
    const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
    const made = stopReason === "length" ? [] : content.filter((block) => block.type === "toolCall");
    const calls = made.map(({ id, name, arguments: args }, index) => {
      return { index, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
    });
    const tool_calls = calls.length > 0 ? calls : undefined;
    const finish_reason = tool_calls ? "tool_calls" : stopReason === "length" ? "length" : "stop";

    const prompt_tokens = input + cacheRead + cacheWrite;
    const usage = {
      prompt_tokens,
      completion_tokens: output,
      total_tokens: prompt_tokens + output,
      prompt_tokens_details: { cached_tokens: cacheRead },
    };

    if (!this.#streams) {
      const choices = [{ index: 0, message: { role: "assistant", content: text, tool_calls }, finish_reason }];
      sendJson(this.#response, 200, { ...this.#head, object: "chat.completion", choices, usage });
      return;
    }

    this.#sendDelta({ content: this.#textSent ? undefined : text, tool_calls });
    this.#send({ choices: [{ index: 0, delta: {}, finish_reason }], usage });
    this.#response.end("data: [DONE]\n\n");
  }

  /** Belay has made its retries, so the status is one that no client tries again. */
  fail(code: string, message: string): void {
    if (this.#response.headersSent) this.#response.end(`data: ${JSON.stringify({ error: { code, message } })}\n\n`);
    else refuse(this.#response, 400, code, message);
  }

  #sendDelta(delta: object): void {
    this.#send({ choices: [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason: null }] });
  }

  #send(fields: object): void {
    if (!this.#response.headersSent) this.#response.writeHead(200, { "content-type": "text/event-stream" });
    this.#response.write(`data: ${JSON.stringify({ ...this.#head, object: "chat.completion.chunk", ...fields })}\n\n`);
  }
}

function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  sendJson(response, status, { error: { type: "invalid_request_error", code, message } });
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
