import { z } from "zod";
import { type Dialect, type Problem, promptTokens, type WireReply, wireId } from "./dialect.ts";
import {
  type Block,
  FunctionTool,
  leftOut,
  parseArguments,
  Transcript,
  textBlocks,
  toolCall,
  urlBlocks,
} from "./transcript.ts";

const Part = z.object({
  type: z.string().default("text"),
  text: z.string().nullish(),
  image_url: z.object({ url: z.string() }).nullish(),
});
const Call = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });

const ChatMessage = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool"]),
  content: z.union([z.string(), z.array(Part)]).nullish(),
  tool_calls: z.array(Call).nullish(),
  tool_call_id: z.string().nullish(),
});

const ChatRequest = z.object({
  messages: z.array(ChatMessage).min(1),
  tools: z.array(z.object({ function: FunctionTool })).nullish(),
  response_format: z.object({ type: z.string(), json_schema: z.looseObject({}).nullish() }).nullish(),
  stream: z.boolean().nullish(),
});

/** OpenAI's chat completions. */
export const chat: Dialect = {
  overflow: "This model's maximum context length is exceeded.",
  refusal,

  read(body, _url, model) {
    const request = ChatRequest.parse(body);
    const head = { id: wireId("chatcmpl-"), created: Math.floor(Date.now() / 1000), model };

    return {
      transcript: toTranscript(request),
      streams: request.stream ?? false,

      whole(reply) {
        const { tool_calls, finish_reason, usage } = ending(reply);
        const reasoning_content = reply.thinking || undefined;
        const message = { role: "assistant", content: reply.text, reasoning_content, tool_calls };
        return { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage };
      },

      stream(events) {
        function send(delta: object, finish_reason: string | null = null, usage?: object): void {
          const choices = [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason }];
          events.send({ ...head, object: "chat.completion.chunk", choices, usage });
        }

        return {
          add: (kind, text) => send(kind === "text" ? { content: text } : { reasoning_content: text }),
          finish(reply) {
            const { tool_calls, finish_reason, usage } = ending(reply);
            if (tool_calls) send({ tool_calls });
            send({}, finish_reason, usage);
            events.send("[DONE]");
          },
          fail: (problem) => events.send(refusal(problem)),
        };
      },
    };
  },
};

function refusal({ code, message }: Problem): object {
  return { error: { type: "invalid_request_error", code, message } };
}

function toTranscript({ messages, tools, response_format: format }: z.infer<typeof ChatRequest>): Transcript {
  const transcript = new Transcript();
  for (const tool of tools ?? []) transcript.addTool(tool.function);

  for (const { role, content, tool_calls, tool_call_id } of messages) {
    const blocks = typeof content === "string" ? textBlocks(content) : (content ?? []).flatMap(toBlocks);
    const calls = (tool_calls ?? []).map(({ id, function: { name, arguments: text } }) => {
      return toolCall(id, name, parseArguments(text));
    });

    if (role === "assistant") transcript.addReply([...blocks, ...calls]);
    else if (role === "tool") transcript.addResult(tool_call_id ?? "", blocks);
    else if (role === "user") transcript.addUser(blocks);
    else transcript.addInstructions(blocks);
  }

  if (format?.type.startsWith("json")) transcript.askForJson(format.json_schema?.schema);
  return transcript;
}

function toBlocks({ type, text, image_url }: z.infer<typeof Part>): Block[] {
  if (image_url) return urlBlocks(image_url.url);
  return typeof text === "string" ? textBlocks(text) : leftOut(type);
}

function ending({ calls, cutShort, usage }: WireReply): {
  tool_calls?: object[];
  finish_reason: string;
  usage: object;
} {
  const listed = calls.map(({ id, name, arguments: args }, index) => {
    return { index, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
  });
  return {
    tool_calls: calls.length > 0 ? listed : undefined,
    finish_reason: calls.length > 0 ? "tool_calls" : cutShort ? "length" : "stop",
    usage: {
      prompt_tokens: promptTokens(usage),
      completion_tokens: usage.output,
      total_tokens: promptTokens(usage) + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
    },
  };
}
