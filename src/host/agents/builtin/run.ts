import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { MessageId } from "../../../protocol/ids.ts";
import type { Entry, ModelCall, Progress, ToolReply, ToolSubmission } from "../../../protocol/pipe/worker.ts";
import { emptyReply } from "../../../protocol/reply.ts";
import { Batch } from "../../broker/batch.ts";
import { ReplyStream } from "../../conversations/reply.ts";
import type { RunScope } from "../../conversations/scope.ts";
import type { ModelReply, ResolvedModel } from "../../models/models.ts";
import type { BuiltinParts } from "./driver.ts";
import { callsIn, messageIn } from "./history.ts";

/** Serves what the worker asks for during one run: it stores the new entries, then calls the model or the broker. */
export class BuiltinRun {
  /** Why the latest reply failed, if it did. Pi may still recover, by compacting, and ask again. */
  failure: Failure | undefined;
  readonly #scope: RunScope;
  readonly #model: ResolvedModel;
  readonly #parts: BuiltinParts;
  #streamId = "";
  #open: { entryId: string; batch: Batch } | undefined;

  constructor(scope: RunScope, model: ResolvedModel, parts: BuiltinParts) {
    this.#scope = scope;
    this.#model = model;
    this.#parts = parts;
  }

  callModel(call: ModelCall, context: Message[]): Promise<AssistantMessage> {
    return this.#serve(call, async () => {
      if (this.#scope.ending) return emptyReply(this.#model.definition, "aborted");
      return call.purpose === "reply" ? this.#reply(call, context) : this.#summarise(call, context);
    });
  }

  callTool(submission: ToolSubmission): Promise<ToolReply> {
    return this.#serve(submission, async () => {
      if (this.#open?.entryId !== submission.entryId) throw new Error("The call is not from the latest reply.");
      return this.#open.batch.submit(submission.index, submission.args);
    });
  }

  /** An assistant's entry and its tool group commit together, so neither is ever there without the other. */
  record({ entries, leafId }: Progress): void {
    if (entries.length === 0) return;

    const { store, conversationId } = this.#scope;
    store.transaction(() => {
      for (const entry of entries) store.entries.append(conversationId, entry, this.#reflect(entry));
      store.entries.setLeaf(conversationId, leafId);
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
    const { store, conversationId } = this.#scope;

    if (entry.type === "compaction") {
      this.#scope.notice("info", "The earlier part of this conversation was summarised, to fit the model's context.");
    } else if (message?.role === "toolResult" && this.#open) {
      const { batch } = this.#open;
      const text = message.content.map((block) => (block.type === "text" ? block.text : "")).join("");
      batch.recordUnsubmitted(
        batch.calls.findIndex(({ id }) => id === message.toolCallId),
        text,
      );
    } else if (message?.role === "user") {
      const asked = store.messages.lastFromPerson(conversationId);
      return asked && !store.entries.ofMessage(asked.id) ? asked.id : undefined;
    }

    const calls = callsIn(message).map(({ id, name, arguments: args }) => ({ id, name, args }));
    if (calls.length === 0) return undefined;

    const { choice, definition } = this.#model;
    const source = { msgId: this.#streamId, model: choice, images: definition.input.includes("image") };
    this.#open = { entryId: entry.id, batch: new Batch(this.#parts.broker, this.#scope, calls, source) };
    return this.#open.batch.messageId;
  }

  async #reply(call: ModelCall, context: Message[]): Promise<AssistantMessage> {
    const stream = new ReplyStream(this.#scope, this.#model.choice);
    const { message, failure } = await this.#request(call, context, stream);
    this.failure = failure;
    this.#streamId = stream.id;

    for (const [index, block] of message.content.entries()) {
      if (block.type === "text") stream.complete("text", index, block.text);
      if (block.type === "thinking") stream.complete("thinking", index, block.thinking);
    }

    const { stopReason, usage } = message;
    this.#scope.store.transaction(() => {
      stream.end(stopReason === "aborted" ? "canceled" : failure ? "error" : "finish");
      if (stopReason === "length") this.#scope.notice("warning", "The reply was cut off at the model's output limit.");
      if (usage.totalTokens > 0) {
        this.#scope.emit({
          type: "conversation.changed",
          extra: { lastTokenUsage: { totalTokens: usage.totalTokens } },
        });
      }
    });
    return message;
  }

  async #summarise(call: ModelCall, context: Message[]): Promise<AssistantMessage> {
    const { message, failure } = await this.#request(call, context);
    if (failure) this.#scope.notice("warning", `The conversation could not be summarised. ${failure.message}`);
    return message;
  }

  #request({ reasoning, maxTokens }: ModelCall, messages: Message[], stream?: ReplyStream): Promise<ModelReply> {
    const { signal } = this.#scope;
    const { sessionId } = this.#scope.conversation().extra;
    return this.#parts.models.request(
      { model: this.#model, messages, reasoning, maxTokens, sessionId, signal },
      {
        onDelta: (kind, block, text) => stream?.add(kind, block, text),
        onAttempt() {},
        onRetry() {},
        onFallback() {},
        onNotice() {},
      },
    );
  }
}
