import type { Api, AssistantMessage, Message, Model } from "@earendil-works/pi-ai";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import { emptyReply } from "../../../protocol/reply.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Wiring } from "../attempt.ts";
import type { ModelReply, ModelRequest, ReplyListener, ResolvedModel } from "../models.ts";
import { abortedReply, failedOutright } from "../replies.ts";
import type { Routes, Target } from "../routes.ts";
import type { Cooldowns } from "./cooldowns.ts";
import { askWithRetries, policyOf } from "./retries.ts";
import { Rotation } from "./rotation.ts";

/** How long an exhausted model is passed over, so that not every step of a run sits through its retries. */
const OUTAGE_MS = 60_000;

/** A fallback model is seldom used, so its key or its name may have gone stale unnoticed. The next one is then tried. */
const UNUSABLE = ["AUTH", "INVALID_REQUEST"];

export interface RequesterParts extends Wiring {
  settings: Settings;
  routes: Routes;
  cooldowns: Cooldowns;
  describe(target: Target): ResolvedModel;
}

/** Gets one reply: from the model that was asked for or, when its route is exhausted, from a fallback model. */
export class Requester {
  readonly #parts: RequesterParts;
  readonly #outages = new Map<string, { until: number; reply: ModelReply }>();

  constructor(parts: RequesterParts) {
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
    const { settings, routes, cooldowns, describe, network, windows, env, userAgent } = this.#parts;
    const wanted = `${request.model.choice.id}/${request.model.choice.useModel}`;
    const refs = [...new Set([wanted, ...(request.once ? [] : settings.current().fallbackModels)])];
    const rotations: Rotation[] = [];
    let last: { ref: string; reply: ModelReply } | undefined;

    for (const ref of refs) {
      // Found afresh, so that a mended key or address counts from the next request, and the two always belong together.
      const found = await routes.find(ref).catch((error) => {
        if (!last) throw error;
        listener.onNotice(`The fallback model ${ref} cannot be used. ${toFailure(error).message}`);
      });
      if (!found) continue;

      const target = await windows.learn(found, request.signal);
      const model = describe(target);
      const policy = policyOf(target.route.config);
      const step = { ...target, network, windows, env, userAgent, policy, request: { ...request, model }, listener };
      const rotation = new Rotation(step, cooldowns);
      rotations.push(rotation);

      const outage = this.#outages.get(ref);
      if (outage && outage.until > Date.now() && ref !== refs.at(-1)) {
        last ??= { ref, reply: outage.reply };
        continue;
      }

      request.signal.throwIfAborted();
      if (last) {
        listener.onFallback(model);
        listener.onNotice(`${last.ref} ${whyExhausted(last.reply.failure)}, so the fallback model ${ref} takes over.`);
      }
      for (const loss of findLosses(target.model, request)) listener.onNotice(loss);

      const { reply, isExhausted } = await askWithRetries(step, rotation, last ? "fallback" : "first");
      if (!reply.failure || request.once) return reply;

      last = { ref, reply };
      if (ref !== wanted && UNUSABLE.includes(reply.failure.code) && !isExhausted) continue;
      if (!isExhausted) break;
      // Limits are the business of the accounts' own cooldowns.
      if (!isLimit(reply.failure)) this.#outages.set(ref, { until: Date.now() + OUTAGE_MS, reply });
    }

    // Whatever comes after a failure that the person has seen gives everything a new chance.
    for (const rotation of rotations) rotation.reopen();
    for (const ref of refs) this.#outages.delete(ref);
    return (last as { reply: ModelReply }).reply;
  }
}

function isLimit({ code }: Failure): boolean {
  return code === "QUOTA" || code === "RATE_LIMIT";
}

/** In words that stay the same from step to step, so that a run shows them once. */
function whyExhausted(failure: Failure | undefined): string {
  return failure?.code === "QUOTA" ? "has spent its quota" : `keeps failing (${failure?.code})`;
}

/** What the model cannot take, which Pi's adapters leave out in silence. Each loss is told when it is new. */
export function findLosses(model: Model<Api>, { messages, reasoning }: ModelRequest): string[] {
  const answered = messages.findLastIndex(isAnswer);
  const previous = messages[answered] as AssistantMessage | undefined;
  const isNewModel = previous?.provider !== model.provider || previous.model !== model.id;
  const unseen = isNewModel ? messages : messages.slice(answered + 1);
  const name = `${model.provider}/${model.id}`;
  const losses: string[] = [];

  if (!model.input.includes("image") && unseen.some((message) => has(message, "image"))) {
    losses.push(`${name} cannot see images, so it is only told where they were.`);
  }
  if (!model.reasoning && isNewModel && (reasoning || (previous && has(previous, "thinking")))) {
    losses.push(`${name} is not set up for thinking, so it goes on without it and without any earlier thinking.`);
  }
  return losses;
}

function isAnswer(message: Message): boolean {
  return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

function has({ content }: Message, type: string): boolean {
  return Array.isArray(content) && content.some((block) => block.type === type);
}
