import type { ContentChunk, PlanEntry, SessionUpdate } from "@agentclientprotocol/sdk";
import { OWN_ROUTE, type PlanStep } from "../../../protocol/acp.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import { ReplyStream } from "../../conversations/reply.ts";
import { noticeEvent, type RunScope } from "../../conversations/scope.ts";
import type { ResolvedServer } from "../../mcp/resolve.ts";
import type { AcpAgent } from "./agents.ts";
import { Calls } from "./calls/calls.ts";
import { textOf } from "./calls/describe.ts";
import { Files } from "./calls/files.ts";
import { Terminals } from "./calls/terminals.ts";
import type { AcpParts } from "./driver.ts";

const MARKS: Record<PlanStep["status"], string> = { completed: "[x]", in_progress: "[>]", pending: "[ ]" };

/** What an agent says and asks for during one prompt, turned into the conversation's messages. */
export class Turn {
  readonly scope: RunScope;
  readonly calls: Calls;
  readonly files: Files;
  readonly terminals: Terminals;
  #reply: ReplyStream;
  #block = { index: 0, key: "" };
  #plan = "";
  #tokens: number | undefined;

  constructor(scope: RunScope, agent: AcpAgent, servers: ResolvedServer[], parts: AcpParts) {
    const { model } = scope.conversation().extra;
    this.scope = scope;
    this.#reply = new ReplyStream(scope, model);

    const serverNames = servers.map(({ name }) => name);
    const confined = parts.sandbox.status.kind !== "none";
    this.calls = new Calls(parts.broker, scope, { agent, serverNames, confined }, () => ({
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
        break;
      case "agent_thought_chunk":
        this.#add("thinking", update);
        break;
      case "tool_call":
      case "tool_call_update":
        this.calls.hear(update);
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
    this.#reply = new ReplyStream(this.scope, this.scope.conversation().extra.model);
    return ended.id;
  }

  #showPlan(entries: PlanEntry[]): void {
    const plan = entries.map(({ content, status }) => ({ text: content, status }));
    const content = ["Plan:", ...plan.map(({ text, status }) => `${MARKS[status]} ${text}`)].join("\n");
    if (plan.length === 0 || content === this.#plan) return;

    this.#plan = content;
    this.#endReply("finish");
    this.scope.emit(noticeEvent({ level: "info", content, plan }));
  }
}
