import { setTimeout as sleep } from "node:timers/promises";
import type { Api, AssistantMessage, Message, Model } from "@earendil-works/pi-ai";
import { type Failure, toFailure } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, sentences, textIn, worded } from "../../protocol/phrases/say.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { RetryConfig } from "../../protocol/retries.ts";
import type { RouteConfig } from "../../protocol/route-config.ts";
import type { Cause } from "../../protocol/usage.ts";
import type { Step } from "./attempt.ts";
import type { Complaint } from "./complaints.ts";
import type { ModelParts } from "./create.ts";
import { PER_MINUTE } from "./failure-classes.ts";
import { fitImages } from "./image-budget.ts";
import type { ModelReply, ModelRequest, ReplyListener } from "./models.ts";
import { abortedReply, failedOutright, failedReply } from "./replies.ts";
import { Rotation } from "./rotation.ts";
import { describeTarget, type Target } from "./routes.ts";

/** A fallback model is seldom used, so its key or its name may have gone stale unnoticed. The next one is then tried. */
const UNUSABLE = ["AUTH", "INVALID_REQUEST"];
const LIMITS = ["QUOTA", "RATE_LIMIT"];

/** Gets one reply: from the model that was asked for or, when its route is exhausted, from a fallback model. */
export class Requester {
  readonly #parts: ModelParts;
  readonly #find: (ref: string) => Promise<Target>;

  constructor(parts: ModelParts, find: (ref: string) => Promise<Target>) {
    this.#find = find;
    this.#parts = parts;
  }

  async request(request: ModelRequest, listener: ReplyListener): Promise<ModelReply> {
    const { definition } = request.model;
    const reply = await this.#askInTurn(request, listener).catch((error) => {
      if (request.signal.aborted) return abortedReply(emptyReply(definition, "aborted"));
      return failedOutright(definition, toFailure(error));
    });
    if (!reply.failure) return reply;

    // Pi compacts only after an overflow of the session's own model. A failed reply is never sent to any model, while a
    // good one keeps its author's ids, by which Pi keeps its thinking and signatures from the others.
    const { api, provider, id: model } = definition;
    return { ...reply, message: { ...reply.message, api, provider, model } };
  }

  async #askInTurn(request: ModelRequest, listener: ReplyListener): Promise<ModelReply> {
    const { settings, windows, cooldowns } = this.#parts;
    const wanted = `${request.model.choice.id}/${request.model.choice.useModel}`;
    const refs = [...new Set([wanted, ...(request.once ? [] : settings.current().fallbackModels)])];
    const rotations: Rotation[] = [];
    let last: { ref: string; reply: ModelReply } | undefined;

    for (const ref of refs) {
      // Found afresh, so that a mended key or address counts from the next request, and the two always belong together.
      const found = await this.#find(ref).catch((error) => {
        if (!last) throw error;
        listener.onNotice(say("models.fallbackUnusable", { ref, message: textIn(toFailure(error), "message") }));
      });
      if (!found) continue;

      const target = await windows.learn(found, request.signal);
      const model = describeTarget(target);
      const policy = policyOf(target.route.config);
      const { messages, notice } = fitImages(target.model, request.messages);
      const step = { ...this.#parts, ...target, policy, request: { ...request, model, messages }, listener };
      const rotation = new Rotation(step);
      rotations.push(rotation);

      const outage = cooldowns.outageOf(ref);
      if (outage && ref !== refs.at(-1)) {
        last ??= { ref, reply: outage };
        continue;
      }

      request.signal.throwIfAborted();
      if (last) {
        listener.onFallback(model);
        listener.onNotice(
          say("models.fallbackTakesOver", { ref: last.ref, failure: whyExhausted(last.reply.failure), fallback: ref }),
        );
      }
      for (const loss of findLosses(target.model, request)) listener.onNotice(loss);
      if (notice) listener.onNotice(notice);

      const { reply, isExhausted } = await askWithRetries(step, rotation, last ? "fallback" : "first");
      if (!reply.failure || request.once) return reply;

      last = { ref, reply };
      if (ref !== wanted && UNUSABLE.includes(reply.failure.code) && !isExhausted) continue;
      if (!isExhausted) break;
      // Limits are the business of the accounts' own cooldowns.
      if (!LIMITS.includes(reply.failure.code)) cooldowns.noteOutage(ref, reply);
    }

    // Whatever comes after a failure that the person has seen gives everything a new chance.
    for (const rotation of rotations) rotation.reopen();
    cooldowns.endOutages((ref) => refs.includes(ref));
    return (last as { reply: ModelReply }).reply;
  }
}

/** In words that stay the same from step to step, so that a run shows them once. */
function whyExhausted(failure: Failure | undefined): Text {
  return failure?.code === "QUOTA"
    ? say("models.quotaSpent")
    : say("models.keepsFailingWith", { code: String(failure?.code) });
}

/** What the model cannot take, which Pi's adapters leave out in silence. Each loss is told when it is new. */
function findLosses(model: Model<Api>, { messages, reasoning }: ModelRequest): Text[] {
  const answered = messages.findLastIndex(isAnswer);
  const previous = messages[answered] as AssistantMessage | undefined;
  const isNewModel = previous?.provider !== model.provider || previous.model !== model.id;
  const unseen = isNewModel ? messages : messages.slice(answered + 1);
  const name = `${model.provider}/${model.id}`;
  const losses: Text[] = [];

  if (!model.input.includes("image") && unseen.some((message) => has(message, "image"))) {
    losses.push(say("models.noVision", { name }));
  }
  if (!model.reasoning && isNewModel && (reasoning || (previous && has(previous, "thinking")))) {
    losses.push(say("models.noThinking", { name }));
  }
  return losses;
}

