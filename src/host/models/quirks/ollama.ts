import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";

/**
 * Ollama's OpenAI endpoint drops the oldest messages of a long conversation, says nothing, and cannot be told otherwise.
 * Its own endpoint can. So Pi's chat requests are translated to that one, and its replies back.
 */

interface ChatRequest {
  model: string;
  messages: ChatMessage[];
  tools?: unknown[];
  max_tokens?: number;
  max_completion_tokens?: number;
  reasoning_effort?: string;
}

interface ChatMessage {
  role: string;
  content: string | { text?: string; image_url?: { url: string } }[] | null;
  reasoning?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

interface OllamaRequest {
  model: string;
  messages: object[];
  /** Whether to cut a prompt that is too long, and whether to make room for a reply by forgetting its start. */
  truncate: false;
  shift: false;
  options: { num_ctx: number | undefined };
}

interface OllamaChunk {
  message?: {
    content?: string;
    thinking?: string;
    tool_calls?: { id?: string; function: { name: string; arguments: unknown } }[];
  };
  error?: string;
  done?: boolean;
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

const THINKING: Record<string, string | false> = { none: false, minimal: "low", xhigh: "high" };

/** A request with no messages only loads the model. Any that differs from it in these fields would load it again. */
export function ollamaRequest(model: string, contextWindow: number | undefined): OllamaRequest {
  return { model, messages: [], truncate: false, shift: false, options: { num_ctx: contextWindow } };
}

/** `contextWindow` is the one to load the model with, if the person chose one. */
export function throughOllama(send: typeof fetch, root: string, contextWindow: number | undefined): typeof fetch {
  return async (_url, init) => {
    const body = JSON.stringify(translateRequest(JSON.parse(String(init?.body)), contextWindow));
    const response = await send(`${root}/api/chat`, { ...init, body });
    if (!response.ok || !response.body) return response;

    const events = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(translateReply())
      .pipeThrough(new TextEncoderStream());
    return new Response(events, { headers: { "content-type": "text/event-stream" } });
  };
}

/** For an Ollama that went unrecognised, such as one behind a proxy that passes on only `/v1`. */
export function isFromOllamaOpenAi(chunk: unknown): boolean {
  return (chunk as { system_fingerprint?: unknown } | null)?.system_fingerprint === "fp_ollama";
}

export function mayCutSilently({ name }: { name: string }): Text {
  return say("models.ollamaCuts", { name });
}

function translateRequest(request: ChatRequest, contextWindow: number | undefined): object {
  const calls = request.messages.flatMap(({ tool_calls = [] }) => tool_calls);
  const names = new Map(calls.map((call) => [call.id, call.function.name]));

  const messages = request.messages.map(({ role, content, reasoning, tool_calls, tool_call_id }) => {
    const parts = Array.isArray(content) ? content : [{ text: content ?? "" }];
    return {
      role: role === "developer" ? "system" : role,
      content: parts.flatMap(({ text }) => text ?? []).join("\n"),
      images: parts.flatMap(({ image_url }) => image_url?.url.split(",")[1] ?? []),
      thinking: reasoning,
      tool_calls: tool_calls?.map(({ id, function: call }) => {
        return { id, function: { name: call.name, arguments: JSON.parse(call.arguments) } };
      }),
      tool_call_id,
      tool_name: names.get(tool_call_id ?? ""),
    };
  });

  const base = ollamaRequest(request.model, contextWindow);
  const effort = request.reasoning_effort;
  return {
    ...base,
    messages,
    tools: request.tools,
    think: effort && (THINKING[effort] ?? effort),
    options: { ...base.options, num_predict: request.max_tokens ?? request.max_completion_tokens },
  };
}

/** From lines of JSON to OpenAI's events. */
function translateReply(): TransformStream<string, string> {
  let unfinished = "";
  let calls = 0;

  function translateChunk({ message, error, done, done_reason, ...counts }: OllamaChunk): object {
    if (error) return { error: { message: error } };

    const tool_calls = message?.tool_calls?.map(({ id, function: call }) => {
      return { index: calls++, id, function: { name: call.name, arguments: JSON.stringify(call.arguments ?? {}) } };
    });
    const delta = { content: message?.content, reasoning: message?.thinking, tool_calls };
    if (!done) return { choices: [{ delta }] };

    return {
      choices: [{ delta, finish_reason: done_reason === "stop" && calls > 0 ? "tool_calls" : done_reason }],
      usage: { prompt_tokens: counts.prompt_eval_count, completion_tokens: counts.eval_count },
    };
  }

  function transform(text: string, controller: TransformStreamDefaultController<string>): void {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";

    for (const line of lines.filter((candidate) => candidate.trim())) {
      controller.enqueue(`data: ${JSON.stringify(translateChunk(JSON.parse(line)))}\n\n`);
    }
  }

  return new TransformStream({ transform });
}
