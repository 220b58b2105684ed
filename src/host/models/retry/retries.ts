import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../../../protocol/failure.ts";
import type { Retry, RetryConfig } from "../../../protocol/retries.ts";
import type { RouteConfig } from "../../../protocol/route-config.ts";
import type { Cause } from "../../../protocol/usage.ts";
import type { Step } from "../attempt.ts";
import type { ModelReply } from "../models.ts";
import { failedReply } from "../replies.ts";
import type { Rotation } from "./rotation.ts";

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

export interface Verdict {
  reply: ModelReply;
  /** The route has nothing more to try, and another model may well do better. */
  isExhausted: boolean;
}

/** The transport and step layers, under one budget of count and time. Throws when it is stopped in a wait. */
export async function askWithRetries(step: Step, rotation: Rotation, firstCause: Cause): Promise<Verdict> {
  const { policy, request, listener } = step;
  let next = { cause: firstCause, waitedMs: 0, dueAt: 0 };
  let deadline: number | undefined;

  /** The clock starts at the first failure, so a long reply that breaks off near its end still gets its retries. */
  function hasTimeLeft(delayMs = 0): boolean {
    deadline ??= performance.now() + policy.totalSeconds * 1000;
    return performance.now() + delayMs <= deadline;
  }

  for (let retry = 1; ; retry++) {
    const { reply, hadOutput, retryAfterMs } = await rotation.askRound({ ...next, hasTimeLeft });
    const { failure } = reply;
    if (!failure || request.once || (hadOutput && !policy.afterOutput)) return { reply, isExhausted: false };
    if (!policy.codes.includes(failure.code)) return { reply, isExhausted: failure.code === "QUOTA" };

    const giveUp = (why: string, hint = failure.hint): Verdict => {
      const message = `${failure.message} ${why}`.trim();
      return { reply: failedReply(reply.message, { ...failure, message, hint }), isExhausted: true };
    };

    const askedMs = hadOutput ? undefined : retryAfterMs;
    const delayMs = askedMs ? Math.max(askedMs, policy.firstDelayMs) : backoffMs(policy, retry);
    if (askedMs && askedMs > policy.longestRetryAfterSeconds * 1000) {
      return giveUp("It asks for a longer wait than the route allows.", comeBack(askedMs));
    }
    if (retry > policy.maxRetries) return giveUp(countRetries(retry - 1));
    if (!hasTimeLeft(delayMs)) return giveUp(`The ${policy.totalSeconds} seconds for retries ran out.`);

    request.signal.throwIfAborted();
    const layer = hadOutput ? "step" : "transport";
    const { maxRetries } = policy;
    listener.onRetry({ retry, maxRetries, delayMs, layer, failure: summarise(failure), policyKey: policyKey(policy) });

    next = { cause: layer, waitedMs: delayMs, dueAt: Date.now() + delayMs };
    await sleep(delayMs, undefined, { signal: request.signal });
  }
}

function summarise({ code, status, requestId, message }: Failure): Retry["failure"] {
  return { class: code, status, requestId, message };
}

function countRetries(retries: number): string {
  return retries === 0 ? "" : `Gave up after ${retries} ${retries === 1 ? "retry" : "retries"}.`;
}

function comeBack(waitMs: number): string {
  const time = new Date(Date.now() + waitMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
  return `Try again after ${time}, or pick another route.`;
}
