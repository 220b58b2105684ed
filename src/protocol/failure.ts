import { z } from "zod";
import { FieldProblem } from "./fields.ts";
import type { Text } from "./phrases/fill.ts";
import { english, PhrasedError, say, sentences, textIn, type Unworded, worded } from "./phrases/say.ts";
import { Phrases } from "./phrases/schema.ts";

export const Layer = z.enum([
  "usage",
  "config",
  "provider",
  "agent",
  "bridge",
  "tool",
  "extension",
  "skill",
  "policy",
  "recovery",
  "audit",
  "sandbox",
  "store",
  "host",
]);
export type Layer = z.infer<typeof Layer>;

/** Something that went wrong, in the form that is stored and shown. */
export const Failure = z.object({
  layer: Layer.describe("The part that is at fault"),
  code: z.string().describe("Stable, for programs: NOT_FOUND, BUSY, AUTH, AGENT_EXITED, …"),
  message: z.string().describe("What happened"),
  hint: z.string().optional().describe("What to do next"),
  status: z.number().optional().describe("The provider's HTTP status"),
  requestId: z.string().optional().describe("The provider's request id"),
  retryAt: z.number().optional().describe("When the provider said to ask again"),
  fields: z.array(FieldProblem).optional().describe("The values of the request that it is about"),
  phrases: Phrases,
});
export type Failure = z.infer<typeof Failure>;

export type NewFailure = Unworded<Failure, "message" | "hint">;

/** A failure that a person can act on. It is shown as one line, never with a stack trace. */
export class BelayError extends Error {
  readonly failure: Failure;

  constructor(given: NewFailure, options?: ErrorOptions) {
    const failure = worded(given);
    super(describeFailure(failure), options);
    this.name = "BelayError";
    this.failure = failure;
  }
}

export function failureText(failure: Failure): Text {
  const { requestId: id } = failure;
  return sentences(textIn(failure, "message"), textIn(failure, "hint"), id && say("system.requestId", { id }));
}

export function describeFailure(failure: Failure): string {
  return english(failureText(failure));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error's message, as a part for a phrase. */
export function causeOf(error: unknown): Text {
  if (error instanceof BelayError) return failureText(error.failure);
  return error instanceof PhrasedError ? error.text : messageOf(error);
}

/** What is not a `BelayError` was not foreseen. It is charged to the layer that caught it, unless SQLite threw it. */
export function toFailure(error: unknown, layer: Layer = "host"): Failure {
  if (error instanceof BelayError) return error.failure;
  if ((error as { code?: unknown } | undefined)?.code === "ERR_SQLITE_ERROR") {
    const message = say("system.databaseRefused", { cause: messageOf(error) });
    return worded({ layer: "store", code: "DATABASE_FAILED", message });
  }
  return worded({ layer, code: "INTERNAL", message: causeOf(error) });
}

/** What was asked for cannot be done as it was asked. */
export function usageError(code: string, message: Text, hint?: Text): BelayError {
  return new BelayError({ layer: "usage", code, message, ...(hint !== undefined && { hint }) });
}

export function conflict(message: Text, hint?: Text): BelayError {
  return usageError("CONFLICT", message, hint);
}

export function notFound(message: Text, hint?: Text): BelayError {
  return usageError("NOT_FOUND", message, hint);
}
