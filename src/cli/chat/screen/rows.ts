import { basename, extname } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { PlanStep } from "../../../protocol/acp.ts";
import type { Run, Snapshot } from "../../../protocol/conversations.ts";
import type { Message, ToolCall } from "../../../protocol/messages.ts";
import { setsChecklist } from "../../../protocol/plan-steps.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import { asShown } from "../../../protocol/terminal-text.ts";
import { describeResult, lastLines } from "../../run/calls.ts";
import { describeCost, drawReceipt, hasEffects } from "../../run/receipt.ts";
import { formatDuration } from "../../terminal/figures.ts";
import { paint, type Style } from "../../terminal/output.ts";
import { exact, exactLine, prose, proseLine, shorten } from "../../terminal/text.ts";
import { drawMarkdown, highlight } from "./markdown.ts";

const BRIEF_LINES = 12;
const RUNNING_LINES = 3;
const SHORT_RESULT_CHARS = 24;
const WORTH_TELLING_MS = 2000;

export interface Manner {
  width: number;
  /** Nothing is left out. */
  expanded: boolean;
}

const STEP_MARKS: Record<PlanStep["status"], string> = { completed: "✓", in_progress: "▸", pending: "○" };

/** Each state has its own sign, for a screen with no colour. */
const CALL_MARKS: Record<ToolCall["status"], [Style, string]> = {
  Confirming: ["yellow", "?"],
  Executing: ["cyan", "○"],
  Success: ["green", "●"],
  Error: ["red", "✗"],
  Canceled: ["yellow", "–"],
  Indeterminate: ["yellow", "?"],
};

/** Whether a drawn line begins a call, or a message of the person's. */
export function beginsRow(line: string): boolean {
  const signs = ["›", ...Object.values(CALL_MARKS).map(([, sign]) => sign)];
  return signs.some((sign) => stripVTControlCharacters(line).startsWith(`${sign} `));
}

export function clip(line: string, width: number): string {
  return truncateToWidth(line, Math.max(width, 1), "…");
}

/** Wraps safe text behind a margin. */
export function hang(text: string, width: number, first = "", rest = " ".repeat(visibleWidth(first))): string[] {
  const lines = wrapTextWithAnsi(text.replaceAll("\t", "    "), Math.max(width - visibleWidth(first), 2));
  return lines.map((line, index) => (index === 0 ? first : rest) + line);
}

/** `earlierPlan` is the checklist as it was last shown. */
export function drawMessage(message: Message, manner: Manner, earlierPlan?: PlanStep[]): string[] {
  const { width, expanded } = manner;

  if (message.type === "tool_group") return message.content.flatMap((call) => drawCall(call, manner));
  if (message.type === "thinking") {
    const { content, status, duration } = message.content;
    const took = duration >= WORTH_TELLING_MS ? ` for ${formatDuration(duration)}` : "";
    const title = paint("dim", status === "done" ? `∴ Thought${took}` : "∴ Thinking");
    const thoughts = expanded ? content : status === "done" ? "" : lastLines(content.slice(-width * 2), 1).join("");
    return [title, ...(thoughts ? hang(paint("dim", prose(thoughts.trim())), width, "  ") : [])];
  }
  if (message.type === "notice") {
    const { content, level, plan, summary, failure } = message.content;
    if (plan) return drawPlan(plan, manner, earlierPlan);

    const hint = failure?.hint && !content.includes(failure.hint) ? ` ${failure.hint}` : "";
    const style = ({ info: "dim", warning: "yellow", error: "red" } as const)[level];
    const lines = hang(paint(style, prose(content + hint)), width, paint(style, level === "info" ? "· " : "! "));
    return expanded && summary ? [...lines, ...drawMarkdown(summary, width)] : lines;
  }

  const { content, attachedFiles = [], attachedDirs = [] } = message.content;
  if (message.position !== "right") return drawMarkdown(content, width);

  const typed = cut(prose(content).split("\n"), manner).map((line) => (expanded ? line : shorten(line, 2000)));
  const attached = [...attachedFiles.map((path) => basename(path)), ...attachedDirs];
  return [
    "",
    ...hang(paint("bold", typed.join("\n")), width, paint("cyan", "› ")),
    ...attached.map((name) => clip(paint("dim", `  + ${exactLine(name)}`), width)),
  ];
}

