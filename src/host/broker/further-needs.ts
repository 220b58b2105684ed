import { hash } from "node:crypto";
import pLimit from "p-limit";
import { type ApprovalId, type MessageId, newId } from "../../protocol/ids.ts";
import type { Decision, FurtherNeed, Preview } from "../../protocol/permission.ts";
import { worded } from "../../protocol/phrases/say.ts";
import type { Need } from "../tools/tool.ts";
import { takeAnswer } from "./authorizer.ts";
import type { CallRequest, RunBroker } from "./broker.ts";
import { type Asking, describeGrants, undecided } from "./policy/rules.ts";
import { takeUnusedAnswer } from "./unused-answers.ts";

/** A command can name hosts without end, so the record keeps only the first. */
const MAX_RECORDED = 50;

interface RunningCall {
  messageId: MessageId;
  index: number;
  call: CallRequest;
  target: string;
  preview: Preview;
}

/** Decides on what one call turns out to need while it runs. Disposing of it withdraws any open question. */
export class FurtherNeeds implements Disposable {
  /** Those that were put to the person, or refused. */
  readonly record: FurtherNeed[] = [];
  readonly #broker: RunBroker;
  readonly #running: RunningCall;
  readonly #decisions = new Map<string, Promise<Decision>>();
  readonly #oneAtATime = pLimit(1);
  readonly #ended = new AbortController();

  constructor(broker: RunBroker, running: RunningCall) {
    this.#broker = broker;
    this.#running = running;
  }

  readonly ask = (need: Need): Promise<Decision> => {
    const key = JSON.stringify(need);
    const decision = this.#decisions.get(key) ?? this.#decide(need).catch(undecided);
    this.#decisions.set(key, decision);
    return decision;
  };

  [Symbol.dispose](): void {
    this.#ended.abort();
  }

  async #decide(need: Need): Promise<Decision> {
    const { call } = this.#running;
    const first = await this.#broker.ruleOnFurther(call, need);
    if (first.kind === "allow") return first.decision;

    // Decided again in its turn, since an "always" for the question before it may cover it.
    return this.#oneAtATime(async () => {
      const ruling = await this.#broker.ruleOnFurther(call, need);
      const wants = describeNeed(need);
      const decision = ruling.kind === "ask" ? await this.#putToPerson(wants, ruling) : ruling.decision;
      // A question that is left open has refused nothing.
      if (this.record.length < MAX_RECORDED && !this.#broker.run.isAsleep) this.record.push({ wants, decision });
      return decision;
    });
  }

  async #putToPerson(wants: string, ruling: Asking): Promise<Decision> {
    const { run, parts } = this.#broker;
    const { messageId, index, call, target, preview } = this.#running;
    const item = {
      index,
      callId: call.id,
      tool: call.name,
      category: "exec" as const,
      target,
      preview,
      wants,
      reasons: ruling.reasons,
      seal: hash("sha256", JSON.stringify([wants, target, preview, ruling.reasons, ruling.grants])),
      ...worded({ description: this.#broker.describe(call), always: ruling.grants && describeGrants(ruling.grants) }),
    };
    const unused = takeUnusedAnswer(parts.store, run, messageId, item);
    if (unused) return takeAnswer(this.#broker, { index, ruling }, { answer: unused });

    const approval = { id: newId<ApprovalId>(), conversationId: run.conversationId, messageId, items: [item] };
    const response = await parts.waits.ask(run, "approval", approval, this.#ended.signal);
    return takeAnswer(this.#broker, { index, ruling }, response);
  }
}

function describeNeed(need: Need): string {
  if (need.kind === "host") return need.host;
  return "path" in need ? need.path : need.kind;
}
