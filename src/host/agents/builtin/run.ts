import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { MessageId } from "../../../protocol/ids.ts";
import {
  type Entry,
  HANDLED,
  type ModelCall,
  type Progress,
  type ToolReply,
  type ToolSubmission,
} from "../../../protocol/pipe/worker.ts";
import type { ExtendedRun } from "../../addons/extensions/extended-run.ts";
import { titleFrom } from "../../base/title.ts";
import { Batch } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Question } from "../../run/meter.ts";
import type { BuiltinParts } from "./driver.ts";
import { callsIn, HOOKED, messageIn } from "./history.ts";
import { type Edits, findTrials, withEdits } from "./refused.ts";
import { type StreamedReply, streamReply } from "./streamed-reply.ts";

export const SUMMARISED = {
  compaction: "The earlier part of this conversation was summarised, to fit the model's context.",
  branch_summary: "The model was given a summary of the branch that you left.",
};

/** Serves what the worker asks for during one run: it stores the new entries, then calls the model or the broker. */
export class BuiltinRun {
  /** Why the latest reply failed, if it did. Pi may still recover, by compacting, and ask again. */
  failure: Failure | undefined;
  /** What the provider refused in this run. */
  readonly edits: Edits = new Map();
  readonly #scope: RunHandle;
  readonly #broker: RunBroker;
  readonly #model: ResolvedModel;
  readonly #parts: BuiltinParts;
  readonly #extended: ExtendedRun | undefined;
  #latest: Pick<StreamedReply, "streamId" | "model">;
  #open: { entryId: string; batch: Batch } | undefined;

  constructor(broker: RunBroker, model: ResolvedModel, parts: BuiltinParts, extended?: ExtendedRun) {
    this.#extended = extended;
    this.#scope = broker.run;
    this.#broker = broker;
    this.#model = model;
    this.#parts = parts;
    this.#latest = { streamId: "", model };
  }

