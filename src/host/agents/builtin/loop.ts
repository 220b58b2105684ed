import {
  type AgentContext,
  type AgentEvent,
  type AgentMessage,
  type AgentTool,
  runAgentLoop,
} from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { validateToolArguments } from "@earendil-works/pi-ai/utils/validation";
import { type Entry, HANDLED } from "../../../protocol/entries.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { MessageId } from "../../../protocol/ids.ts";
import type { Input, SessionSetup, Step } from "../../../protocol/pipe/extensions.ts";
import { asStream } from "../../../protocol/reply.ts";
import type { ExtensionHooks, HookedAgent } from "../../addons/extensions/hooks.ts";
import { withinTime } from "../../base/event-loop.ts";
import { titleFrom } from "../../base/title.ts";
import { Batch } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import type { AgentTask } from "../driver.ts";
import {
  compactIfFull,
  compactNow,
  estimate,
  fitContext,
  isFull,
  NoSummary,
  type SummarisedRun,
  shrinkContext,
  summariseBranch,
} from "./compaction.ts";
import type { Context } from "./context.ts";
import { callsIn, type EntryBody, entryOf, HOOKED, messageIn, SUMMARISED } from "./history.ts";
import { convertToLlm } from "./pi-internals.ts";
import { changedChoices, inputFor, messageOf, restate } from "./prompt.ts";
import { askForReply, type StreamedReply } from "./reply.ts";

/** For one call's arguments against a schema's patterns, which a server or an extension may have written. */
const PATTERN_LIMIT_MS = 1000;

export interface LoopParts {
  store: Store;
  meter: Meter;
  broker: RunBroker;
  context: Context;
  model: ResolvedModel;
  setup: SessionSetup;
  hooks: ExtensionHooks | undefined;
  /** Finds the model and the setup again. */
  describe(): Promise<{ model: ResolvedModel; setup: SessionSetup }>;
}

/** One run of the built-in agent: Pi's loop, with each reply from the host's models and each call through the broker. */
export class AgentLoop implements HookedAgent {
  /** Why the latest reply or summary failed, if it did. */
  failure: Failure | undefined;

  readonly #parts: LoopParts;
  readonly #run: RunHandle;
  readonly #summaries: SummarisedRun;
  #model: ResolvedModel;
  #setup: SessionSetup;
  #thinking: Step["thinking"];
  #offered: Step["tools"] = [];
  #latest: StreamedReply | undefined;
  #batch: Batch | undefined;
  /** Messages wait here to share a commit. They are stored before the next request or call. */
  #unstored: EntryBody[] = [];
  /** Arguments as an extension's tool has reshaped them, by those that the model wrote. */
  readonly #reshaped = new WeakMap<object, unknown>();

  constructor(parts: LoopParts) {
    const { store, meter, broker, context, hooks } = parts;
    this.#parts = parts;
    this.#run = broker.run;
    this.#model = parts.model;
    this.#setup = parts.setup;
    this.#thinking = parts.setup.thinking;

    this.#summaries = {
      ...{ run: this.#run, store, context, hooks },
      model: () => this.#model.definition,
      thinking: () => this.#thinking,
      ask: (question) => this.#hostsWork(() => meter.ask(this.#run, { ...question, model: this.#model })),
      add: (bodies) => this.#add(bodies),
    };
  }

