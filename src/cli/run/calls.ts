import type { PlanStep } from "../../protocol/acp.ts";
import type { EventOf } from "../../protocol/events.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Decision } from "../../protocol/permission.ts";
import { MARKS } from "../../protocol/plan-steps.ts";
import { asShown } from "../../protocol/terminal-text.ts";
import type { Source } from "../../protocol/web-search.ts";
import { paint } from "../terminal/output.ts";
import { exactLine, prose, proseLine, shorten } from "../terminal/text.ts";

const LINE_CHARS = 200;
const NAME_CHARS = 40;
const OUTPUT_LINES = 4;
/** Belay's remarks on a result end with the flag that would help, so they get more room. */
const REMARK = /^\[[A-Z][a-z].*\.\]$/;
const REMARK_CHARS = 600;

/** The stored result of these speaks to the model. */
const REFUSALS: Partial<Record<Decision["by"], string>> = {
  person: "Denied.",
  unattended: "Denied: nobody could approve it.",
  timeout: "Not run: the approval expired.",
  stop: "Not run.",
  restart: "Not run.",
};

export function describeCall({ name, description }: ToolCall): string {
  return `${paint("cyan", "•")} ${paint("bold", exactLine(name))} ${exactLine(shorten(description, LINE_CHARS))}`;
}

/** One line for a subagent's call as it starts, and one as it ends if that is news. */
export function describeStep(subagent: string, event: EventOf<"call.started" | "call.settled">): string {
  const step = `  ↳ ${exactLine(shorten(subagent, NAME_CHARS))}: ${exactLine(shorten(`${event.tool} ${event.target ?? ""}`, LINE_CHARS))}`;
  if (event.type === "call.started") return paint("dim", step);

  const { state, decision, exitCode, alert } = event;
  if (alert) return paint("yellow", `${step} · ${exactLine(alert.text)}`);
  if (decision?.allowed === false) return paint("yellow", `${step} · ${REFUSALS[decision.by] ?? "Refused."}`);
  return state === "failed" && event.operationId
    ? paint("red", `${step} · ${exitCode ? `exit ${exitCode}` : state}`)
    : "";
}

/** The lines under a call that has ended. A read that went well needs none. */
export function describeResult({ state, preview, resultDisplay, sources, decision }: ToolCall): string {
  const refusal = decision?.allowed === false && REFUSALS[decision.by];
  if (refusal) return paint("yellow", `  ${refusal}`);

  // The report itself is for the agent, which answers from it.
  if (preview?.kind === "task" && state === "completed") {
    return paint("dim", indent(beginning(resultDisplay.replace(/\n(?:Its report follows\.).*/s, ""))));
  }

  // A command's last lines say how it went. Any other result leads with the cause.
  const isCommand = preview?.kind === "command";
  const lines = indent(isCommand ? ending(resultDisplay) : beginning(resultDisplay));
  if (state !== "completed") return paint(state === "failed" ? "red" : "yellow", lines || `  ${state}`);
  if (isCommand) return lines && paint("dim", lines);
  if (sources?.length) return sources.map(describeSource).join("\n");
  if (preview?.kind === "memory" || preview?.kind === "questions") return paint("dim", lines);
  if (preview?.kind !== "diff") return "";

  // Such a patch may be cut, so its lines cannot be counted.
  if (preview.note) return paint("dim", lines);

  const count = (sign: string): number => preview.patch.split("\n").filter((line) => line.startsWith(sign)).length;
  return `  ${paint("green", `+${count("+")}`)} ${paint("red", `-${count("-")}`)}`;
}

export function describePlan(steps: PlanStep[]): string {
  const lines = steps.map(({ text, status }) =>
    paint(status === "in_progress" ? "bold" : "dim", `  ${MARKS[status]} ${proseLine(shorten(text, LINE_CHARS))}`),
  );
  return [`${paint("cyan", "•")} ${paint("bold", "Plan")}`, ...lines].join("\n");
}

/** The address is whole, so that a terminal can make a link of it. */
function describeSource({ title, url }: Source): string {
  return `  ${exactLine(shorten(title, 60))} ${paint("dim", exactLine(url))}`;
}

export function lastLines(text: string, count: number): string[] {
  return filledLines(asShown(text)).slice(-count);
}

function filledLines(text: string): string[] {
  return text.split(/[\r\n]/).filter((line) => line.trim());
}

function beginning(text: string): string[] {
  const lines = filledLines(text);
  return lines.length > OUTPUT_LINES ? [...lines.slice(0, OUTPUT_LINES), "…"] : lines;
}

function ending(text: string): string[] {
  const lines = filledLines(text);
  return lines.length > OUTPUT_LINES ? ["…", ...lines.slice(-OUTPUT_LINES)] : lines;
}

function indent(lines: string[]): string {
  return lines.map((line) => `  ${prose(shorten(line, REMARK.test(line) ? REMARK_CHARS : LINE_CHARS))}`).join("\n");
}