/** One line, and under it only what the person would otherwise have to ask for: a change, or why it failed. */
export function drawCall(call: ToolCall, manner: Manner): string[] {
  const { width, expanded } = manner;
  if (setsChecklist(call) && (call.state ?? "completed") === "completed") return [];

  const head = `${paint(...CALL_MARKS[call.status])} ${paint("bold", exactLine(call.name))} `;
  const facts = factsOf(call, expanded).join(paint("dim", " · "));
  const tail = facts && `  ${facts}`;
  const title = expanded
    ? hang(exact(call.description) + tail, width, head, "    ")
    : [head + clip(exactLine(shorten(call.description, width * 2)), width - visibleWidth(head + tail)) + tail];

  const { alert, operationId } = call;
  const remedy = alert?.undone ? "Only if it was yours, put it back" : "To put them back";
  const warning = alert && !alert.restored && `${alert.text} ${remedy}: belay effects restore ${operationId}`;
  const body = drawBody(call, manner).flatMap((line) =>
    expanded ? hang(line, width, "  ") : clip(`  ${line}`, width),
  );
  return [...title, ...body, ...(warning ? hang(paint("yellow", exactLine(warning)), width, "  ") : [])];
}

function factsOf(
  { preview, state, exitCode, startedAt, endedAt, resultDisplay }: ToolCall,
  expanded: boolean,
): string[] {
  const facts: string[] = [];
  if (preview?.kind === "diff" && !preview.note && state === "completed") {
    const count = (sign: string): number => preview.patch.split("\n").filter((line) => line[0] === sign).length;
    facts.push(`${paint("green", `+${count("+")}`)} ${paint("red", `-${count("-")}`)}`);
  }
  if (exitCode) facts.push(paint("red", `exit ${exitCode}`));
  else if (state === "completed" && (!preview || preview.kind === "command" || preview.kind === "path")) {
    const lines = resultDisplay.trimEnd().split("\n");
    const only = lines.length === 1 && !expanded && shorten(asShown(resultDisplay).trim(), SHORT_RESULT_CHARS);
    if (lines.length > 1) facts.push(paint("dim", countOf(lines.length, "line")));
    else if (only && only !== "[No output]") facts.push(paint("dim", `→ ${proseLine(only)}`));
  }

  const tookMs = startedAt && endedAt ? endedAt - startedAt : 0;
  if (tookMs >= WORTH_TELLING_MS) facts.push(paint("dim", formatDuration(tookMs)));
  return facts;
}

function drawBody(call: ToolCall, manner: Manner): string[] {
  const { preview, state, resultDisplay, decision } = call;
  const quote = (line: string): string => paint("dim", `│ ${prose(line)}`);
  const quoteWhole = (line: string): string[] => hang(prose(line), manner.width - 4).map(quote);

  if (preview?.kind === "diff" && state === "completed") {
    const lines = preview.patch.split("\n").filter(Boolean);
    const shown = manner.expanded ? lines : lines.slice(0, BRIEF_LINES + 1);
    const more = lines.length > shown.length ? [describeRest(lines.length - shown.length)] : [];
    return [...drawPatch(shown, preview.path), ...more, ...(preview.note ? [quote(preview.note)] : [])];
  }
  if (manner.expanded && decision?.allowed !== false) {
    return resultDisplay ? asShown(resultDisplay).trimEnd().split("\n").flatMap(quoteWhole) : [];
  }
  if (preview?.kind === "questions" && decision?.replies) {
    return decision.replies.map((reply) => `→ ${proseLine(reply) || paint("dim", "left to the agent")}`);
  }
  if (!state) return lastLines(resultDisplay.slice(-2000), RUNNING_LINES).map(quote);
  if (state === "completed" && preview?.kind === "command") return [];

  const result = describeResult(call);
  return result ? hang(result, manner.width).map((line) => line.replace("  ", "")) : [];
}

