import type { ServerResponse } from "node:http";
import type { AssistantMessage, ImageContent, Message, TextContent, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { emptyReply } from "../../../protocol/reply.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { ReplyOutput } from "../../run/meter.ts";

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
export const ChatRequest = z.object({
  messages: z.array(ChatMessage).min(1),
  tools: z.array(z.object({ function: Definition })).nullish(),
  stream: z.boolean().nullish(),
});
export type ChatRequest = z.infer<typeof ChatRequest>;

/** `recall` finds a reply by its first call's id. It has the thinking that some providers want back, which the wire drops. */
export function toTranscript(
  { messages, tools }: ChatRequest,
  model: ResolvedModel,
  recall: (callId: string) => AssistantMessage | undefined,
): Message[] {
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
      transcript.push(recall(calls[0]?.id ?? "") ?? { ...blank, content: [...blocks.filter(isText), ...calls] });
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
export class ChatResponse implements ReplyOutput {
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
    const calls = (stopReason === "length" ? [] : content)
      .filter((block) => block.type === "toolCall")
      .map(({ id, name, arguments: args }, index) => ({
        index,
        id,
        type: "function",
        function: { name, arguments: JSON.stringify(args) },
      }));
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

export function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  sendJson(response, status, { error: { type: "invalid_request_error", code, message } });
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
