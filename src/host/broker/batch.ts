import type { ModelChoice } from "../../protocol/conversations.ts";
import type { EventOf } from "../../protocol/events.ts";
import { BelayError, messageOf, toFailure } from "../../protocol/failure.ts";
import { type MessageId, newId, type OperationId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { ToolReply } from "../../protocol/pipe/worker.ts";
import type { RunScope } from "../conversations/scope.ts";
import { type Outcome, ToolError } from "../tools/tool.ts";
import type { Broker, CallRequest } from "./broker.ts";
import { type Clearance, Clearer } from "./clearance.ts";
import { LiveOutput } from "./live-output.ts";
import { denialText, INDETERMINATE, NOT_STARTED } from "./wording.ts";

/** What a read returned is in the file and in the agent's history, so its card keeps only the start. */
const READ_DISPLAY_CHARS = 4000;

type Settlement = Pick<EventOf<"call.settled">, "state" | "output" | "outputFile" | "decision" | "target" | "preview"> &
  Pick<Outcome, "image" | "alert">;

type Cleared = Extract<Clearance, { kind: "cleared" }>;

export interface BatchSource {
  /** The reply stream that the calls came in. */
  msgId: string;
  model: ModelChoice;
  images: boolean;
}

/** The calls of one reply, shown as one tool group. Each takes the one route: validate, decide, record, run, record. */
export class Batch {
  readonly messageId = newId<MessageId>();
  readonly calls: CallRequest[];
  readonly #broker: Broker;
  readonly #scope: RunScope;
  readonly #clearer: Clearer;
  readonly #replies = new Map<number, Promise<ToolReply>>();

  constructor(broker: Broker, scope: RunScope, calls: CallRequest[], { msgId, model, images }: BatchSource) {
    this.calls = calls;
    this.#broker = broker;
    this.#scope = scope;
    this.#clearer = new Clearer(broker, scope, this.messageId, calls, images);

    const content = calls.map(
      (call): ToolCall => ({
        callId: call.id,
        name: call.name,
        description: broker.describe(call),
        status: "Executing",
        resultDisplay: "",
        renderOutputAsMarkdown: false,
      }),
    );
    scope.emit({
      type: "message.added",
      messageId: this.messageId,
      msgId,
      position: "left",
      status: "work",
      body: { type: "tool_group", content },
      route: model.id,
      model: model.useModel,
    });
  }

  /** `args` are the call's arguments as the agent now has them. The same call submitted again gets the same reply. */
  submit(index: number, args: unknown): Promise<ToolReply> {
    const call = this.calls[index];
    if (!call) throw new Error(`The batch has no call ${index}.`);

    const reply = this.#replies.get(index) ?? this.#scope.track(this.#process(index, { ...call, args }));
    this.#replies.set(index, reply);
    return reply;
  }

  /** Records a call that the agent answered itself, such as one whose arguments did not fit the tool's schema. */
  recordUnsubmitted(index: number, output: string): void {
    const call = this.calls[index];
    if (!call || this.#replies.has(index)) return;

    const settlement: Settlement = this.#scope.ending
      ? { state: "canceled", output: NOT_STARTED }
      : { state: "failed", output };
    this.#replies.set(index, Promise.resolve(this.#settle(index, call, undefined, settlement)));
  }

  async #process(index: number, call: CallRequest): Promise<ToolReply> {
    const operationId = this.#broker.canChange(call.name) ? newId<OperationId>() : undefined;
    try {
      return this.#settle(index, call, operationId, await this.#attempt(index, call, operationId));
    } catch (error) {
      // The store or the settings failed. Nothing may run unrecorded or undecided, so the run ends here.
      this.#scope.end({ outcome: "interrupted", failure: toFailure(error) });
      throw error;
    }
  }

  async #attempt(index: number, call: CallRequest, operationId: OperationId | undefined): Promise<Settlement> {
    if (this.#scope.ending) return { state: "canceled", output: NOT_STARTED };

    let clearance: Clearance;
    try {
      clearance = await this.#clearer.clear(index, call);
    } catch (error) {
      if (error instanceof BelayError) throw error;
      return this.#failed(error);
    }

    const { decision, target } = clearance;
    if (clearance.kind === "denied") {
      return { state: "denied", output: denialText(decision), decision, target, preview: clearance.preview };
    }

    let afterCall: () => Promise<void>;
    try {
      afterCall = await this.#broker.checkpoint(this.#scope, clearance.proposal);
    } catch (error) {
      // A change that could not be rewound is not made.
      const failure = toFailure(error, "store");
      this.#scope.end({ outcome: "failed", failure });
      return { state: "not_started", output: `Not run. ${failure.message}`, decision, target };
    }

    try {
      if (this.#scope.ending) return { state: "canceled", output: NOT_STARTED, decision, target };
      return await this.#run(index, call, operationId, clearance);
    } finally {
      await afterCall();
    }
  }

  async #run(
    index: number,
    call: CallRequest,
    operationId: OperationId | undefined,
    { decision, target, prepared }: Cleared,
  ): Promise<Settlement> {
    // Committed first, so that recovery can tell "never ran" from "may have run".
    const { preview, evidence } = prepared;
    this.#scope.emit({
      type: "call.started",
      ...this.#identify(index, call),
      operationId,
      decision,
      target,
      preview,
      evidence,
    });

    using output = new LiveOutput(this.#scope, this.messageId, index);
    try {
      const execution = { id: operationId ?? crypto.randomUUID(), signal: this.#scope.signal, print: output.print };
      return this.#judge(await prepared.run(execution), operationId);
    } catch (error) {
      if (error instanceof ToolError || !operationId) return this.#failed(error);
      this.#broker.log.error({ err: error, operationId }, "a tool broke while it ran");
      return { state: "indeterminate", output: `${messageOf(error)}\n${INDETERMINATE}` };
    }
  }

  /** Someone who presses Stop knows that a command was cut short. After a crash, nobody has decided anything yet. */
  #judge({ state, text, ...rest }: Outcome, operationId: OperationId | undefined): Settlement {
    const unknown = state === "canceled" && operationId && this.#scope.ending?.outcome === "interrupted";
    return unknown
      ? { ...rest, state: "indeterminate", output: `${text}\n${INDETERMINATE}` }
      : { ...rest, state, output: text };
  }

  #failed(error: unknown): Settlement {
    if (!(error instanceof ToolError)) this.#broker.log.warn({ err: error }, "a tool failed");
    return { state: this.#scope.ending ? "canceled" : "failed", output: messageOf(error) };
  }

  #settle(index: number, call: CallRequest, operationId: OperationId | undefined, settlement: Settlement): ToolReply {
    const { state, image, output, outputFile, alert, decision, target, preview } = settlement;
    const facts = { state, outputFile, alert, decision, target, preview };
    const clipped = !operationId && output.length > READ_DISPLAY_CHARS;
    const display = clipped ? `${output.slice(0, READ_DISPLAY_CHARS).toWellFormed()}\n…` : output;
    this.#scope.emit({ type: "call.settled", ...this.#identify(index, call), operationId, ...facts, output: display });

    const content: ToolReply["content"] = [{ type: "text", text: output }];
    if (image) content.push({ type: "image", ...image });
    return { content, isError: state !== "completed" };
  }

  #identify(
    index: number,
    call: CallRequest,
  ): Pick<EventOf<"call.started">, "messageId" | "index" | "toolCallId" | "tool"> {
    return { messageId: this.messageId, index, toolCallId: call.id, tool: call.name };
  }
}
