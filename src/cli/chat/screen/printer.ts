import type { PlanStep } from "../../../protocol/acp.ts";
import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Message } from "../../../protocol/messages.ts";
import { paint } from "../../terminal/output.ts";
import type { Frame } from "./display.ts";
import { GrowingReply } from "./markdown.ts";
import { drawCall, drawMessage, drawRunEnd, EARLIER, type Manner } from "./rows.ts";

/** Goes through a conversation once, and says which of its lines are final and which may still change. */
export class Printer {
  /** Of the last message, and of the last run, that are printed whole. */
  #messageSeq = 0;
  #runSeq = 0;
  #heading: ((width: number) => string[]) | undefined;
  /** How far the next message is printed. */
  #reply = new GrowingReply();
  #calls = 0;
  /** Rows of tools and notices stand together, with an empty line before the first. */
  #isInRows = false;
  #plan: PlanStep[] | undefined;
  #last: { snapshot: Snapshot; width: number; live: string[] } | undefined;

  /** It leaves out all but the last `count` messages of `snapshot`. */
  constructor({ messages, runs, hasEarlier }: Snapshot, heading: (width: number) => string[], count = messages.length) {
    this.#heading = (width) => [...heading(width), ...(hasEarlier && count === messages.length ? [EARLIER] : [])];

    const [before, first] = [messages.at(-count - 1), messages.at(-count)];
    if (!before) return;
    this.#messageSeq = before.seq;
    this.#runSeq = runs[runs.findIndex(({ id }) => id === first?.runId) - 1]?.seq ?? 0;
  }

  advance(snapshot: Snapshot, width: number, expandsRows = false): Frame {
    if (this.#last?.snapshot === snapshot && this.#last.width === width) return { final: [], live: this.#last.live };

    const { messages, runs } = snapshot;
    const parts = [this.#heading?.(width) ?? []];
    const open = messages.slice(messages.findLastIndex(({ seq }) => seq <= this.#messageSeq) + 1);
    let live: string[] | undefined;
    this.#heading = undefined;

    for (const message of open) {
      const run = runs.findLast(({ id }) => id === message.runId);
      // The person ran that command to see its output.
      const manner = { width, expanded: expandsRows || run?.kind === "shell" };
      if (live) {
        live.push(...drawMessage(message, manner, this.#plan));
        continue;
      }

      parts.push(this.#endRuns(snapshot, width, message));
      const isWhole = Boolean(run?.outcome) || (message.status !== "work" && message.status !== "pending");
      const drawn = this.#advanceIn(message, manner, isWhole || message.type === "notice");
      parts.push(drawn.final);
      if (this.#messageSeq !== message.seq) live = drawn.live;
    }
    if (!live) parts.push(this.#endRuns(snapshot, width));

    this.#last = { snapshot, width, live: live ?? [] };
    return { final: parts.flat(), live: this.#last.live };
  }

  #advanceIn(message: Message, manner: Manner, isWhole: boolean): Frame {
    const frame = this.#draw(message, manner, isWhole);
    if (message.type === "text") this.#isInRows = false;
    else {
      const lines = frame.final.length > 0 ? frame.final : frame.live;
      if (!this.#isInRows && lines.length > 0) lines.unshift("");
      this.#isInRows ||= frame.final.length > 0;
    }

    if (isWhole) {
      this.#messageSeq = message.seq;
      this.#reply = new GrowingReply();
      this.#calls = 0;
      if (message.type === "notice") this.#plan = message.content.plan ?? this.#plan;
    }
    return frame;
  }

  #draw(message: Message, manner: Manner, isWhole: boolean): Frame {
    if (message.type === "text" && message.position !== "right") {
      const frame = this.#reply.advance(message.content.content, manner.width, isWhole);
      if (message.status === "error") frame.final.push(paint("yellow", "The reply above broke off."));
      return frame;
    }
    if (message.type === "tool_group") {
      const calls = message.content.slice(this.#calls);
      const firstOpen = isWhole ? -1 : calls.findIndex(({ state }) => !state);
      const settled = calls.splice(0, firstOpen < 0 ? calls.length : firstOpen);
      this.#calls += settled.length;
      return {
        final: settled.flatMap((call) => drawCall(call, manner)),
        live: calls.flatMap((call) => drawCall(call, manner)),
      };
    }

    const lines = drawMessage(message, manner, this.#plan);
    return isWhole ? { final: lines, live: [] } : { final: [], live: lines };
  }

  /** Those that ended before `next`. */
  #endRuns({ runs }: Snapshot, width: number, next?: Message): string[] {
    const ended = runs.filter(
      ({ id, seq, outcome }) => seq > this.#runSeq && outcome && (!next || (id !== next.runId && seq < next.seq)),
    );
    this.#runSeq = ended.at(-1)?.seq ?? this.#runSeq;
    if (ended.length > 0) this.#isInRows = false;
    return ended.flatMap((run) => drawRunEnd(run, { width, expanded: false }));
  }
}
