import { type AgentEvent, type AgentMessage, type AgentTool, runAgentLoop } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Entry } from "../../../protocol/entries.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { say, textIn, worded } from "../../../protocol/phrases/say.ts";
import type { Input, SessionSetup, Step } from "../../../protocol/pipe/extensions.ts";
import { nextInQueue } from "../../../protocol/reducer/conversation.ts";
import { asStream } from "../../../protocol/reply.ts";
import type { ExtensionHooks, HookedAgent } from "../../addons/extensions/hooks.ts";
import type { AnsweredCard } from "../../broker/authorizer.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { estimateText } from "../../models/token-estimate.ts";
import { HOST_DIED, noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import { noteOfEnd } from "../../tools/bash/jobs.ts";
import type { AgentTask } from "../driver.ts";
import { Briefing } from "./briefing.ts";
import { toolsFor } from "./called-tools.ts";
import {
  compactIfFull,
  compactNow,
  fitContext,
  halveResults,
  isFull,
  NOTHING_TO_COMPACT,
  shrinkContext,
} from "./compaction.ts";
import type { Context } from "./context.ts";
import { FolderInstructions } from "./folder-instructions.ts";
import { callsIn, type EntryBody, entryOf, noteOf } from "./history.ts";
import { mendCalls } from "./mend-calls.ts";
import { convertToLlm } from "./pi-internals.ts";
import { changedChoices, declareTools, inputFor, messageOf, restate, withPromptFirst } from "./prompt.ts";
import { Recorder } from "./recorder.ts";
import { askForReply, type StreamedReply } from "./reply.ts";
import { NoSummary, type SummarisedRun, summariseBranch } from "./summaries.ts";
import { askSmaller, withLearntWindow } from "./unexplained.ts";
import { findShortfall, gaveUp, MOST_FURTHER_TRIES, type Shortfall } from "./unfinished.ts";

const MOST_FURTHER_CUTS = 3;

export interface LoopParts {
  store: Store;
  meter: Meter;
  sandbox: Sandbox;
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
  readonly #recorder: Recorder;
  readonly #summaries: SummarisedRun;
  readonly #instructions: FolderInstructions;
  readonly #briefing: Briefing;
  #model: ResolvedModel;
  /** What the model is offered in this step. */
  #offer: Omit<Step, "messages">;
  /** With extensions, the system message that opens this step. Pi's loop would take the tools out of it. */
  #restated: AgentMessage | undefined;
  /** Of the latest replies in a row that were not whole. */
  #shortfalls: Shortfall[] = [];

  constructor(parts: LoopParts) {
    const { store, meter, broker, context, hooks } = parts;
    this.#parts = parts;
    this.#run = broker.run;
    this.#recorder = new Recorder(parts);
    this.#instructions = new FolderInstructions(broker, context, parts.setup.instructions);
    this.#briefing = new Briefing(parts);
    this.#model = parts.model;
    this.#offer = parts.setup;

    this.#summaries = {
      ...{ run: this.#run, store, context, hooks },
      model: () => withLearntWindow(context, this.#model.definition),
      thinking: () => this.#offer.thinking,
      ask: (question) => this.#hostsWork(() => meter.ask(this.#run, { ...question, model: this.#model })),
      add: (bodies) => this.#add(bodies),
      hasFailed: false,
    };
  }

  async perform(task: AgentTask): Promise<void> {
    try {
      if (task.kind === "compact") await this.compact(task.instructions);
      else if (task.kind === "summarise") await summariseBranch(this.#summaries, task.from);
      else if (task.kind === "continue" && task.answered) await this.#takeUp(task.answered);
      else await this.#prompt(await inputFor(task, this.#parts.broker));
    } catch (error) {
      if (!(error instanceof NoSummary)) throw error;
      // To find a conversation short enough is no fault.
      if (error.failure.code === NOTHING_TO_COMPACT) this.#run.notice("info", textIn(error.failure, "message"));
      else this.failure = error.failure;
    }
  }

  async compact(instructions?: string): Promise<Entry> {
    return compactNow(this.#summaries, instructions);
  }

  record(entries: Entry[]): void {
    this.#recorder.record(entries);
  }

  switchModel(model: ResolvedModel): void {
    this.#model = model;
  }

  /** As extensions ask for it. */
  loop(first: Step): Promise<void> {
    return this.#loop(this.#adopt(first));
  }

  async #prompt(input: Input): Promise<void> {
    const { hooks, context, setup } = this.#parts;
    if (hooks) return hooks.prompt(input);

    const briefing = await this.#briefing.due(this.#model.definition.contextWindow);
    const ahead = [...changedChoices(context, setup), ...restate(context, setup).map(entryOf), ...briefing];
    for (const body of [...ahead, entryOf(messageOf(input))]) this.#recorder.recordSoon(body);
    await this.#loop([]);
  }

  async #takeUp(answered: AnsweredCard): Promise<void> {
    const { hooks, context, setup } = this.#parts;
    // An extension that has come since has not seen these calls, and might have blocked them.
    if (hooks) return this.#run.end({ outcome: "interrupted", failure: HOST_DIED });

    await this.#recorder.takeUp(answered, this.#model);
    this.#run.signal.throwIfAborted();
    this.#add([...changedChoices(context, setup), ...restate(context, setup).map(entryOf)]);
    await this.#loop([]);
  }

  #adopt({ messages, ...offer }: Step): AgentMessage[] {
    const { broker, setup } = this.#parts;
    // An extension that hides some of the catalogue's tools has the last word on all of them.
    const hides = setup.tools.some(
      ({ name }) => broker.resources.catalogue?.hasOffered(name) && !offer.tools.some((tool) => tool.name === name),
    );
    this.#offer = hides ? offer : { ...offer, tools: broker.withCatalogue(offer.tools, this.#model.definition) };
    const all = declareTools(this.#parts.context, this.#offer.tools, messages as unknown as AgentMessage[]);

    this.#restated = all[0]?.role === "system" ? all.shift() : undefined;
    return all;
  }

  /** The last step may have found more tools, or made a server change its own. */
  #followCatalogue(): void {
    const { broker, context } = this.#parts;
    if (!broker.resources.catalogue) return;

    this.#offer = { ...this.#offer, tools: broker.withCatalogue(this.#offer.tools, this.#model.definition) };
    const changes = declareTools(context, this.#offer.tools, []);
    if (changes.length > 0) this.#add(changes.map(entryOf));
  }

  /**
   * Pi's loop keeps the order of things, and checks and runs the calls. It holds no context of its own, since what is
   * sent is always what is stored. It learns of a tool only when a reply calls it, or it would declare them all again.
   */
  async #loop(prompts: AgentMessage[]): Promise<void> {
    const { hooks } = this.#parts;
    const called: AgentTool[] = [];

    await runAgentLoop(
      prompts,
      { messages: [], tools: called },
      {
        ...hooks?.loopHooks,
        model: this.#model.definition,
        reasoning: this.#reasoning,
        convertToLlm: () => [],
        finishTurn: async (...step) => {
          const wanted = await hooks?.loopHooks.finishTurn?.(...step);
          return this.#followUp(step[0].message) ?? wanted ?? (await this.#awaitSubagents(step[0].message));
        },
        prepareNextTurn: async () => {
          const messages = hooks ? this.#adopt(await hooks.nextStep()) : [];
          if (!hooks) this.#followCatalogue();
          called.length = 0;
          return { messages, thinkingLevel: this.#offer.thinking, context: { messages: [], tools: called } };
        },
      },
      async (event) => {
        await this.#hear(event);
        if (event.type === "message_end" && event.message.role === "assistant") {
          const execute: AgentTool["execute"] = (callId, args) => this.#call(callId, args);
          called.push(...(await toolsFor(this.#parts, this.#offer.tools, callsIn(event.message), execute)));
        }
      },
      this.#run.signal,
      async () => asStream(await this.#reply()),
    );

    if (!this.failure) await compactIfFull(this.#summaries);
  }

  /** A reply that is not whole never finishes the turn: the model is asked again, or the run fails. */
  #followUp(reply: AssistantMessage): { action: "continue" | "end" } | undefined {
    const shortfall = findShortfall(reply, this.#offer.tools);
    this.#shortfalls = shortfall ? [...this.#shortfalls, shortfall] : [];
    if (!shortfall) return undefined;

    if (this.#shortfalls.length > MOST_FURTHER_TRIES) {
      this.failure = gaveUp(shortfall);
      this.#shortfalls = [];
      return { action: "end" };
    }

    const content = say("agents.askedToGoOn", { message: shortfall.message });
    const failure = worded({ layer: "agent", code: shortfall.code, message: content });
    this.#run.emit(noticeEvent({ level: "info", content, failure }));
    return { action: "continue" };
  }

  /** A turn is not over while a subagent works for it. */
  async #awaitSubagents(reply: AssistantMessage): Promise<{ action: "continue" } | undefined> {
    const { delegation } = this.#parts.broker.resources;
    if (!delegation || this.failure || callsIn(reply).length > 0) return undefined;
    return (await this.#hostsWork(() => delegation.awaitNews())) ? { action: "continue" } : undefined;
  }

  /** A run that is cut short leaves the loop here. Its history is then mended as after a crash. */
  async #hear(event: AgentEvent): Promise<void> {
    const { hooks, context } = this.#parts;
    const ended = event.type === "message_end" ? event.message : undefined;
    this.#run.signal.throwIfAborted();

    if (hooks) {
      await hooks.emit(event);
      if (event.type === "turn_start" && this.#restated)
        await hooks.emit({ type: "message_end", message: this.#restated });
      if (event.type === "turn_start" && !this.#recorder.reply) {
        const briefing = await this.#hostsWork(() => this.#briefing.due(this.#model.definition.contextWindow));
        if (briefing.length > 0) this.#add(briefing);
      }
      // A hook may have replaced the reply. What is stored is what runs.
      if (ended?.role === "assistant")
        Object.assign(
          ended,
          context.messages.findLast(({ role }) => role === ended.role),
        );
    } else if (ended?.role === "toolResult") {
      this.#recorder.noteResult(ended);
    } else if (ended) {
      this.#recorder.recordMessage(ended);
    }
  }

  async #call(callId: string, args: unknown): ReturnType<AgentTool["execute"]> {
    const { batch } = this.#recorder;
    const index = batch?.calls.findIndex(({ id }) => id === callId) ?? -1;
    if (!batch || index === -1) throw new Error("The call is not from the latest reply.");

    const reply = await this.#hostsWork(() => batch.submit(index, args));
    return this.#parts.hooks?.resultOf(callId, reply) ?? { ...reply, details: undefined };
  }

  async #reply(): Promise<AssistantMessage> {
    // A steering message takes over between two steps, as the next turn.
    if (this.#recorder.reply && nextInQueue(this.#run.conversation().state)?.steer) {
      this.#run.end({ outcome: "finished", steered: true });
    }
    this.#run.signal.throwIfAborted();

    const { delegation } = this.#parts.broker.resources;
    const tell = (text: string): unknown => this.#add([noteOf(text)]);
    if (delegation) await this.#hostsWork(() => delegation.collect(this.#model.definition.contextWindow, tell));
    this.#run.signal.throwIfAborted();

    await this.#prepareContext();
    let reply = await this.#ask();

    if (reply.failure) reply = await askSmaller(this.#summaries, reply, (trial) => this.#ask(trial));
    if (overflowed(reply)) {
      const restated = await this.#adoptWindow();
      if ((await shrinkContext(this.#summaries)) || restated) reply = await this.#ask();
    }
    for (let cuts = 0; cuts < MOST_FURTHER_CUTS && overflowed(reply) && halveResults(this.#summaries); cuts++) {
      reply = await this.#ask();
    }

    this.#recorder.reply = reply;
    this.failure = reply.failure;
    const own = this.#parts.broker.parts.tools.filter(({ name }) => !this.#parts.hooks?.hasTool(name));
    return mendCalls(reply.message, this.#offer.tools, own, this.#parts.context.messages);
  }

  /** Makes room, and then adds what the model must be told, so that no summary takes that away. */
  async #prepareContext(): Promise<void> {
    const told = [this.#shortfalls.at(-1)?.note, this.#parts.meter.takeWarning(this.#run)];
    const gather = async (): Promise<EntryBody[]> => [
      ...(await this.#briefing.due(this.#model.definition.contextWindow)),
      ...(await this.#instructions.due(this.#model.definition.contextWindow)),
      ...told.flatMap((text) => (text ? noteOf(text) : [])),
    ];
    const makeRoom = (coming: EntryBody[]): Promise<void> =>
      fitContext(this.#summaries, estimateText(coming.map(({ content }) => content).join("")));

    let notes = await gather();
    const leaf = this.#parts.context.entries.at(-1);
    await makeRoom(notes);

    // A summary may have replaced the instructions of the folder in which the model is at work.
    const afterwards = this.#parts.context.entries.at(-1)?.id === leaf?.id ? notes : await gather();
    if (afterwards.length > notes.length) {
      notes = afterwards;
      await makeRoom(notes);
    }
    if (notes.length > 0) this.#add(notes);
    this.#instructions.list();

    const { jobs } = this.#parts.store;
    for (const job of jobs.untold(this.#run.conversationId)) {
      this.#run.commit(() => {
        this.#add([noteOf(noteOfEnd(job))]);
        jobs.noteTold(job.id);
      });
    }
  }

  /** A refusal may have told the real window. Says whether the prompt or the tools have changed to suit it. */
  async #adoptWindow(): Promise<boolean> {
    const { hooks, context, describe } = this.#parts;
    const { model, setup } = await describe();
    this.#model = model;
    // Extensions have the last word on both, and get the new ones as the next run starts.
    if (hooks) return false;

    this.#offer = setup;
    return this.#add(restate(context, setup).map(entryOf)).length > 0;
  }

  async #ask(trial?: boolean): Promise<StreamedReply> {
    const { hooks, context } = this.#parts;
    const messages = convertToLlm(withPromptFirst((await hooks?.context()) ?? context.messages));
    const question = { model: this.#model, messages, reasoning: this.#reasoning, trial };

    return this.#hostsWork(() => askForReply(this.#parts, this.#run, question, (edits) => this.#add(edits)));
  }

  get #reasoning(): Exclude<Step["thinking"], "off"> | undefined {
    return this.#offer.thinking === "off" ? undefined : this.#offer.thinking;
  }

  /** For entries that no message of the loop stands for. */
  #add(bodies: EntryBody[]): Entry[] {
    const entries = this.#recorder.record(bodies);
    this.#parts.hooks?.share(entries);
    return entries;
  }

  /** The run waits for it, whatever becomes of the loop, and it does not count against an extension's time. */
  #hostsWork<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#run.track(this.#parts.hooks?.paused(work) ?? work());
  }
}

/** A reply that stops at the end of the window, not at its own limit, is an overflow too. */
function overflowed({ failure, message, model }: StreamedReply): boolean {
  if (failure) return failure.code === "CONTEXT_WINDOW_EXCEEDED";
  return message.stopReason === "length" && isFull(model.definition, message.usage.totalTokens);
}
