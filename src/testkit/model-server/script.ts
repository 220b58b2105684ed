import type { LoggedRequest } from "./requests.ts";

/** One piece of a streamed reply. */
export type Part =
  | { kind: "text" | "thinking"; chunks: string[] }
  | { kind: "call"; name: string; args: unknown; id?: string }
  | { kind: "raw"; chunks: string[] }
  | { kind: "usage"; input: number; output: number }
  | { kind: "finish"; reason: FinishReason }
  | { kind: "cut"; how: "reset" | "end" }
  | { kind: "hang" }
  | Gate;

export type FinishReason = "stop" | "length" | "calls";

export interface Gate {
  kind: "gate";
  /** Resolves when a stream has sent everything before the gate. */
  reached: Promise<void>;
  release(): void;
  /** For the server: marks the gate as reached and resolves once it is released. */
  pass(): Promise<void>;
}

export type Answer =
  | Part
  | { kind: "reply"; parts: Part[] }
  | { kind: "fail"; status: number; body: unknown; headers: Record<string, string> };

export type Responder = (request: LoggedRequest) => Answer | Promise<Answer>;

/** What one request is answered with. */
export type Step = Answer | Responder;

/** Steps that are used up in order, or one function that answers every request that has tools. */
export type Script = Step[] | Responder;

/** Text. Each string is one delta; pass an array for very many. */
export function say(...chunks: (string | string[])[]): Part {
  return { kind: "text", chunks: chunks.flat() };
}

export function think(...chunks: (string | string[])[]): Part {
  return { kind: "thinking", chunks: chunks.flat() };
}

/** A tool call. A string for `args` is sent as it is, so it can be broken JSON. Ids are unique unless given. */
export function call(name: string, args: unknown = {}, id?: string): Part {
  return { kind: "call", name, args, id };
}

export function bash(command: string, more: Record<string, unknown> = {}): Part {
  return call("bash", { command, ...more });
}

export function read(path: string, range: { offset?: number; limit?: number } = {}): Part {
  return call("read", { path, ...range });
}

export function write(path: string, content: string): Part {
  return call("write", { path, content });
}

export function edit(path: string, oldText: string, newText: string): Part {
  return call("edit", { path, edits: [{ oldText, newText }] });
}

/** One reply of several parts: thinking, text, parallel calls, and faults between them. */
export function reply(...parts: Part[]): Answer {
  return { kind: "reply", parts };
}

/** An HTTP error. A string body is sent as it is, anything else as JSON. */
export function fail(
  status: number,
  body: unknown = { error: { message: `Scripted failure ${status}` } },
  headers: Record<string, string> = {},
): Answer {
  return { kind: "fail", status, body, headers };
}

/** Stops with no finish reason: `reset` drops the connection, `end` ends the response in good order. */
export function cut(how: "reset" | "end" = "reset"): Part {
  return { kind: "cut", how };
}

/** Sends nothing more until the client leaves. As a whole step, it sends not even headers. */
export function hang(): Part {
  return { kind: "hang" };
}

/** Holds a stream: `reply(say("a"), held, say("b"))`, then `await held.reached` and `held.release()`. */
export function gate(): Gate {
  const reached = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  return {
    kind: "gate",
    reached: reached.promise,
    release: () => released.resolve(),
    pass() {
      reached.resolve();
      return released.promise;
    },
  };
}

/** Strings go on the wire as they are, objects as `data:` events. A reply of only raw parts gets no framing. */
export function raw(...chunks: (string | object)[]): Part {
  const encode = (chunk: string | object): string =>
    typeof chunk === "string" ? chunk : `data: ${JSON.stringify(chunk)}\n\n`;
  return { kind: "raw", chunks: chunks.map(encode) };
}

/** The token counts to report, in place of an estimate from the sizes. */
export function usage(input: number, output: number): Part {
  return { kind: "usage", input, output };
}

export function finish(reason: FinishReason): Part {
  return { kind: "finish", reason };
}
