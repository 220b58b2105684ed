import type { FinishReason } from "./script.ts";

/** Turns the parts of one reply into server-sent events. */
export interface Wire {
  start(inputTokens: number): string;
  delta(kind: "text" | "thinking", text: string): string;
  call(id: string, name: string, json: string): string;
  end(reason: FinishReason, inputTokens: number, outputTokens: number): string;
}

/** Arguments arrive in pieces, as they do from real providers. */
function halves(json: string): string[] {
  const middle = Math.floor(json.length / 2);
  return [json.slice(0, middle), json.slice(middle)];
}

export function openaiWire(model: string): Wire {
  let calls = 0;
  const event = (fields: object): string =>
    `data: ${JSON.stringify({ id: "chatcmpl-scripted", object: "chat.completion.chunk", model, ...fields })}\n\n`;
  const chunk = (delta: object, reason: string | null = null): string =>
    event({ choices: [{ index: 0, delta, finish_reason: reason }] });

  return {
    start: () => chunk({ role: "assistant", content: "" }),
    delta: (kind, text) => chunk(kind === "text" ? { content: text } : { reasoning_content: text }),
    call(id, name, json) {
      const index = calls++;
      const opening = chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] });
      const pieces = halves(json).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] }));
      return opening + pieces.join("");
    },
    end(reason, input, output) {
      const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
      return `${chunk({}, reason === "calls" ? "tool_calls" : reason)}${event({ choices: [], usage })}data: [DONE]\n\n`;
    },
  };
}

const ANTHROPIC_REASONS = { stop: "end_turn", length: "max_tokens", calls: "tool_use" };

export function anthropicWire(model: string): Wire {
  let index = -1;
  let openType: string | undefined;
  const event = (type: string, fields: object = {}): string =>
    `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  const blockDelta = (delta: object): string => event("content_block_delta", { index, delta });

  function closeBlock(): string {
    if (!openType) return "";
    const signature = openType === "thinking" ? blockDelta({ type: "signature_delta", signature: "scripted" }) : "";
    return signature + event("content_block_stop", { index });
  }

  function openBlock(type: string, fields: object): string {
    const closing = closeBlock();
    index += 1;
    openType = type;
    return closing + event("content_block_start", { index, content_block: { type, ...fields } });
  }

  return {
    start(input) {
      const usage = { input_tokens: input, output_tokens: 0 };
      const message = { id: "msg_scripted", type: "message", role: "assistant", model, content: [], usage };
      return event("message_start", { message });
    },
    delta(kind, text) {
      const opening = openType === kind ? "" : openBlock(kind, { [kind]: "" });
      return opening + blockDelta({ type: `${kind}_delta`, [kind]: text });
    },
    call(id, name, json) {
      const opening = openBlock("tool_use", { id, name, input: {} });
      const pieces = halves(json).map((piece) => blockDelta({ type: "input_json_delta", partial_json: piece }));
      return opening + pieces.join("");
    },
    end(reason, input, output) {
      const delta = { stop_reason: ANTHROPIC_REASONS[reason] };
      const usage = { input_tokens: input, output_tokens: output };
      return closeBlock() + event("message_delta", { delta, usage }) + event("message_stop");
    },
  };
}
