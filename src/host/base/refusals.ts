import { BelayError } from "../../protocol/failure.ts";

export function conflict(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "CONFLICT", message });
}

export function notFound(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "NOT_FOUND", message });
}
