import { isDeepStrictEqual } from "node:util";
import type { AgentEvent, AgentLoopConfig, AgentMessage, AgentTurnContext } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentSession, ExtensionRunner } from "@earendil-works/pi-coding-agent";
import type { Entry } from "../protocol/entries.ts";
import type { ProcessMethods, Step, SummaryEvent } from "../protocol/pipe/extensions.ts";
import type { Handlers } from "../protocol/pipe/peer.ts";
import { textEvents } from "../protocol/reply.ts";
import type { Link } from "./link.ts";

type Hooks = Omit<Handlers<ProcessMethods>, "hello" | "load" | "open" | "begin" | "prompt" | "settle" | "close">;

/** The private members of Pi's `Agent` round its loop. Pi is pinned, and the extensions' tests run through each. */
interface AgentInternals {
  runPromptMessages(messages: AgentMessage[], options?: object): Promise<void>;
  runContinuation(): Promise<void>;
  runWithLifecycle(work: () => Promise<void>): Promise<void>;
  createLoopConfig(options?: object): AgentLoopConfig;
  processEvents(event: AgentEvent): Promise<void>;
}

/** Has the host's loop run wherever the session would run its own, and answers that loop's hooks. */
export function hostedLoop(
  session: AgentSession,
  link: Link,
  storedEntries: number,
): { hooks: Hooks; sendEntries(): void } {
  const { agent, extensionRunner: runner, sessionManager: history } = session;
  const internals = agent as unknown as AgentInternals;
  const emit = (event: AgentEvent): Promise<void> => internals.processEvents(event);

  let config = internals.createLoopConfig();
  /** Pi tells messages apart by identity, so its hooks get these, and not further copies from the host. */
  let newMessages: AgentMessage[] = [];

  /** Pi does not announce every entry, so a cursor finds those that are new. */
  let entriesSent = storedEntries;

  function sendEntries(): void {
    if (history.getEntryCount() === entriesSent) return;

    link.send(link.host.request("record", history.getEntries().slice(entriesSent) as unknown as Entry[]));
    entriesSent = history.getEntryCount();
  }

  function stepWith(messages: AgentMessage[]): Step {
    const tools = agent.state.tools.map(({ name, description, parameters, executionMode, prepareArguments }) => ({
      ...{ name, description, parameters: parameters as Record<string, unknown> },
      sequential: executionMode === "sequential",
      prepares: prepareArguments !== undefined,
    }));
    return { messages: messages as unknown as Step["messages"], tools, thinking: session.thinkingLevel };
  }

  function currentStep(): AgentTurnContext {
    const replyAt = newMessages.findLastIndex(({ role }) => role === "assistant");
    const toolResults = newMessages
      .slice(replyAt)
      .filter((found): found is ToolResultMessage => found.role === "toolResult");
    const context = { messages: agent.state.messages, tools: agent.state.tools };
    return { message: newMessages[replyAt] as AssistantMessage, toolResults, context, newMessages };
  }

  function callContext(): { assistantMessage: AssistantMessage; context: AgentTurnContext["context"] } {
    const { message, context } = currentStep();
    return { assistantMessage: message, context };
  }

  internals.runContinuation = () => internals.runPromptMessages([]);
  internals.runPromptMessages = (messages, options) =>
    internals.runWithLifecycle(async () => {
      config = internals.createLoopConfig(options);
      newMessages = [];
      sendEntries();
      await link.host.request("loop", stepWith(messages));
      await emit({ type: "agent_end", messages: newMessages });
    });

  const hooks: Hooks = {
    history(entries) {
      sendEntries();
      for (const entry of entries) {
        (history as unknown as { _appendEntry(entry: Entry): void })._appendEntry({
          ...entry,
          parentId: history.getLeafId(),
        });
      }
      entriesSent += entries.length;
      session.refreshContext();
      return null;
    },

    async event(event) {
      await emit(event);
      return null;
    },

    async message(message) {
      await emit({ type: "message_start", message });
      for (const assistantMessageEvent of message.role === "assistant" ? textEvents(message) : []) {
        await emit({ type: "message_update", message, assistantMessageEvent });
      }
      await emit({ type: "message_end", message });

      newMessages.push(message);
      sendEntries();
      return null;
    },

    async endStep() {
      const step = currentStep();
      const decision = await config.finishTurn?.(step, agent.signal);
      await emit({ type: "turn_end", message: step.message, toolResults: step.toolResults });

      sendEntries();
      return decision?.action === "continue";
    },

    nextStep: async () => stepWith((await config.prepareNextTurn?.(currentStep()))?.messages ?? []),

    async queued(queue) {
      const messages = await (queue === "steering" ? config.getSteeringMessages : config.getFollowUpMessages)?.();
      return (messages ?? []) as unknown as Step["messages"];
    },

    async context() {
      const { messages } = history.buildSessionProjection();
      const changed = (await config.transformContext?.(messages, agent.signal)) ?? messages;

      sendEntries();
      return isDeepStrictEqual(changed, messages) ? null : (changed as unknown as Step["messages"]);
    },

    prepare: ({ name, arguments: args }) => session.getToolDefinition(name)?.prepareArguments?.(args) ?? args,

    async beforeCall(call) {
      const verdict = await config.beforeToolCall?.({ ...call, ...callContext() }, agent.signal);
      // A hook changes the arguments in place.
      return { ...verdict, args: call.args as Record<string, unknown> };
    },

    async afterCall(call) {
      const changes = await config.afterToolCall?.({ ...call, ...callContext() }, agent.signal);
      return (changes ?? null) as Awaited<ReturnType<Hooks["afterCall"]>>;
    },

    async execute({ id: toolCallId, name: toolName, args }) {
      const tool = session.getToolDefinition(toolName);
      if (!tool) throw new Error(`There is no tool named ${toolName}.`);

      const onUpdate = (partialResult: unknown): void =>
        link.send(emit({ type: "tool_execution_update", toolCallId, toolName, args, partialResult }));
      const context = runner.createToolContext(toolCallId, agent.signal);
      const result = await link.cleared(toolCallId, () =>
        tool.execute(toolCallId, args, agent.signal, onUpdate, context),
      );

      sendEntries();
      return result as unknown as Awaited<ReturnType<Hooks["execute"]>>;
    },

    async summary(event) {
      const answer = await runner.emit(inPisForm(event));
      sendEntries();
      return (answer ?? {}) as Awaited<ReturnType<Hooks["summary"]>>;
    },
  };

  /** Adds what JSON cannot carry. */
  function inPisForm(event: SummaryEvent): Parameters<ExtensionRunner["emit"]>[0] {
    const { preparation } = event as { preparation?: { fileOps?: Record<string, Iterable<string>> } };
    const fileOps = preparation?.fileOps ?? {};
    for (const [kind, paths] of Object.entries(fileOps)) fileOps[kind] = new Set(paths);

    const signal = new AbortController().signal;
    return { ...event, signal, branchEntries: history.getBranch() } as unknown as Parameters<
      ExtensionRunner["emit"]
    >[0];
  }

  return { hooks, sendEntries };
}