/** With the new file's line numbers. Added lines are coloured as code, and removed ones are red. */
export function drawPatch(lines: string[], path: string): string[] {
  const texts = lines.map((line) => exact(line.slice(1).replace(/\r$/, "")));
  const kept = texts.map((text, index) => (/^[ +]/.test(lines[index] ?? "") ? text : ""));
  const coloured = highlight(kept.join("\n"), extname(path).slice(1) || basename(path));
  let number = 0;

  return lines.flatMap((line, index) => {
    const start = /^@@ -\S+ \+(\d+)/.exec(line)?.[1];
    if (start) number = Number(start);
    if (start || line[0] === "\\") return start && index > 0 ? paint("dim", "   ⋮") : [];
    if (line[0] === "-") return paint("red", `     - ${texts[index]}`);

    const place = String(number++).padStart(4);
    if (line[0] === "+") return `${paint("green", `${place} +`)} ${coloured[index]}`;
    return paint("dim", `${place}   ${texts[index]}`);
  });
}

/** A checklist whose steps are known already only says how far it has come. */
function drawPlan(steps: PlanStep[], { width, expanded }: Manner, earlier?: PlanStep[]): string[] {
  const done = steps.filter(({ status }) => status === "completed").length;
  const title = `${paint("cyan", "●")} ${paint("bold", "Plan")} ${paint("dim", `${done} of ${steps.length} done`)}`;
  const isKnown = steps.length === earlier?.length && steps.every(({ text }, index) => text === earlier[index]?.text);
  const shown = isKnown && !expanded ? steps.filter(({ status }) => status === "in_progress") : steps;

  return [
    title,
    ...shown.flatMap(({ text, status }) => {
      const line =
        status === "pending" ? proseLine(text) : paint(status === "completed" ? "dim" : "bold", proseLine(text));
      return hang(line, width, `  ${STEP_MARKS[status]} `);
    }),
  ];
}

/** The receipt, and how to go on if the run did not finish. Its failure stands above, as a notice. */
export function drawRunEnd({ receipt, kind, outcome, usage, steered }: Run, { width, expanded }: Manner): string[] {
  const lines: string[] = [];

  if (receipt && kind === "reply" && hasEffects(receipt)) {
    const isAmiss = receipt.checks.some(({ result }) => result === "failed");
    const drawn = drawReceipt(receipt, expanded ? "whole" : "brief").trimEnd();
    for (const line of drawn.split("\n")) {
      const [, margin = "", text = line] = /^( {2}.{10})(.*)$/.exec(line) ?? [];
      lines.push(...hang(text, width, margin).map((part) => paint(isAmiss ? "yellow" : "dim", part)));
    }
  } else if (receipt && usage.requests > 0) lines.push(paint("dim", describeCost(receipt)));

  if (steered) lines.push(paint("dim", "Steered: the next message took over."));
  if (outcome && outcome !== "finished" && kind === "reply") {
    const word = { stopped: "Stopped", failed: "Failed", paused: "Paused", interrupted: "Interrupted" }[outcome];
    lines.push(paint("yellow", `${word}. To go on: /continue`));
  }
  return lines.length > 0 ? ["", ...lines] : [];
}

const expansions = new WeakMap<Message, { width: number; lines: string[] }>();

/** A conversation with every row expanded. */
export function drawWhole({ messages, runs, hasEarlier }: Snapshot, width: number): string[] {
  const manner = { width, expanded: true };
  const lastOfRun = new Map(messages.map((message) => [message.runId, message]));

  const lines = messages.flatMap((message) => {
    let drawn = expansions.get(message);
    if (drawn?.width !== width) {
      const rows = drawMessage(message, manner).flatMap((line) => hang(line, width));
      drawn = { width, lines: rows.length > 0 && rows[0] !== "" ? ["", ...rows] : rows };
      expansions.set(message, drawn);
    }
    const run = lastOfRun.get(message.runId) === message && runs.find(({ id }) => id === message.runId);
    return run ? [...drawn.lines, ...drawRunEnd(run, manner)] : drawn.lines;
  });
  return hasEarlier ? [EARLIER, ...lines] : lines;
}

export const EARLIER = paint("dim", "Earlier messages are in the app, and in belay conversations show.");

function cut(lines: string[], { expanded }: Manner): string[] {
  if (expanded || lines.length <= BRIEF_LINES + 1) return lines;
  return [...lines.slice(0, BRIEF_LINES), describeRest(lines.length - BRIEF_LINES)];
}

function describeRest(count: number): string {
  return paint("dim", `… ${countOf(count, "more line")} (Ctrl-O)`);
}
