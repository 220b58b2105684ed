import { aborted, stripVTControlCharacters } from "node:util";
import type { AgentEvent, AgentLoopConfig, AgentMessage, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";
import pLimit from "p-limit";
import { z } from "zod";
import type { Entry } from "../../../protocol/entries.ts";
import type { DialogAnswer, ExtensionInfo } from "../../../protocol/extensions.ts";
import { BelayError, toFailure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, mapText, say } from "../../../protocol/phrases/say.ts";
import type {
  Call,
  Input,
  OfferedModel,
  ProcessMethods,
  REPLIES,
  Request,
  Step,
  SummaryEvent,
} from "../../../protocol/pipe/extensions.ts";
import { listIssues } from "../../base/config/mistakes.ts";
import { Batch } from "../../broker/batch.ts";
import type { CallRequest, RunBroker } from "../../broker/broker.ts";
import type { Models, ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { ToolReply } from "../../tools/tool.ts";
import type { ExtensionSet } from "./extension-set.ts";
import type { ExtensionProcess, RunHandlers } from "./process.ts";
import { extensionTool } from "./tool.ts";
import type { WriteWatch } from "./write-watch.ts";

const MAX_NOTICES = 200;
const MAX_TEXT_CHARS = 20_000;
const MAX_PRINTED_CHARS = 10_000_000;

type ToolResult = AgentToolResult<unknown>;

/** What extensions can have the built-in agent do. */
export interface HookedAgent {
  record(entries: Entry[]): void;
  loop(step: Step): Promise<void>;
  compact(instructions?: string): Promise<Entry>;
  switchModel(model: ResolvedModel): void;
}

export interface RunParts {
  broker: RunBroker;
  meter: Meter;
  models: Models;
  model: ResolvedModel;
}

interface HookParts extends RunParts {
  set: ExtensionSet;
  process: ExtensionProcess;
  offered: OfferedModel[];
  /** Absent unless they may write. */
  writes: WriteWatch | undefined;
  /** Ends their process if it can now do what it should not, such as read a denied file. */
  endIfExposed(): Promise<void>;
}

/** A conversation's extensions during one run: the hooks that the loop calls, and what they ask of the host in turn. */
export class ExtensionHooks {
  readonly #parts: HookParts;
  readonly #run: RunHandle;
  readonly #process: ExtensionProcess;
  readonly #runEnded: Promise<never>;
  readonly #dialogs = new Map<string, AbortController>();
  readonly #oneDialog = pLimit(1);
  /** What an extension's tool returned, by call. The broker gets only its text. */
  readonly #results = new Map<string, { result: ToolResult; text: string }>();
  #model: ResolvedModel;
  #notices = 0;

  constructor(parts: HookParts) {
    this.#parts = parts;
    this.#model = parts.model;
    this.#process = parts.process;
    this.#run = parts.broker.run;

    this.#runEnded = aborted(this.#run.signal, this).then(() => Promise.reject(new Error("The turn is over.")));
    this.#runEnded.catch(() => {});

    const extensions = this.#running().map(({ key, name, source, tools }) => {
      return { name, source, version: parts.set.versionOf(key), tools };
    });
    this.#run.emit({ type: "extensions.loaded", extensions });
  }

  /** Does the run's work, and then waits for all that the extensions have set off. */
  async during(agent: HookedAgent, work: () => Promise<void>): Promise<void> {
    const oneAtATime = pLimit(1);

    const handlers: RunHandlers = {
      record: (entries) => this.#orEnd(async () => agent.record(entries)).then(() => null),
      loop: (step) => this.#orEnd(() => oneAtATime(() => agent.loop(step))).then(() => null),
      compact: ({ instructions }) => this.#run.track(oneAtATime(() => agent.compact(instructions))),
      call: (call) => this.paused(() => this.#callForExtension(call)),
      switchModel: (ref) => this.paused(() => this.#switchModel(agent, ref)),
      complete: (request) => this.paused(() => this.#complete(request)),
      ask: (dialog) => this.paused(() => this.#ask(dialog)),
      withdraw: (id) => this.#dialogs.get(id)?.abort() ?? null,
      remark: (remark) => this.#remark(remark),
    };
    using _serving = this.#process.serve(handlers, this.#parts.writes);

    await this.#request("begin", null);
    await work();
    await this.#request("settle", null);
  }

  /** Extensions may change or take the message. If it stands, they ask for the loop. */
  async prompt(input: Input): Promise<void> {
    const typed = input.customType ? undefined : this.#yieldedMessage();
    await this.#request("prompt", { ...input, text: typed ?? input.text });
  }

  /** The person's message as it was typed, if it calls a template that leaves its name to an extension's command. */
  #yieldedMessage(): string | undefined {
    const { resources, parts } = this.#parts.broker;
    const commands = this.#running().flatMap(({ commands }) => commands.map(({ name }) => name));
    const yielded = resources.commands.filter(({ name, yields }) => yields && commands.includes(name));
    if (yielded.length === 0) return undefined;

    const message = parts.store.messages.lastFromPerson(this.#run.conversationId);
    const typed = message?.type === "text" ? message.content.content.trim() : "";
    return yielded.some(({ name }) => typed.split(/\s/, 1)[0] === `/${name}`) ? typed : undefined;
  }

  has(hook: string): boolean {
    return this.#process.report.some(({ hooks }) => hooks.includes(hook));
  }

  /** Their clocks stand still while the host works. Files and the mode may have changed when it is done. */
  paused<Result>(work: () => Promise<Result>): Promise<Result> {
    const { writes, endIfExposed } = this.#parts;
    return this.#process.watchdog.paused(async () => {
      if (writes) await writes.rest();
      const result = await work();
      await endIfExposed();
      return result;
    });
  }

  get loopHooks(): Partial<AgentLoopConfig> {
    const queued = (queue: "steering" | "followUp") => async (): Promise<AgentMessage[]> =>
      (await this.#request("queued", queue)) as unknown as AgentMessage[];

    return {
      getSteeringMessages: queued("steering"),
      getFollowUpMessages: queued("followUp"),
      finishTurn: async () => ((await this.#request("endStep", null)) ? { action: "continue" } : undefined),

      beforeToolCall: async ({ toolCall, args }) => {
        const { args: changed, ...verdict } = await this.#request("beforeCall", { toolCall, args });
        replaceContent(args as object, changed);
        return verdict;
      },

      afterToolCall: async ({ toolCall, args, result, isError }) => {
        if (!this.has("tool_result")) return undefined;
        const changes = await this.#request("afterCall", { toolCall, args, result, isError });
        return (changes ?? undefined) as Partial<ToolResult> | undefined;
      },
    };
  }

  /** The process makes the remaining events from these. */
  async emit(event: AgentEvent): Promise<void> {
    if (event.type === "message_end") await this.#request("message", event.message);
    else if (/^(agent_start|turn_start|tool_)/.test(event.type)) await this.#request("event", event);
  }

  nextStep(): Promise<Step> {
    return this.#request("nextStep", null);
  }

  /** The context as the extensions want it, if they change it. */
  async context(): Promise<AgentMessage[] | null> {
    return (await this.#request("context", null)) as AgentMessage[] | null;
  }

  prepareArguments(call: ToolCall): Promise<unknown> {
    return this.#request("prepare", call);
  }

  /** An answer that makes no sense is passed over, as a hook that throws is. */
  summary(event: SummaryEvent): Promise<ProcessMethods["summary"]["result"]> {
    return this.#request("summary", event).catch((error) => {
      if (!(error instanceof z.ZodError)) throw error;

      this.#remark({
        kind: "fault",
        text: say("extensions.hookFailed", { type: event.type, issues: listIssues(error) }),
      });
      return {};
    });
  }

  /** Adds entries that the host has made to the extensions' copy of the history. */
  share(entries: Entry[]): void {
    // A process that has gone fails the next hook.
    this.#request("history", entries).catch(() => {});
  }

  hasTool(name: string): boolean {
    return this.#running().some(({ tools }) => tools.includes(name));
  }

  /** Gives a call its tool, if that is an extension's. */
  withTool(call: CallRequest): CallRequest {
    if (!this.hasTool(call.name)) return call;

    const canChange = this.#running().some(({ config }) => config.network || config.write.length > 0);
    return { ...call, tool: extensionTool(call.name, canChange, (args) => this.#execute({ ...call, args })) };
  }

  /** The model gets all that an extension's tool returned, unless the broker had to cut it. */
  resultOf(callId: string, reply: ToolReply): ToolResult {
    const { result, text } = this.#results.get(callId) ?? {};
    this.#results.delete(callId);

    const [told] = reply.content;
    return result && told?.type === "text" && told.text === text ? result : { details: result?.details, ...reply };
  }

  /** Stop never waits for an extension. */
  #request<Name extends keyof typeof REPLIES>(
    name: Name,
    params: ProcessMethods[Name]["params"],
  ): Promise<ProcessMethods[Name]["result"]> {
    if (this.#run.ending) return this.#runEnded;
    return Promise.race([this.#process.request(name, params), this.#runEnded]);
  }

  /** The process would take a failure for a failed reply, and carry on. The run must not outlive its record. */
  async #orEnd(work: () => Promise<void>): Promise<void> {
    try {
      await this.#run.track(work());
    } catch (error) {
      // The end of the process fails the run by itself, under its own name.
      if (this.#process.alive) this.#run.end({ outcome: "interrupted", failure: toFailure(error, "bridge") });
      throw error;
    }
  }

  async #execute({ id, name, args }: Call): Promise<{ text: string; isError: boolean }> {
    const executing = this.#process.watchdog.running(() => this.#process.request("execute", { id, name, args }));
    const returned = await executing.catch((error: Error) => {
      if (error instanceof BelayError) throw error;
      return { content: [{ type: "text", text: error.message }], isError: true };
    });

    const result = { details: undefined, ...returned, content: returned.content ?? [] } as ToolResult;
    const text = result.content.map((block) => (block.type === "text" ? block.text : "[An image]")).join("\n");
    this.#results.set(id, { result, text });
    if (returned.isError && /\bEROFS\b/.test(text)) {
      this.#remark({ kind: "fault", text: say("extensions.mayNotWrite", { name }) });
    }
    return { text, isError: returned.isError ?? false };
  }

  /** It gets a card of its own, and is decided like a call of the model's. */
  async #callForExtension(call: Call): Promise<{ result: ToolResult; printed: string }> {
    if (this.#run.ending) throw new Error("The turn is over.");

    let printed = "";
    const onOutput = (text: string): void => {
      if (printed.length < MAX_PRINTED_CHARS) printed += text;
    };

    const source = { msgId: crypto.randomUUID(), images: false, onOutput };
    const reply = await new Batch(this.#parts.broker, [this.withTool(call)], source).submit(0, call.args);
    return { result: this.resultOf(call.id, reply), printed };
  }

  async #switchModel(agent: HookedAgent, ref: string): Promise<ResolvedModel["definition"]> {
    const model = await this.#findModel(ref);
    if (!model) throw new Error(`The model ${ref} is not one that an extension can choose.`);
    if (model === this.#model) return model.definition;

    this.#run.emit({ type: "conversation.changed", extra: { model: model.choice } });
    this.#run.notice("info", say("extensions.changedModel", { ref }));
    this.#model = model;
    agent.switchModel(model);
    return model.definition;
  }

  async #findModel(ref: string): Promise<ResolvedModel | undefined> {
    const { models, model: first, offered, set } = this.#parts;
    const isMeant = ({ provider, id }: OfferedModel): boolean => `${provider}/${id}` === ref;
    const known = [this.#model, first].find(({ definition }) => isMeant(definition));
    if (known) return known;

    const route = offered.find(isMeant)?.provider;
    return route && !set.parts.isDeclared(route) ? models.resolve(ref, { signal: this.#run.signal }) : undefined;
  }

  async #complete({ messages, model: ref, ...options }: Request<"complete">): Promise<AssistantMessage> {
    const { meter } = this.#parts;
    const model = (await this.#findModel(ref)) ?? this.#model;
    if (model !== this.#model) this.#run.noticeOnce("info", say("extensions.askedModel", { ref }));

    const question = { ...options, purpose: "nested" as const, model, messages: messages as unknown as Message[] };
    return (await this.#run.track(meter.ask(this.#run, question))).message;
  }

  async #ask({ timeoutMs, ...asked }: Request<"ask">): Promise<DialogAnswer> {
    // An editor's text goes back to the extension, so none of it may be lost.
    const text = asked.kind === "editor" ? asked.text.toWellFormed() : tidy(asked.text);
    const dialog = { ...asked, title: tidy(asked.title), text };

    const withdrawal = new AbortController();
    this.#dialogs.set(dialog.id, withdrawal);
    if (timeoutMs) setTimeout(() => withdrawal.abort(), Math.min(timeoutMs, 2 ** 31 - 1)).unref();

    const { waits } = this.#parts.broker.parts;
    const response = this.#oneDialog(() => waits.ask(this.#run, "dialog", dialog, withdrawal.signal));
    return (await this.#run.track(response)).answer ?? null;
  }

  #remark(remark: Request<"remark">): null {
    const run = this.#run;

    if (remark.kind === "stop") run.end({ outcome: "stopped" });
    else if (remark.kind === "reload") this.#parts.set.parts.reload();
    else if (this.#notices++ < MAX_NOTICES) {
      const message = mapText(remark.text, tidy);
      run.orEnd(() =>
        remark.kind === "fault"
          ? run.warn({ layer: "extension", code: "FAILED", message, hint: hintFor(english(message)) })
          : run.notice(remark.level, message),
      );
    }
    return null;
  }

  #running(): ExtensionInfo[] {
    const { extensions } = this.#parts.set.summarise(this.#process.report);
    return extensions.filter(({ config, error }) => config.enabled && !error);
  }
}

/** Pi's loop holds on to the object, so a hook's change must be made in it. */
function replaceContent(target: object, content: object): void {
  for (const key of Object.keys(target)) Reflect.deleteProperty(target, key);
  Object.assign(target, content);
}

/** To an extension, what it was not granted is simply not there. */
function hintFor(fault: string): Text | undefined {
  if (!/\b(ENOENT|EROFS|EACCES|ENETUNREACH|EAI_AGAIN|ECONNREFUSED|fetch failed)\b/.test(fault)) return undefined;
  return say("extensions.grantMore");
}

/** Extensions write for a terminal, in colour. */
function tidy(text: string): string {
  return stripVTControlCharacters(text).slice(0, MAX_TEXT_CHARS).toWellFormed();
}
