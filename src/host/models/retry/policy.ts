import type { RetryConfig } from "../../../protocol/retries.ts";
import type { RouteConfig } from "../../../protocol/route-config.ts";

const JITTER = 0.1;
const ALWAYS_RETRIED = ["EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "TIMEOUT", "TRANSPORT"];

export interface Policy extends Readonly<Required<Omit<RetryConfig, "alsoRetry">>> {
  /** The classes that are retried, sorted. */
  readonly codes: readonly string[];
}

const DEFAULTS: Required<RetryConfig> = {
  maxRetries: 5,
  alsoRetry: [],
  firstDelayMs: 500,
  longestDelayMs: 10_000,
  totalSeconds: 300,
  longestRetryAfterSeconds: 60,
  longestReplySeconds: 3600,
  coolDownSeconds: 900,
  afterOutput: true,
};

const PRESETS: Record<NonNullable<RouteConfig["preset"]>, RetryConfig> = {
  // Now and then this gateway answers a valid request with a 400.
  codebuddy: { maxRetries: 2, alsoRetry: ["INVALID_REQUEST"], afterOutput: false },
};

export function policyOf({ preset, retry }: RouteConfig): Policy {
  const base = { ...DEFAULTS, ...(preset && PRESETS[preset]) };
  const { alsoRetry, ...limits } = { ...base, ...retry };
  const codes = [...new Set([...ALWAYS_RETRIED, ...base.alsoRetry, ...alsoRetry])].sort();
  return Object.freeze({ ...limits, codes: Object.freeze(codes) });
}

export function policyKey({ maxRetries, codes, firstDelayMs, longestDelayMs }: Policy): string {
  return JSON.stringify(["normal", maxRetries, codes, firstDelayMs, longestDelayMs, JITTER]);
}

/** `retry` counts from 1. */
export function backoffMs({ firstDelayMs, longestDelayMs }: Policy, retry: number): number {
  const plain = Math.min(firstDelayMs * 2 ** (retry - 1), longestDelayMs);
  return Math.round(plain * (1 + JITTER * (2 * Math.random() - 1)));
}
