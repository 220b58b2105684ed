import type { Snapshot } from "../../protocol/conversations.ts";
import type { Event, EventOf, Live } from "../../protocol/events.ts";
import type { MessageId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { MODE_LABELS } from "../../protocol/permission.ts";
import { setsChecklist } from "../../protocol/plan-steps.ts";
import { REPLY_CONTINUED } from "../../protocol/reply.ts";
import { paint } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { exactLine, prose, proseLine } from "../terminal/text.ts";
import { describeCall, describePlan, describeResult, describeStep, lastLines } from "./calls.ts";
import type { Watcher } from "./follow.ts";
import type { Result } from "./result.ts";

type TextMessage = Extract<Message, { type: "text" }>;

/**
 * A turn, for people. A terminal gets the agent's text as it comes. A pipe cannot take text back, so it gets only the
 * last reply, once the turn has finished.
 */
export class Transcript implements Watcher {
  readonly #screen: Screen;
  readonly #streams: boolean;
  /** Takes the last reply in the place of stdout. */
  readonly #result: Result | undefined;
  /** The texts of the newest reply, and how much of each has been streamed. */
  #reply = new Map<MessageId, number>();
  #replyId: string | undefined;
  /** The text of the replies that the newest one carries on. */
  #begun = "";
  #lastCall: string | undefined;
  /** Whether to name the model, the mode and the folder as the run starts. */
  readonly #headed: boolean;

  constructor(screen: Screen, headed: boolean, result?: Result) {
    this.#streams = process.stdout.isTTY && !result;
    this.#result = result;
    this.#headed = headed;
    this.#screen = screen;
  }

  onEvent(event: Event, snapshot: Snapshot): void {
    const message = "messageId" in event ? findMessage(snapshot, event.messageId) : undefined;

    if (event.subagent) this.#showSubagent(event, event.subagent.name);
    else if (event.type === "run.started") this.#showHeading(snapshot);
    else if (event.type === "run.ended") this.#endRun(event, snapshot);
    else if (event.type === "call.started" || event.type === "call.settled") this.#showCall(event, message);
    else if (event.type === "message.added" && message) this.#addMessage(message, snapshot);
    else if (message?.type === "text") this.#stream(message);
  }

  onLive(live: Live, snapshot: Snapshot): void {
    if (live.kind !== "delta" && live.kind !== "output") return;

    const message = findMessage(snapshot, live.messageId);
    if (message?.type === "text") this.#stream(message);

    if (live.kind === "output" && message?.type === "tool_group") {
      const [line] = lastLines(message.content[live.index]?.resultDisplay ?? "", 1);
      if (line) this.#screen.status(`  ${proseLine(line)}`);
    }
  }

  #showHeading({ conversation: { extra } }: Snapshot): void {
    if (!process.stderr.isTTY) return;

    const facts = [`${extra.model.id}/${extra.model.useModel}`, MODE_LABELS[extra.sessionMode], extra.workspace];
    if (extra.network) facts.push("network on");
    if (this.#headed) this.#screen.progress(paint("dim", exactLine(facts.join(" · "))));
    this.#screen.status("Working…");
  }

  #addMessage(message: Message, snapshot: Snapshot): void {
    if (message.type === "thinking") this.#screen.status("Thinking…");

    if (message.type === "tool_group") {
      const text = this.#takeReply(snapshot).trimEnd();
      if (text && !this.#streams) this.#screen.progress(prose(text));
    }

    if (message.type === "notice" && message.content.failure?.code === REPLY_CONTINUED) {
      this.#begun = this.#takeReply(snapshot);
    }

    if (message.type === "notice" && !endsRun(message.content)) {
      const { level, content, plan } = message.content;
      this.#screen.progress(
        plan ? describePlan(plan) : paint(level === "warning" ? "yellow" : "dim", proseLine(content)),
      );
    }

    if (message.type === "text" && message.position === "left") {
      if (message.msgId !== this.#replyId) this.#reply.clear();
      this.#replyId = message.msgId;
      this.#reply.set(message.id, 0);
      if (this.#streams) this.#screen.settle();
      this.#stream(message);
    }
  }

  #stream({ id, content: { content }, status }: TextMessage): void {
    const shown = this.#reply.get(id);
    if (!this.#streams || shown === undefined) return;

    // Half of a surrogate pair waits for the other.
    const piece = content.slice(shown).replace(/[\ud800-\udbff]$/, "");
    this.#reply.set(id, shown + piece.length);
    if (piece) this.#screen.reply(prose(piece));

    if (status === "error") {
      this.#reply.delete(id);
      this.#screen.progress(paint("yellow", "The reply above broke off."));
    }
  }

  #showCall(event: EventOf<"call.started" | "call.settled">, group: Message | undefined): void {
    const call = group?.type === "tool_group" ? group.content[event.index] : undefined;
    // The checklist follows, and says it all.
    if (!call || (setsChecklist(call) && (call.state ?? "completed") === "completed")) return;

    // Calls that run side by side end in any order, so a result is named again unless it follows its own heading.
    const key = `${event.messageId}/${event.index}`;
    const result = event.type === "call.settled" ? describeResult(call) : "";
    const needsHeading = event.type === "call.started" || !call.startedAt || (result && this.#lastCall !== key);
    if (needsHeading) {
      this.#screen.progress(describeCall(call));
      this.#lastCall = key;
    }
    if (result) this.#screen.progress(result);
    if (event.type === "call.settled" && event.alert) {
      const offer = `${event.alert.undone ? "Only if it was yours, put it back" : "To put them back"}: belay effects restore ${event.operationId}`;
      this.#screen.progress(paint("yellow", exactLine(`${event.alert.text} ${offer}`)));
    }
    this.#screen.status("Working…");
  }

  /** A subagent's reads only pass by. What it changes, and what it is refused, stay on the screen. */
  #showSubagent(event: Event, name: string): void {
    if (event.type !== "call.started" && event.type !== "call.settled") return;

    const line = describeStep(name, event);
    if (event.type === "call.started" && !event.operationId) this.#screen.status(line);
    else if (line) this.#screen.progress(line);
    this.#lastCall = undefined;
  }

  #endRun({ outcome }: EventOf<"run.ended">, snapshot: Snapshot): void {
    const text = this.#takeReply(snapshot).trimEnd();
    if (this.#result) this.#result.noteEnd(snapshot, outcome === "finished" ? text : undefined);
    else if (text && !this.#streams && outcome === "finished") this.#screen.reply(`${prose(text)}\n`);
    this.#screen.settle();
  }

  #takeReply(snapshot: Snapshot): string {
    const texts = [...this.#reply.keys()].map((id) => findMessage(snapshot, id) as TextMessage);
    const begun = this.#begun;
    this.#reply.clear();
    this.#begun = "";

    if (texts.some(({ status }) => status === "error" || status === "canceled")) return "";
    return begun + texts.map(({ content }) => content.content).join("\n");
  }
}

function findMessage({ messages }: Snapshot, id: MessageId): Message | undefined {
  return messages.findLast((message) => message.id === id);
}

/** A failure that ends or pauses the run is reported once, with the outcome. No warning of these layers pauses it. */
function endsRun({ level, failure }: Extract<Message, { type: "notice" }>["content"]): boolean {
  if (level === "info") return false;
  return (
    level === "error" || (failure !== undefined && !["config", "skill", "extension", "tool"].includes(failure.layer))
  );
}
