import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import type { ContentBlock, PlanEntry, SessionUpdate } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { OWN_ROUTE, PlanStep } from "../../../protocol/acp.ts";
import type { ResolvedServer } from "../../addons/mcp/config.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import type { AgentTask } from "../driver.ts";
import { nextPrompt, ownHistory } from "../external/history.ts";
import { Replies } from "../external/turn.ts";
import { loadImages } from "../images.ts";
import type { AcpAgent } from "./agents.ts";
import { Calls } from "./calls/calls.ts";
import { type Report, textOf } from "./calls/describe.ts";
import { Files } from "./calls/files.ts";
import { Terminals } from "./calls/terminals.ts";
import type { AcpParts } from "./driver.ts";

const MARKS: Record<PlanStep["status"], string> = { completed: "[x]", in_progress: "[>]", pending: "[ ]" };

const Todos = z.object({
  todos: z.array(
    z.object({ content: z.string(), status: z.enum([...PlanStep.shape.status.options, "cancelled"]).catch("pending") }),
  ),
});

/** What an agent says and asks for during one prompt, turned into the conversation's messages. */
export class Turn {
  readonly run: RunHandle;
  readonly calls: Calls;
  readonly files: Files;
  readonly terminals: Terminals;
  readonly #replies: Replies;
  readonly #planTool: string | undefined;
  readonly #planCalls = new Set<string>();
  #plan = "";
  #tokens: number | undefined;

  constructor(broker: RunBroker, agent: AcpAgent, servers: ResolvedServer[], parts: AcpParts) {
    const run = broker.run;
    const { model } = run.conversation().extra;
    this.run = run;
    this.#planTool = agent.planTool;
    this.#replies = new Replies(parts.store, run);

    const serverNames = servers.map(({ name }) => name);
    const confined = parts.sandbox.status.kind !== "none";
    this.calls = new Calls(parts.store, broker, { agent, serverNames, confined }, () => ({
      msgId: this.#replies.end("finish"),
      model,
      images: false,
    }));
    this.files = new Files(this.calls, agent);
    this.terminals = new Terminals(this.calls, parts);
  }

  hear(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#replies.add("text", textOf(update.content), update.messageId);
        if (textOf(update.content).trim()) this.calls.stoppedAtDenial = false;
        break;
      case "agent_thought_chunk":
        this.#replies.add("thinking", textOf(update.content), update.messageId);
        break;
      case "tool_call":
      case "tool_call_update":
        if (!this.#hearPlanCall(update)) this.calls.hear(update);
        break;
      case "plan":
        this.#showPlan(update.entries);
        break;
      case "usage_update":
        this.#tokens = update.used;
        break;
    }
  }

  async close(): Promise<void> {
    await this.terminals.close();
    await this.calls.close();

    const { ending } = this.run;
    this.#replies.end(!ending ? "finish" : ending.outcome === "stopped" ? "canceled" : "error");

    // Belay's endpoint counts for itself.
    if (this.#tokens !== undefined && this.run.conversation().extra.model.id === OWN_ROUTE) {
      this.run.emit({ type: "conversation.changed", extra: { lastTokenUsage: { totalTokens: this.#tokens } } });
    }
  }

  /** Says whether the update was of a call that only tells the plan. */
  #hearPlanCall({ sessionUpdate, toolCallId, title, rawInput }: Report & { sessionUpdate: string }): boolean {
    if (sessionUpdate === "tool_call") {
      // Agents reuse ids.
      this.#planCalls.delete(toolCallId);
      if (title && title === this.#planTool) this.#planCalls.add(toolCallId);
    }
    if (!this.#planCalls.has(toolCallId)) return false;

    const todos = Todos.safeParse(rawInput).data?.todos ?? [];
    this.#showPlan(todos.flatMap(({ content, status }) => (status === "cancelled" ? [] : { content, status })));
    return true;
  }

  #showPlan(entries: Pick<PlanEntry, "content" | "status">[]): void {
    const plan = entries.map(({ content, status }) => ({ text: content, status }));
    const content = ["Plan:", ...plan.map(({ text, status }) => `${MARKS[status]} ${text}`)].join("\n");
    if (plan.length === 0 || content === this.#plan) return;

    this.#plan = content;
    this.#replies.end("finish");
    this.run.emit(noticeEvent({ level: "info", content, plan }));
  }
}

interface PromptSupport {
  images: boolean;
  commands: { name: string }[];
}

/** A task as the agent gets it, with all that it has not heard yet. Call `delivered` once it has been sent. */
export async function composePrompt(
  store: Store,
  { conversationId }: RunHandle,
  task: AgentTask,
  { images, commands }: PromptSupport,
): Promise<{ blocks: ContentBlock[]; delivered(): void }> {
  const { text, delivered } = nextPrompt(
    store,
    conversationId,
    task,
    commands.map(({ name }) => name),
  );
  if (task.kind !== "message") return { blocks: [{ type: "text", text }], delivered };

  const attachments: ContentBlock[] = [
    ...task.files.map((path) => ({
      type: "resource_link" as const,
      name: basename(path),
      uri: pathToFileURL(path).href,
    })),
    ...(images ? await loadImages(task.files) : []),
  ];

  return { blocks: [{ type: "text", text }, ...attachments], delivered };
}

/** The protocol has no system prompt that every agent takes, so a new session's instructions go with its first message. */
export function passInstructions(store: Store, run: RunHandle, instructions: string[]): void {
  const { assistant } = run.conversation().extra;
  const text = [assistant?.instructions, ...instructions].filter(Boolean).join("\n\n");
  if (text) ownHistory(store).tell(run.conversationId, text);
}

/** For a prompt that the agent turned away unread. */
export function sendAgainLater(store: Store, { conversationId }: RunHandle, [first]: ContentBlock[]): void {
  if (first?.type === "text") ownHistory(store).tell(conversationId, `This did not reach you:\n${first.text}`);
}
