import { messageOf } from "../../protocol/failure.ts";

/** Undici says only "fetch failed", and keeps the reason in a chain of causes. */
export function rootCause(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner instanceof Error ? rootCause(inner) : messageOf(error);
}
