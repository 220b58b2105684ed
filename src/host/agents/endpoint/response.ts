import type { ServerResponse } from "node:http";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ReplyOutput } from "../../run/meter.ts";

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
