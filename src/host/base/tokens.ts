import { hash, timingSafeEqual } from "node:crypto";

/** It takes the same time wherever the two differ, and whatever their lengths. */
export function isSameToken(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}
