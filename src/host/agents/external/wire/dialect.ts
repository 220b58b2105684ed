import type { ServerResponse } from "node:http";
import type { ToolCall, Usage } from "@earendil-works/pi-ai";
import type { Transcript } from "./transcript.ts";

/** One vendor's format of requests and replies. */
export interface Dialect {
  /** Throws if the body is not of this format. The model is the conversation's, whichever the body names. */
  read(body: unknown, url: URL, model: string): Exchange;
  refusal(problem: Problem): object;
  /** The vendor's own words for a request that is too long, by which its agents know to compact. */
  overflow: string;
}

/** One request, and the ways to answer it. */
export interface Exchange {
  transcript: Transcript;
  streams: boolean;
  whole(reply: WireReply): object;
  /** Begins the stream. The provider has not counted the request's tokens yet. */
  stream(events: EventStream, estimatePrompt: () => number): ReplyStream;
}

/** Calls are sent only at the end, so an agent never sees one that was cut off. */
export interface ReplyStream {
  add(kind: Prose, text: string): void;
  /** The reply's text has all been added. */
  finish(reply: WireReply): void;
  fail(problem: Problem): void;
}

export type Prose = "text" | "thinking";

/** What an agent is told of a reply. */
export interface WireReply {
  text: string;
  thinking: string;
  calls: ToolCall[];
  /** It met the limit on output. */
  cutShort: boolean;
  usage: Usage;
}

export interface Problem {
  status: number;
  code: string;
  message: string;
}

export const OVERFLOW_CODE = "context_length_exceeded";

export class EventStream {
  readonly #response: ServerResponse;

  constructor(response: ServerResponse) {
    this.#response = response.writeHead(200, { "content-type": "text/event-stream" });
  }

  send(data: object | "[DONE]", name?: string): void {
    const text = typeof data === "string" ? data : JSON.stringify(data);
    this.#response.write(`${name ? `event: ${name}\n` : ""}data: ${text}\n\n`);
  }
}

export function promptTokens({ input, cacheRead, cacheWrite }: Usage): number {
  return input + cacheRead + cacheWrite;
}

export function wireId(prefix: string): string {
  return `${prefix}${crypto.randomUUID().replaceAll("-", "")}`;
}
