import { BelayError } from "../protocol/failure.ts";

/** An eval that cannot be run as it was asked for. */
export function refusal(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_EVAL", message, hint });
}
