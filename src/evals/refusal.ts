import { BelayError } from "../protocol/failure.ts";
import type { Text } from "../protocol/phrases/fill.ts";

/** An eval that cannot be run as it was asked for. */
export function refusal(message: string, hint?: Text): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_EVAL", message, hint });
}