  async perform(task: AgentTask): Promise<void> {
    try {
      if (task.kind === "compact") await this.compact(task.instructions);
      else if (task.kind === "summarise") await summariseBranch(this.#summaries, task.from);
      else await this.#prompt(await inputFor(task));
    } catch (error) {
      if (!(error instanceof NoSummary)) throw error;
      this.failure = error.failure;
    }
  }

  async compact(instructions?: string): Promise<Entry> {
    return compactNow(this.#summaries, instructions);
  }

  async #prompt(input: Input): Promise<void> {
    const { hooks, context, setup } = this.#parts;
    if (hooks) return hooks.prompt(input);

    this.#unstored.push(...changedChoices(context, setup));
    const messages = [...restate(context, setup), messageOf(input)];
    await this.loop({ ...setup, messages: messages as unknown as Step["messages"] });
  }

  /** Pi's loop keeps the order of things. The context that is sent is always the stored one, not its own. */
  async loop(first: Step): Promise<void> {
    const { hooks } = this.#parts;

    try {
      await runAgentLoop(
        first.messages as unknown as AgentMessage[],
        this.#begin(first),
        {
          ...hooks?.loopHooks,
          model: this.#model.definition,
          reasoning: first.thinking === "off" ? undefined : first.thinking,
          convertToLlm: () => [],
          prepareNextTurn: async () => {
            const next = (await hooks?.nextStep()) ?? { ...this.#setup, messages: [] };
            const messages = next.messages as unknown as AgentMessage[];
            return { messages, thinkingLevel: next.thinking, context: this.#begin(next) };
          },
        },
        (event) => this.#hear(event),
        this.#run.signal,
        async () => asStream(await this.#reply()),
      );
    } finally {
      this.#storeWaiting();
    }

    if (!this.failure) await compactIfFull(this.#summaries);
  }

  /** An assistant's entry and its tool group commit together, so neither is ever there without the other. */
  record(bodies: EntryBody[]): Entry[] {
    const { store, context, hooks } = this.#parts;

    return store.transaction(() =>
      bodies.map((body) => {
        const hooked = hooks?.has("tool_result") && callsIn(messageIn(body)).length > 0;
        const entry = context.append(hooked ? { ...body, ...HOOKED } : body, this.#show(body));

        if (entry.type === "compaction") {
          const tokensAfter = estimate(context.messages);
          this.#run.emit({ type: "context.compacted", tokensBefore: Number(entry.tokensBefore) || 0, tokensAfter });
        }
        return entry;
      }),
    );
  }

  /** For entries that no message of the loop stands for. */
  #add(bodies: EntryBody[]): Entry[] {
    const entries = this.record(bodies);
    this.#parts.hooks?.share(entries);
    return entries;
  }

  #storeWaiting(): void {
    if (this.#unstored.length > 0) this.record(this.#unstored.splice(0));
  }

  /** A run that is cut short leaves the loop here. Its history is then mended as after a crash. */
  async #hear(event: AgentEvent): Promise<void> {
    const { hooks, context } = this.#parts;
    this.#run.signal.throwIfAborted();

    if (hooks) await hooks.emit(event);
    else if (event.type === "message_end") this.#unstored.push(entryOf(event.message));
    if (event.type !== "message_end" || event.message.role !== "assistant") return;

    this.#storeWaiting();
    if (!hooks) return;

    // A hook may have replaced the reply. What is stored is what runs.
    const stored = context.messages.findLast(({ role }) => role === "assistant");
    Object.assign(event.message, stored);
    for (const call of callsIn(event.message)) {
      if (this.#offered.some(({ name, prepares }) => prepares && name === call.name))
        this.#reshaped.set(call.arguments, await hooks.prepareArguments(call));
    }
  }

  /** The loop needs the system messages, to tell which tools are new. */
  #begin({ tools, thinking }: Step): AgentContext {
    this.#thinking = thinking;
    this.#offered = tools;

    const executable = tools.map((offered) => {
      // An extension may hide one of Belay's tools, but has no say in the order of its calls.
      const own = this.#setup.tools.find(({ name }) => name === offered.name);
      const { name, description, parameters } = offered;

      const tool: AgentTool = {
        ...{ name, label: name, description, parameters },
        executionMode: offered.sequential || own?.sequential ? "sequential" : "parallel",
        prepareArguments: (args) => checkedInTime(tool, this.#reshaped.get(args as object) ?? args),
        execute: (callId, args) => this.#call(callId, args),
      };
      return tool;
    });
    return { tools: executable, messages: this.#parts.context.messages.filter(({ role }) => role === "system") };
  }

  async #call(callId: string, args: unknown): ReturnType<AgentTool["execute"]> {
    this.#run.orEnd(() => this.#storeWaiting());

    const batch = this.#batch;
    const index = batch?.calls.findIndex(({ id }) => id === callId) ?? -1;
    if (!batch || index === -1) throw new Error("The call is not from the latest reply.");

    const reply = await this.#hostsWork(() => batch.submit(index, args));
    return this.#parts.hooks?.resultOf(callId, reply) ?? { ...reply, details: undefined };
  }

  async #reply(): Promise<AssistantMessage> {
    this.#storeWaiting();

    // A steering message takes over between two steps, as the next turn.
    if (this.#latest && this.#run.conversation().state.queue.some(({ steer }) => steer)) {
      this.#run.end({ outcome: "finished" });
    }
    this.#run.signal.throwIfAborted();

    await fitContext(this.#summaries);
    let reply = await this.#ask();

    if (overflowed(reply)) {
      const restated = await this.#adoptWindow();
      if ((await shrinkContext(this.#summaries)) || restated) reply = await this.#ask();
    }

    this.#latest = reply;
    this.failure = reply.failure;
    return reply.message;
  }

  /** A refusal may have told the real window. Says whether the prompt or the tools have changed to suit it. */
  async #adoptWindow(): Promise<boolean> {
    const { hooks, context, describe } = this.#parts;
    const { model, setup } = await describe();
    this.#model = model;
    // Extensions have the last word on both, and get the new ones as the next run starts.
    if (hooks) return false;

    this.#setup = setup;
    return this.record(restate(context, setup).map(entryOf)).length > 0;
  }

  async #ask(): Promise<StreamedReply> {
    const { hooks, context } = this.#parts;
    const messages = convertToLlm((await hooks?.context()) ?? context.messages);
    const question = { model: this.#model, messages, reasoning: this.#thinking === "off" ? undefined : this.#thinking };

    return this.#hostsWork(() => askForReply(this.#parts, this.#run, question, (edits) => this.#add(edits)));
  }

  /** The run waits for it, whatever becomes of the loop, and it does not count against an extension's time. */
  #hostsWork<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#run.track(this.#parts.hooks?.paused(work) ?? work());
  }

  /** Shows an entry in the conversation, where it needs that. Returns the message that it is tied to. */
  #show(entry: EntryBody): MessageId | undefined {
    const { store } = this.#parts;
    const run = this.#run;
    const message = messageIn(entry);

    if (entry.type === "compaction" || entry.type === "branch_summary") {
      run.emit(noticeEvent({ level: "info", content: SUMMARISED[entry.type], summary: String(entry.summary) }));
    } else if (message?.role === "toolResult") {
      const index = this.#batch?.calls.findIndex(({ id }) => id === message.toolCallId) ?? -1;
      this.#batch?.recordUnsubmitted(index, contentText(message.content, ""));
    } else if (message?.role === "user" || entry.customType === HANDLED) {
      const asked = store.messages.lastFromPerson(run.conversationId);
      if (asked && !store.entries.ofMessage(asked.id)) return asked.id;
      if (message) run.notice("info", `An extension told the model: ${contentText(message.content, "")}`);
    } else if (entry.type === "custom_message" && entry.display) {
      run.notice("info", contentText(entry.content as Message["content"], ""));
    } else if (entry.type === "session_info" && typeof entry.name === "string" && entry.name.trim()) {
      run.emit({ type: "conversation.changed", name: titleFrom(entry.name) });
    }

    const calls = callsIn(message);
    return calls.length > 0 ? this.#openBatch(calls) : undefined;
  }

  #openBatch(made: ToolCall[]): MessageId {
    const { broker, hooks } = this.#parts;
    const { choice, definition } = this.#latest?.model ?? this.#model;

    const calls = made.map(
      ({ id, name, arguments: args }) => hooks?.withTool({ id, name, args }) ?? { id, name, args },
    );
    this.#batch = new Batch(broker, calls, {
      msgId: this.#latest?.streamId ?? "",
      model: choice,
      images: definition.input.includes("image"),
      contextWindow: definition.contextWindow,
      askSingly: hooks?.has("tool_call"),
    });
    return this.#batch.messageId;
  }
}

/** A reply that stops at the end of the window, not at its own limit, is an overflow too. */
function overflowed({ failure, message, model }: StreamedReply): boolean {
  if (failure) return failure.code === "CONTEXT_WINDOW_EXCEEDED";
  return message.stopReason === "length" && isFull(model.definition, message.usage.totalTokens);
}

/** The loop's own check has no limit, and a pattern can backtrack for years. If this one ends in time, so will that. */
function checkedInTime(tool: AgentTool, args: unknown): unknown {
  if (!/"(pattern|patternProperties|format)":\s*("|\{"(?!type|description))/.test(JSON.stringify(tool.parameters)))
    return args;

  const call: ToolCall = { type: "toolCall", id: "", name: tool.name, arguments: args as ToolCall["arguments"] };
  const tooSlow = (): Error =>
    new Error(`The arguments could not be checked against the schema of ${tool.name} in time.`);
  withinTime(PATTERN_LIMIT_MS, () => validateToolArguments(tool, call), tooSlow);
  return args;
}
