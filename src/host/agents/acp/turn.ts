import type { ContentChunk, PlanEntry, SessionUpdate } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { OWN_ROUTE, PlanStep } from "../../../protocol/acp.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import type { ResolvedServer } from "../../addons/mcp/resolve.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { noticeEvent, type RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import { ReplyStream } from "../reply-stream.ts";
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
  readonly scope: RunHandle;
  readonly calls: Calls;
  readonly files: Files;
  readonly terminals: Terminals;
  readonly #store: Store;
  readonly #planTool: string | undefined;
  readonly #planCalls = new Set<string>();
  #reply: ReplyStream;
  #block = { index: 0, key: "" };
  #plan = "";
  #tokens: number | undefined;

  constructor(broker: RunBroker, agent: AcpAgent, servers: ResolvedServer[], parts: AcpParts) {
    const scope = broker.run;
    const { model } = scope.conversation().extra;
    this.scope = scope;
    this.#store = parts.store;
    this.#planTool = agent.planTool;
    this.#reply = new ReplyStream(this.#store, scope, model);

    const serverNames = servers.map(({ name }) => name);
    const confined = parts.sandbox.status.kind !== "none";
    this.calls = new Calls(parts.store, broker, { agent, serverNames, confined }, () => ({
      msgId: this.#endReply("finish"),
      model,
      images: false,
    }));
    this.files = new Files(this.calls, agent);
    this.terminals = new Terminals(this.calls, parts);
  }

  hear(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#add("text", update);
        if (textOf(update.content).trim()) this.calls.unheededDenial = false;
        break;
      case "agent_thought_chunk":
        this.#add("thinking", update);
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

    const { ending } = this.scope;
    this.#endReply(!ending ? "finish" : ending.outcome === "stopped" ? "canceled" : "error");

    // Belay's endpoint counts for itself.
    if (this.#tokens !== undefined && this.scope.conversation().extra.model.id === OWN_ROUTE) {
      this.scope.emit({ type: "conversation.changed", extra: { lastTokenUsage: { totalTokens: this.#tokens } } });
    }
  }

  #add(kind: "text" | "thinking", { content, messageId }: ContentChunk): void {
    const key = `${kind} ${messageId ?? ""}`;
    if (key !== this.#block.key) this.#block = { index: this.#block.index + 1, key };
    this.#reply.add(kind, this.#block.index, textOf(content));
  }

  /** What the agent says next is a new reply. Gives the id of the one that has ended. */
  #endReply(status: MessageStatus): string {
    const ended = this.#reply;
    ended.end(status);
    this.#reply = new ReplyStream(this.#store, this.scope, this.scope.conversation().extra.model);
    return ended.id;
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
    this.#endReply("finish");
    this.scope.emit(noticeEvent({ level: "info", content, plan }));
  }
}
