import pLimit from "p-limit";
import type { ModelChoice } from "../../protocol/conversations.ts";
import type { EventOf } from "../../protocol/events.ts";
import { BelayError, messageOf, toFailure } from "../../protocol/failure.ts";
import { type MessageId, newId, type OperationId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import { english, worded } from "../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { inView } from "../base/view.ts";
import { planEvent, type RunHandle } from "../run/handle.ts";
import { outputBudget } from "../tools/output.ts";
import { type Outcome, ToolError, type ToolReply } from "../tools/tool.ts";
import { type Allowed, type AnsweredCard, Authorizer, type Denied } from "./authorizer.ts";
import type { CallRequest, RunBroker } from "./broker.ts";
import { CallTrail } from "./call-trail.ts";
import { CheckpointGuard, NoCheckpoint } from "./checkpoint-guard.ts";
import { FurtherNeeds } from "./further-needs.ts";
import { denialText, INDETERMINATE, NOT_STARTED } from "./wording.ts";

/** What a read returned is in the file and in the agent's history, so its card keeps only the start. */
const READ_DISPLAY_CHARS = 4000;
/** However fast a call prints, clients get only the latest few lines at a steady rate. */
const LIVE_INTERVAL_MS = 50;
const LIVE_CHARS = 8000;

type Identity = Pick<EventOf<"call.started">, "messageId" | "index" | "toolCallId" | "tool" | "description">;
type Facts = "state" | "output" | "outputFile" | "exitCode" | "failure" | "decision" | "further" | "target" | "preview";
type Settlement = Pick<EventOf<"call.settled">, Facts> &
  Pick<Outcome, "sources" | "images" | "alert" | "alongside" | "steps">;

export interface BatchSource {
  /** The reply stream that the calls came in. */
  msgId: string;
  /** Absent where no model made the calls. */
  model?: ModelChoice;
  images: boolean;
  /** Of the model that gets the results, in tokens. It sets how much each call may return. */
  contextWindow?: number;
  /** A hook may yet change or block each call, so none is shown on an earlier one's card. */
  askSingly?: boolean;
  /** Whether the agent can take these calls up again in another process, so that their approvals may outlive this one. */
  lasts?: boolean;
  /** The batch is in the store already, and goes on from this card. */
  answered?: AnsweredCard;
  /** Whether the tool group may wait for the run's next commit. */
  isHeld?: boolean;
  /** Hears what the calls print. */
  onOutput?(text: string): void;
  /**
   * Called once for each call, inside the transaction that settles it, so that what it stores commits with that. Calls
   * may settle out of order: reads run side by side, and a denial on a shared card settles its call at once.
   */
  onSettled?(index: number, reply: ToolReply): void;
}

/** The calls of one reply, shown as one tool group. Each takes the one route: validate, decide, record, run, record. */
export class Batch {
  readonly messageId: MessageId;
  readonly calls: CallRequest[];
  readonly #broker: RunBroker;
  readonly #run: RunHandle;
  readonly #authorizer: Authorizer;
  readonly #source: BatchSource;
  /** Each call that can change something has one from the start, so that even one that never ran is in the ledger. */
  readonly #operations: (OperationId | undefined)[];
  readonly #started = new Set<number>();
  readonly #replies = new Map<number, Promise<ToolReply>>();
  readonly #trails = new Map<number, CallTrail>();
  readonly #admitting = pLimit(1);

  constructor(broker: RunBroker, calls: CallRequest[], source: BatchSource) {
    const { images, askSingly, lasts, answered } = source;
    this.messageId = answered?.approval.messageId ?? newId<MessageId>();
    this.#source = source;
    this.calls = calls;
    this.#broker = broker;
    this.#run = broker.run;
    this.#operations = calls.map((call) => (broker.canChange(call) ? newId<OperationId>() : undefined));
    this.#authorizer = new Authorizer(broker, {
      messageId: this.messageId,
      calls: askSingly ? [] : calls,
      images,
      lasts,
      onDenied: (index, denial) => this.#settleUnsubmitted(index, denied(denial)),
    });

    if (answered) this.#takeUp(answered);
    else this.#show();
  }

  #takeUp(answered: AnsweredCard): void {
    const group = this.#broker.parts.store.messages.get(this.messageId);
    if (group?.type !== "tool_group") throw new Error("The approval's calls are not in the store.");

    for (const [index, call] of group.content.entries()) {
      this.#operations[index] = call.operationId ?? this.#operations[index];
      if (!call.state) continue;

      const reply = replyOnCard(call);
      this.#replies.set(index, Promise.resolve(reply));
      this.#source.onSettled?.(index, reply);
    }
    this.#authorizer.takeUp(answered, [...this.#replies.keys()]);
  }

  #show(): void {
    const { msgId, model, isHeld } = this.#source;
    const content = this.calls.map(
      (call, index): ToolCall => ({
        callId: call.id,
        name: call.name,
        ...worded({ description: this.#broker.describe(call) }),
        status: "Executing",
        resultDisplay: "",
        renderOutputAsMarkdown: false,
        operationId: this.#operations[index],
      }),
    );
    this.#run[isHeld ? "emitSoon" : "emit"]({
      type: "message.added",
      messageId: this.messageId,
      msgId,
      position: "left",
      status: "work",
      body: { type: "tool_group", content },
      route: model?.id,
      model: model?.useModel,
    });
  }

  /** `args` are the call's arguments as the agent now has them. The same call submitted again gets the same reply. */
  submit(index: number, args: unknown): Promise<ToolReply> {
    const call = { ...this.#call(index), args };
    return this.#once(index, call, async () => {
      // Many reads may run side by side, and each commits as it ends. They line up one at a time, or every other
      // conversation would wait behind them all.
      await this.#admitting(yieldToEventLoop);
      return this.#attempt(index, call).finally(yieldToEventLoop);
    });
  }

  /**
   * Records a call that another agent has begun without asking. Nothing is decided, since nothing can be prevented.
   * If its run ends because the agent asks after all, it takes the whole route, on the same card.
   */
  observe(index: number, asksAfterAll: () => boolean = () => false): Promise<ToolReply> {
    const call = this.#call(index);
    return this.#once(index, call, async () => {
      const { plan } = this.#broker.plan(call, false);
      const decision = { allowed: true, by: "agent" } as const;
      const prepared = await plan.prepare();
      const settlement = await this.#execute(index, call, { kind: "allowed", decision, target: plan.target, prepared });
      return asksAfterAll() ? this.#attempt(index, call) : settlement;
    });
  }

  #call(index: number): CallRequest {
    const call = this.calls[index];
    if (!call) throw new Error(`The batch has no call ${index}.`);
    return call;
  }

  #once(index: number, call: CallRequest, attempt: () => Promise<Settlement>): Promise<ToolReply> {
    const settle = async (): Promise<ToolReply> => {
      try {
        return this.#settle(index, call, await attempt());
      } catch (error) {
        // The store or the settings failed. Nothing may run unrecorded or undecided, so the run ends here.
        this.#run.end({ outcome: "interrupted", failure: toFailure(error) });
        throw error;
      } finally {
        this.#trails.get(index)?.[Symbol.dispose]();
      }
    };

    const reply = this.#replies.get(index) ?? this.#run.track(inView(this.#run.view, settle));
    this.#replies.set(index, reply);
    return reply;
  }

  /** Records a call that the agent answered itself, such as one whose arguments did not fit the tool's schema. */
  recordUnsubmitted(index: number, output: string): void {
    this.#settleUnsubmitted(index, { state: "failed", output });
  }

  #settleUnsubmitted(index: number, settlement: Settlement): void {
    const call = this.calls[index];
    if (!call || this.#replies.has(index)) return;

    // Noted first, since `onSettled` may come back here with the same call.
    const { promise, resolve } = Promise.withResolvers<ToolReply>();
    this.#replies.set(index, promise);
    try {
      resolve(this.#settle(index, call, settlement));
    } catch (error) {
      this.#replies.delete(index);
      throw error;
    }
  }

  async #attempt(index: number, call: CallRequest): Promise<Settlement> {
    if (this.#run.ending) return { state: "canceled", output: NOT_STARTED };

    await using guard = new CheckpointGuard(this.#broker, this.#maxBytes());
    let permission: Allowed | Denied;
    try {
      permission = await this.#authorizer.authorize(index, call, guard);
    } catch (error) {
      if (error instanceof NoCheckpoint) return this.#withoutCheckpoint(error);
      if (error instanceof BelayError) throw error;
      return this.#failed(error);
    }

    if (permission.kind === "denied") return denied(permission);
    const { decision, target } = permission;
    if (this.#run.ending) return { state: "canceled", output: NOT_STARTED, decision, target };

    // A call that was observed first has its start on record, so what was decided since goes with its end.
    const decided = this.#started.has(index) && { decision, target, preview: permission.prepared.preview };
    return { ...decided, ...(await this.#execute(index, call, permission)) };
  }

  #maxBytes(): number {
    return outputBudget(this.#source.contextWindow ?? Infinity, this.calls.length);
  }

  #withoutCheckpoint({ failure }: NoCheckpoint): Settlement {
    if (this.#run.ending) return { state: "canceled", output: NOT_STARTED };
    this.#run.end({ outcome: "failed", failure });
    return { state: "not_started", output: `Not run. ${failure.message}` };
  }

  async #execute(index: number, call: CallRequest, allowed: Allowed): Promise<Settlement> {
    const operationId = this.#operations[index];
    if (!this.#started.has(index)) this.#recordStart(index, call, allowed);

    if (operationId && !this.#trails.has(index))
      this.#trails.set(index, new CallTrail(this.#broker.parts.home, this.#run.conversationId, operationId));

    let unsent = "";
    let timer: NodeJS.Timeout | undefined;
    const print = (text: string): void => {
      unsent = (unsent + text).slice(-LIVE_CHARS);
      timer ??= setTimeout(() => {
        const { conversationId } = this.#run;
        this.#run.show({ kind: "output", conversationId, messageId: this.messageId, index, text: unsent });
        unsent = "";
        timer = undefined;
      }, LIVE_INTERVAL_MS);
      this.#trails.get(index)?.print(text);
      this.#source.onOutput?.(text);
    };

    const { target, prepared } = allowed;
    const running = { messageId: this.messageId, index, call, target, preview: prepared.preview };
    using needs = new FurtherNeeds(this.#broker, running);
    try {
      const maxBytes = this.#maxBytes();
      const id = operationId ?? crypto.randomUUID();
      const execution = {
        id,
        signal: this.#run.signal,
        maxBytes,
        print,
        ask: needs.ask,
        replies: allowed.decision.replies,
      };
      const { state, text, ...rest } = await prepared.run(execution);
      const further = needs.record.length > 0 ? [...needs.record] : undefined;

      // Someone who presses Stop knows that a command was cut short. After a crash, nobody has decided anything yet.
      // What a subagent did is on record in its own calls.
      const wasCutOff = state === "canceled" && this.#run.ending?.outcome === "interrupted";
      const unknown = wasCutOff && operationId && prepared.preview.kind !== "task";
      return { ...rest, further, ...(unknown ? indeterminate(text) : { state, output: text }) };
    } catch (error) {
      if (error instanceof ToolError || !operationId) return this.#failed(error);
      this.#broker.parts.log.error({ err: error, operationId }, "a tool broke while it ran");
      return indeterminate(messageOf(error));
    } finally {
      clearTimeout(timer);
    }
  }

  #recordStart(index: number, call: CallRequest, { decision, target, prepared }: Allowed): void {
    const operationId = this.#operations[index];
    const { preview, evidence } = prepared;
    const facts = { operationId, decision, target, preview, evidence, checkpoints: this.#broker.stopwatch.take() };
    const event = { type: "call.started", ...this.#identify(index, call), ...facts } as const;

    // Committed first, so that recovery can tell "never ran" from "may have run". A read of Belay's own needs no such
    // proof: it changes nothing, and nobody sees its result before its end is stored.
    if (operationId || call.tool) this.#run.emit(event);
    else this.#run.emitSoon(event);
    this.#started.add(index);
  }

  #failed(error: unknown): Settlement {
    if (!(error instanceof ToolError)) this.#broker.parts.log.warn({ err: error }, "a tool failed");
    const failure = error instanceof ToolError && error.cause instanceof BelayError ? error.cause.failure : undefined;
    return { state: this.#run.ending ? "canceled" : "failed", output: messageOf(error), failure };
  }

  #settle(index: number, call: CallRequest, settlement: Settlement): ToolReply {
    const operationId = this.#operations[index];
    const { images = [], alongside, steps, ...recorded } = settlement;
    const { state, output } = recorded;
    const clipped = !operationId && output.length > READ_DISPLAY_CHARS;
    const display = clipped ? `${output.slice(0, READ_DISPLAY_CHARS).toWellFormed()}\n…` : output;
    const facts = { ...recorded, operationId, output: display };

    const reply: ToolReply = { content: [{ type: "text", text: output }], isError: state !== "completed" };
    for (const image of images) reply.content.push({ type: "image", ...image });
    if (this.#run.isAsleep && !this.#started.has(index)) return reply;

    const { parts, stopwatch } = this.#broker;
    this.#run.commit(() => {
      this.#run.emit({ type: "call.settled", ...this.#identify(index, call), ...facts, checkpoints: stopwatch.take() });
      alongside?.();
      if (steps) this.#run.emit(planEvent(steps));
      this.#source.onSettled?.(index, reply);
    });

    const result = reply.isError ? "failed" : operationId ? "changed" : "other";
    const isOpaque = call.tool?.category === "edit";
    parts.meter.noteCall(this.#run, { tool: call.name, args: call.args, result, output, isOpaque });
    return reply;
  }

  #identify(index: number, call: CallRequest): Identity {
    const changed = JSON.stringify(call.args) !== JSON.stringify(this.#call(index).args);
    const description = changed ? english(this.#broker.describe(call)) : undefined;
    return { messageId: this.messageId, index, toolCallId: call.id, tool: call.name, description };
  }
}

/** What the model gets for a call whose result is in the conversation, but never reached its history. */
export function replyOnCard({ state, operationId, resultDisplay }: ToolCall): ToolReply {
  // The card of a read holds only the start of its result, and reading again costs nothing.
  const isLostRead = state === "completed" && !operationId;
  const text = isLostRead ? NOT_STARTED : resultDisplay;
  return { content: [{ type: "text", text }], isError: isLostRead || state !== "completed" };
}

function denied({ decision, target, preview }: Denied): Settlement {
  return { state: "denied", output: denialText(decision), decision, target, preview };
}

function indeterminate(text: string): Settlement {
  return { state: "indeterminate", output: `${text}\n${INDETERMINATE}` };
}
