import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Message, ToolCall } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { type Entry, HANDLED } from "../../../protocol/entries.ts";
import type { MessageId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { ExtensionHooks } from "../../addons/extensions/hooks.ts";
import { titleFrom } from "../../base/title.ts";
import type { AnsweredCard } from "../../broker/authorizer.ts";
import { Batch, type BatchSource } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import type { ToolReply } from "../../tools/tool.ts";
import { type Context, estimate } from "./context.ts";
import {
  callsIn,
  type EntryBody,
  entryOf,
  HOOKED,
  lastStep,
  messageIn,
  placeAfter,
  SUMMARISED,
  storeAsLeaf,
} from "./history.ts";
import type { StreamedReply } from "./reply.ts";

interface RecorderParts {
  store: Store;
  broker: RunBroker;
  context: Context;
  hooks: ExtensionHooks | undefined;
}

/** Adds a run's entries to the history, and shows in the conversation those that need it. */
export class Recorder {
  /** The reply that the next assistant's entry is of. */
  reply: StreamedReply | undefined;
  /** The calls of the latest assistant's entry. */
  batch: Batch | undefined;

  readonly #parts: RecorderParts;
  readonly #run: RunHandle;

  constructor(parts: RecorderParts) {
    this.#parts = parts;
    this.#run = parts.broker.run;
  }

  /** An assistant's entry and its tool group commit together, so neither is ever there without the other. */
  record(bodies: EntryBody[]): Entry[] {
    const { store, hooks } = this.#parts;

    return this.#run.commit(() =>
      bodies.map((body) => {
        const hooked = hooks?.has("tool_result") && callsIn(messageIn(body)).length > 0;
        const entry = placeAfter(store.entries.leaf(this.#run.conversationId), hooked ? { ...body, ...HOOKED } : body);
        this.#store(entry);
        return entry;
      }),
    );
  }

  /** For what opens a turn. The request need not wait for it, since recovery makes it again from the person's message. */
  recordSoon(body: EntryBody): void {
    const entry = this.#parts.context.anticipate(body);
    this.#run.writeSoon(() => this.#store(entry));
  }

  /** A reply with calls shares the next commit: that of a read's result, a question, or the start of a change. */
  recordMessage(message: AgentMessage): void {
    const { store, context } = this.#parts;
    const body = entryOf(message);
    const calls = callsIn(messageIn(body));
    if (calls.length === 0) return void this.record([body]);

    const entry = context.anticipate(body);
    const messageId = this.#openBatch(calls, true);
    this.#run.writeSoon(() => {
      storeAsLeaf(store, this.#run.conversationId, entry, messageId);
      context.invalidate();
    });
  }

  /** Finishes the calls of the stored reply at which the run slept. */
  async takeUp(answered: AnsweredCard, model: ResolvedModel): Promise<void> {
    const step = lastStep(this.#parts.store, this.#run.conversationId);
    if (step?.messageId !== answered.approval.messageId) throw new Error("The card is not of the latest reply.");

    const made = callsIn(messageIn(step.entry));
    const onSettled = this.#resultsInOrder(made, step.answered.size);
    const batch = this.#run.commit(() => this.#newBatch(made, model, { msgId: "", answered, onSettled }));
    for (const [index, { args }] of batch.calls.entries()) await batch.submit(index, args);
  }

  /** Settles a call that the loop answered by itself, such as one whose arguments did not fit the tool's schema. */
  noteResult({ toolCallId, content }: Extract<Message, { role: "toolResult" }>): void {
    const index = this.batch?.calls.findIndex(({ id }) => id === toolCallId) ?? -1;
    this.batch?.recordUnsubmitted(index, contentText(content, ""));
  }

  #store(entry: Entry): void {
    const { store, context } = this.#parts;
    storeAsLeaf(store, this.#run.conversationId, entry, this.#show(entry));
    context.noteStored(entry);
    if (entry.type !== "compaction") return;

    const tokensBefore = Number(entry.tokensBefore) || 0;
    this.#run.emit({ type: "context.compacted", tokensBefore, tokensAfter: estimate(context.messages) });
  }

  /** Returns the message that the entry is tied to. */
  #show(entry: Entry): MessageId | undefined {
    const { store, hooks } = this.#parts;
    const run = this.#run;
    const message = messageIn(entry);

    if (entry.type === "compaction" || entry.type === "branch_summary") {
      run.emit(noticeEvent({ level: "info", content: SUMMARISED[entry.type], summary: String(entry.summary) }));
    } else if (message?.role === "toolResult" && hooks) {
      this.noteResult(message);
    } else if (message?.role === "user" || entry.customType === HANDLED) {
      const asked = store.messages.lastFromPerson(run.conversationId);
      if (asked && !store.entries.ofMessage(asked.id)) return asked.id;
      if (message) run.notice("info", say("extensions.toldModel", { content: contentText(message.content, "") }));
    } else if (entry.type === "custom_message" && entry.display) {
      run.notice("info", contentText(entry.content as Message["content"], ""));
    } else if (entry.type === "session_info" && typeof entry.name === "string" && entry.name.trim()) {
      run.emit({ type: "conversation.changed", name: titleFrom(entry.name) });
    }

    const calls = callsIn(message);
    return calls.length > 0 ? this.#openBatch(calls) : undefined;
  }

  #openBatch(made: ToolCall[], isHeld = false): MessageId {
    if (!this.reply) throw new Error("These calls came in no reply.");

    // Extensions see each result first, and then make its entry.
    const onSettled = this.#parts.hooks ? undefined : this.#resultsInOrder(made);
    this.batch = this.#newBatch(made, this.reply.model, { msgId: this.reply.streamId, isHeld, onSettled });
    return this.batch.messageId;
  }

  #newBatch(made: ToolCall[], { choice, definition }: ResolvedModel, source: Omit<BatchSource, "images">): Batch {
    const { broker, hooks } = this.#parts;
    const calls = made.map(({ id, name, arguments: args }) => ({ id, name, args }));

    return new Batch(
      broker,
      calls.map((call) => hooks?.withTool(call) ?? call),
      {
        ...source,
        model: choice,
        images: definition.input.includes("image"),
        contextWindow: definition.contextWindow,
        askSingly: hooks?.has("tool_call"),
        // What an extension holds in mid-step dies with its process, so the model must make the calls again.
        lasts: !hooks,
      },
    );
  }

  /** Each result commits with its call's end, or with that of an earlier call that it has overtaken. */
  #resultsInOrder(calls: ToolCall[], alreadyStored = 0): (index: number, reply: ToolReply) => void {
    const waiting = new Map<number, ToolReply>();
    let next = alreadyStored;

    return (index, reply) => {
      // After a commit has failed, an earlier result may be missing. Recovery adds them all, in order.
      if (this.#run.ending?.outcome === "interrupted") return;
      waiting.set(index, reply);

      for (let result = waiting.get(next); result; result = waiting.get(next)) {
        const { id: toolCallId, name: toolName } = calls[next] as ToolCall;
        this.record([entryOf({ role: "toolResult", toolCallId, toolName, ...result, timestamp: Date.now() })]);
        waiting.delete(next++);
      }
    };
  }
}
