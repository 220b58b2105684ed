import type { ServerResponse } from "node:http";
import type { LoggedRequest } from "./requests.ts";
import type { Answer, Part } from "./script.ts";
import { anthropicWire, openaiWire } from "./wire.ts";

const CHARACTERS_PER_TOKEN = 4;

export interface Exchange {
  request: LoggedRequest;
  response: ServerResponse;
  nextCallId(): string;
  /** Drops the connection from the server's side. */
  reset(): void;
}

export async function sendAnswer(answer: Answer, exchange: Exchange): Promise<void> {
  if (answer.kind === "fail") return sendBody(exchange.response, answer.status, answer.body, answer.headers);
  if (answer.kind === "hang") return;
  await stream(answer.kind === "reply" ? answer.parts : [answer], exchange);
}

export function sendBody(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  const isText = typeof body === "string";
  response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json", ...headers });
  response.end(isText ? body : JSON.stringify(body));
}

async function stream(parts: Part[], { request, response, nextCallId, reset }: Exchange): Promise<void> {
  const wire = request.format === "openai" ? openaiWire(request.model) : anthropicWire(request.model);
  const framed = parts.length === 0 || parts.some((part) => part.kind !== "raw");
  const tokens = parts.find((part) => part.kind === "usage") ?? {
    input: estimateTokens(request.body),
    output: estimateTokens(parts),
  };

  response.writeHead(200, { "content-type": "text/event-stream" });
  if (framed) response.write(wire.start(tokens.input));

  for (const part of parts) {
    switch (part.kind) {
      case "text":
      case "thinking":
        for (const chunk of part.chunks) response.write(wire.delta(part.kind, chunk));
        break;
      case "call": {
        const json = typeof part.args === "string" ? part.args : JSON.stringify(part.args);
        response.write(wire.call(part.id ?? nextCallId(), part.name, json));
        break;
      }
      case "raw":
        for (const chunk of part.chunks) response.write(chunk);
        break;
      case "gate":
        await part.pass();
        break;
      case "hang":
        return;
      case "cut":
        // A comment, whose callback tells that all before it has left.
        if (part.how === "reset") response.write(":\n\n", reset);
        else response.end();
        return;
    }
  }

  const hasCalls = parts.some((part) => part.kind === "call");
  const reason = parts.find((part) => part.kind === "finish")?.reason ?? (hasCalls ? "calls" : "stop");
  response.end(framed ? wire.end(reason, tokens.input, tokens.output) : undefined);
}

function estimateTokens(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
}
