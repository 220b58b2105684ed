import type { ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import {
  type Dialect,
  type EventStream,
  type Problem,
  type Prose,
  type ReplyStream,
  type WireReply,
  wireId,
} from "./dialect.ts";
import { type Block, dataBlocks, Fields, leftOut, Transcript, textBlocks, toolCall, urlBlocks } from "./transcript.ts";

/** Claude's agent opens its prompt with this line, which changes, and would spoil the cache of all that follows. */
const BILLING_LINE = "x-anthropic-billing-header:";
const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
};

const Part = z.looseObject({ type: z.string(), text: z.string().nullish() });
type Part = z.infer<typeof Part>;
const Content = z.union([z.string().transform((text): Part[] => [{ type: "text", text }]), z.array(Part)]);

const Source = z.object({ type: z.string(), media_type: z.string(), data: z.string(), url: z.string() }).partial();
const ToolUse = z.object({ id: z.string(), name: z.string(), input: z.unknown() });
const ToolResult = z.object({ tool_use_id: z.string(), content: Content.nullish(), is_error: z.boolean().nullish() });
const Format = z.object({ schema: Fields }).nullish();

const MessagesRequest = z.object({
  system: Content.nullish(),
  messages: z.array(z.object({ role: z.enum(["system", "user", "assistant"]), content: Content })).min(1),
  tools: z
    .array(z.object({ name: z.string().nullish(), description: z.string().nullish(), input_schema: Fields.nullish() }))
    .nullish(),
  output_config: z.object({ format: Format }).nullish(),
  stream: z.boolean().nullish(),
});

/** Anthropic's Messages API. */
export const anthropic: Dialect = {
  overflow: "prompt is too long: it exceeds the model's context window.",
  refusal,

  read(body, _url, model) {
    const request = MessagesRequest.parse(body);
    const head = { id: wireId("msg_"), type: "message", role: "assistant", model, stop_sequence: null };

    return {
      transcript: toTranscript(request),
      streams: request.stream ?? false,
      whole(reply) {
        const said = (["thinking", "text"] as const).filter((kind) => reply[kind]);
        const content = [...said.map((kind) => proseBlock(kind, reply[kind])), ...reply.calls.map(callBlock)];
        return { ...head, content, ...ending(reply) };
      },
      stream: (events, estimatePrompt) => new MessageStream(events, head, estimatePrompt()),
    };
  },
};

function refusal({ status, message }: Problem): object {
  return { type: "error", error: { type: ERROR_TYPES[status] ?? "invalid_request_error", message } };
}

function toTranscript({ system, messages, tools, output_config }: z.infer<typeof MessagesRequest>): Transcript {
  const transcript = new Transcript();
  transcript.addInstructions((system ?? []).filter(({ text }) => !text?.startsWith(BILLING_LINE)).flatMap(toBlocks));

  // One without a schema is a tool that the vendor would run itself.
  for (const { name, description, input_schema: parameters } of tools ?? []) {
    if (name && parameters) transcript.addTool({ name, description, parameters });
  }

  for (const { role, content } of messages) {
    for (const part of content.filter(({ type }) => type === "tool_result")) {
      const result = ToolResult.parse(part);
      transcript.addResult(result.tool_use_id, (result.content ?? []).flatMap(toBlocks), result.is_error ?? false);
    }

    const blocks = content.flatMap(toBlocks);
    const uses = content.filter(({ type }) => type === "tool_use").map((part) => ToolUse.parse(part));
    const calls = uses.map(({ id, name, input }) => toolCall(id, name, input));
    if (role === "assistant") transcript.addReply([...blocks, ...calls]);
    else if (role === "user") transcript.addUser(blocks);
    else transcript.addInstructions(blocks);
  }

  if (output_config?.format) transcript.askForJson(output_config.format.schema);
  return transcript;
}

/** Thinking is passed over, since the reply that it belongs to is restored whole. */
function toBlocks(part: Part): Block[] {
  switch (part.type) {
    case "text":
      return textBlocks(part.text);
    case "image":
    case "document": {
      const { type, media_type, data, url } = Source.parse(part.source);
      if (type === "text") return textBlocks(data);
      if (media_type && data) return dataBlocks(media_type, data);
      return url ? urlBlocks(url) : leftOut(part.type);
    }
    case "tool_reference":
      return textBlocks(`Loaded: ${part.tool_name}.`);
    case "thinking":
    case "redacted_thinking":
    case "tool_use":
    case "tool_result":
      return [];
    default:
      return leftOut(part.type);
  }
}

function proseBlock(kind: Prose, text: string): object {
  return kind === "text" ? { type: "text", text } : { type: "thinking", thinking: text, signature: "" };
}

function callBlock({ id, name, arguments: input }: ToolCall): object {
  return { type: "tool_use", id, name, input };
}

function ending({ calls, cutShort, usage }: WireReply): { stop_reason: string; usage: object } {
  return {
    stop_reason: calls.length > 0 ? "tool_use" : cutShort ? "max_tokens" : "end_turn",
    usage: {
      input_tokens: usage.input,
      output_tokens: usage.output,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
    },
  };
}

class MessageStream implements ReplyStream {
  readonly #events: EventStream;
  #index = 0;
  #open: Prose | "call" | undefined;

  /** The real count follows at the end, but some agents read only this one, and compact by it. */
  constructor(events: EventStream, head: object, promptTokens: number) {
    this.#events = events;
    const usage = { input_tokens: promptTokens, output_tokens: 0 };
    this.#send("message_start", { message: { ...head, content: [], stop_reason: null, usage } });
  }

  add(kind: Prose, text: string): void {
    if (this.#open !== kind) this.#openBlock(kind, proseBlock(kind, ""));
    this.#sendDelta({ type: `${kind}_delta`, [kind]: text });
  }

  finish(reply: WireReply): void {
    for (const call of reply.calls) {
      this.#openBlock("call", callBlock({ ...call, arguments: {} }));
      this.#sendDelta({ type: "input_json_delta", partial_json: JSON.stringify(call.arguments) });
    }
    this.#closeBlock();

    const { stop_reason, usage } = ending(reply);
    this.#send("message_delta", { delta: { stop_reason, stop_sequence: null }, usage });
    this.#send("message_stop", {});
  }

  fail(problem: Problem): void {
    this.#send("error", refusal(problem));
  }

  #openBlock(kind: Prose | "call", block: object): void {
    this.#closeBlock();
    this.#open = kind;
    this.#send("content_block_start", { index: this.#index, content_block: block });
  }

  #closeBlock(): void {
    if (this.#open) this.#send("content_block_stop", { index: this.#index++ });
    this.#open = undefined;
  }

  #sendDelta(delta: object): void {
    this.#send("content_block_delta", { index: this.#index, delta });
  }

  #send(type: string, fields: object): void {
    this.#events.send({ type, ...fields }, type);
  }
}