export function isAnswer(message: { role: string; stopReason?: string }): boolean {
  return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

function has({ content }: Message, type: string): boolean {
  return Array.isArray(content) && content.some((block) => block.type === type);
}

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

/** What holds where a route's `retry` says nothing. */
export function usualRetry({ preset }: RouteConfig): Required<RetryConfig> {
  return { ...DEFAULTS, ...(preset && PRESETS[preset]) };
}

export function policyOf({ preset, retry }: RouteConfig): Policy {
  const base = usualRetry({ preset });
  const { alsoRetry, ...limits } = { ...base, ...retry };
  const codes = [...new Set([...ALWAYS_RETRIED, ...base.alsoRetry, ...alsoRetry])].sort();
  return Object.freeze({ ...limits, codes: Object.freeze(codes) });
}

export function policyKey({ maxRetries, codes, firstDelayMs, longestDelayMs }: Policy): string {
  return JSON.stringify(["normal", maxRetries, codes, firstDelayMs, longestDelayMs, JITTER]);
}

/** The usual retries are over in 15 seconds, which outlasts neither a limit for the minute nor a busy spell. */
const PATIENT = { fromRetry: 5, longestDelays: 6 };

function lastsAMinute({ words, codes, status }: Complaint): boolean {
  const said = `${codes.join(" ")} ${words}`;
  return status === 529 || PER_MINUTE.test(said) || /overloaded|high demand|resource_exhausted/i.test(said);
}

/** `retry` counts from 1. */
export function backoffMs({ firstDelayMs, longestDelayMs }: Policy, retry: number, complaint?: Complaint): number {
  const isPatient = retry >= PATIENT.fromRetry && complaint && lastsAMinute(complaint);
  const doubled = Math.min(firstDelayMs * 2 ** (retry - 1), longestDelayMs);
  const plain = isPatient ? longestDelayMs * PATIENT.longestDelays : doubled;
  return Math.round(plain * (1 + JITTER * (2 * Math.random() - 1)));
}

interface Verdict {
  reply: ModelReply;
  /** The route has nothing more to try, and another model may well do better. */
  isExhausted: boolean;
}

/** The transport and step layers, under one budget of count and time. Throws when it is stopped in a wait. */
async function askWithRetries(step: Step, rotation: Rotation, firstCause: Cause): Promise<Verdict> {
  const { policy, request, listener } = step;
  let next = { cause: firstCause, waitedMs: 0, dueAt: 0 };
  let deadline: number | undefined;

  /** The clock starts at the first failure, so a long reply that breaks off near its end still gets its retries. */
  function hasTimeLeft(delayMs = 0): boolean {
    deadline ??= performance.now() + policy.totalSeconds * 1000;
    return performance.now() + delayMs <= deadline;
  }

  for (let retry = 1; ; retry++) {
    const isLast = retry > policy.maxRetries;
    const { reply, hadOutput, complaint } = await rotation.askRound({ ...next, isLast, hasTimeLeft });
    const { failure } = reply;
    if (!failure || request.once || (hadOutput && !policy.afterOutput)) return { reply, isExhausted: false };

    const askedMs = hadOutput ? undefined : complaint?.waitMs;
    const retryAt = askedMs ? Date.now() + askedMs : undefined;
    if (failure.code === "QUOTA") return { reply: { ...reply, failure: { ...failure, retryAt } }, isExhausted: true };
    if (!policy.codes.includes(failure.code)) return { reply, isExhausted: false };

    const giveUp = (why: Text, hint = textIn(failure, "hint")): Verdict => {
      const message = sentences(textIn(failure, "message"), why);
      return { reply: failedReply(reply.message, worded({ ...failure, message, hint, retryAt })), isExhausted: true };
    };

    const delayMs = askedMs ? Math.max(askedMs, policy.firstDelayMs) : backoffMs(policy, retry, complaint);
    if (askedMs && askedMs > policy.longestRetryAfterSeconds * 1000) {
      return giveUp(say("models.waitTooLong", { seconds: policy.longestRetryAfterSeconds }), comeBack(askedMs));
    }
    if (isLast) return giveUp(countRetries(retry - 1));
    if (!hasTimeLeft(delayMs)) return giveUp(say("models.retriesRanOut", { seconds: policy.totalSeconds }));

    request.signal.throwIfAborted();
    const layer = hadOutput ? "step" : "transport";
    const { maxRetries } = policy;
    const summary = {
      class: failure.code,
      status: failure.status,
      requestId: failure.requestId,
      ...worded({ message: textIn(failure, "message") }),
    };
    listener.onRetry({ retry, maxRetries, delayMs, layer, failure: summary, policyKey: policyKey(policy) });

    next = { cause: layer, waitedMs: delayMs, dueAt: Date.now() + delayMs };
    await sleep(delayMs, undefined, { signal: request.signal });
  }
}

function countRetries(retries: number): Text {
  return retries === 0 ? "" : say("models.gaveUp", { retries });
}

function comeBack(waitMs: number): Text {
  const time = new Date(Date.now() + waitMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
  return say("models.tryAfter", { time });
}