  callModel(call: ModelCall, context: Message[]): Promise<AssistantMessage> {
    return this.#serve(call, () =>
      call.purpose === "reply" ? this.#reply(call, context) : this.#summarise(call, context),
    );
  }

  callTool(submission: ToolSubmission): Promise<ToolReply> {
    return this.#serve(submission, async () => {
      if (this.#open?.entryId !== submission.entryId) throw new Error("The call is not from the latest reply.");
      return this.#open.batch.submit(submission.index, submission.args);
    });
  }

  /** An assistant's entry and its tool group commit together, so neither is ever there without the other. */
  record({ entries, leafId, compaction }: Progress): void {
    if (entries.length === 0 && !compaction) return;

    const { store } = this.#parts;
    const { conversationId } = this.#scope;
    store.transaction(() => {
      for (const entry of entries) {
        const hooked = this.#extended?.hasHook("tool_result") && callsIn(messageIn(entry)).length > 0;
        store.entries.append(conversationId, hooked ? { ...entry, ...HOOKED } : entry, this.#reflect(entry));
      }
      store.entries.setLeaf(conversationId, leafId);
      if (compaction) this.#scope.emit({ type: "context.compacted", ...compaction });
    });
  }

  /** Pi would take a failure here for a failed reply or call, and carry on. The run must not outlive its record. */
  #serve<Result>(progress: Progress, work: () => Promise<Result>): Promise<Result> {
    const serve = async (): Promise<Result> => {
      try {
        this.record(progress);
        return await work();
      } catch (error) {
        this.#scope.end({ outcome: "interrupted", failure: toFailure(error, "bridge") });
        throw error;
      }
    };
    return this.#scope.track(serve());
  }

  /** Shows an entry in the conversation, where it needs that. Returns the message that it is tied to. */
  #reflect(entry: Entry): MessageId | undefined {
    const message = messageIn(entry);
    const { store } = this.#parts;
    const { conversationId } = this.#scope;

    if (entry.type === "compaction" || entry.type === "branch_summary") {
      this.#scope.emit(noticeEvent({ level: "info", content: SUMMARISED[entry.type], summary: String(entry.summary) }));
    } else if (message?.role === "toolResult" && this.#open) {
      const { batch } = this.#open;
      batch.recordUnsubmitted(
        batch.calls.findIndex(({ id }) => id === message.toolCallId),
        textOf(message.content),
      );
    } else if (message?.role === "user" || entry.customType === HANDLED) {
      const asked = store.messages.lastFromPerson(conversationId);
      if (asked && !store.entries.ofMessage(asked.id)) return asked.id;
      if (message?.role === "user")
        this.#scope.notice("info", `An extension told the model: ${textOf(message.content)}`);
    } else if (entry.type === "custom_message" && entry.display) {
      this.#scope.notice("info", textOf(entry.content as Message["content"]));
    } else if (entry.type === "session_info" && typeof entry.name === "string" && entry.name.trim()) {
      this.#scope.emit({ type: "conversation.changed", name: titleFrom(entry.name) });
    }

    const calls = callsIn(message)
      .map(({ id, name, arguments: args }) => ({ id, name, args }))
      .map((call) => this.#extended?.withTool(call) ?? call);
    if (calls.length === 0) return undefined;

    const { choice, definition } = this.#latest.model;
    const source = {
      msgId: this.#latest.streamId,
      model: choice,
      images: definition.input.includes("image"),
      contextWindow: definition.contextWindow,
      askSingly: this.#extended?.hasHook("tool_call"),
    };
    this.#open = { entryId: entry.id, batch: new Batch(this.#broker, calls, source) };
    return this.#open.batch.messageId;
  }

  async #reply({ reasoning, maxTokens }: ModelCall, context: Message[]): Promise<AssistantMessage> {
    // A steering message takes over between two steps, as the next turn.
    if (this.#latest.streamId && this.#scope.conversation().state.queue.some(({ steer }) => steer)) {
      this.#scope.end({ outcome: "finished" });
    }

    const messages = withEdits(context, this.edits);
    const question = { model: this.#model, messages, reasoning, maxTokens };
    const first = await streamReply(this.#parts, this.#scope, question);
    const reply =
      (first.failure && (await this.#tryWithout({ ...question, model: first.model }, first.failure))) || first;

    this.failure = reply.failure;
    this.#latest = reply;
    return reply.message;
  }

  async #tryWithout(question: Omit<Question, "purpose">, failure: Failure): Promise<StreamedReply | undefined> {
    const { store } = this.#parts;
    const { origin } = this.#scope;
    const turnBefore = store.runs.ofTurn(origin.conversationId, origin.turn - 1).at(-1)?.failure;

    for (const { edits, notice } of findTrials(question.messages, failure, turnBefore)) {
      const messages = withEdits(question.messages, edits);
      const reply = await streamReply(this.#parts, this.#scope, { ...question, messages, trial: true });
      if (this.#scope.ending) return reply;
      if (reply.failure) continue;

      for (const [key, content] of edits) this.edits.set(key, content);
      this.#scope.notice("warning", `${notice} ${failure.message}`);
      return reply;
    }
    return undefined;
  }

  async #summarise({ purpose, reasoning, maxTokens }: ModelCall, messages: Message[]): Promise<AssistantMessage> {
    const question = { purpose, model: this.#model, messages, reasoning, maxTokens };
    const { message, failure } = await this.#parts.meter.ask(this.#scope, question);
    // Pi compacts by itself during a turn, which may well go on without it.
    if (this.#scope.kind !== "reply") this.failure = failure;
    else if (failure) this.#scope.notice("warning", `The conversation could not be summarised. ${failure.message}`);
    return message;
  }
}

function textOf(content: Message["content"]): string {
  return typeof content === "string"
    ? content
    : content.map((block) => (block.type === "text" ? block.text : "")).join("");
}
