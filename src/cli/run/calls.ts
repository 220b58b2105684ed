import type { ToolCall } from "../../protocol/messages.ts";
import type { Decision } from "../../protocol/permission.ts";
import { paint } from "../terminal/output.ts";
import { exactLine, prose, shorten } from "../terminal/text.ts";

const LINE_CHARS = 200;
const OUTPUT_LINES = 4;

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

/** The lines under a call that has ended. A read that went well needs none. */
export function describeResult({ state, preview, resultDisplay, decision }: ToolCall): string {
  const refusal = decision?.allowed === false && REFUSALS[decision.by];
  if (refusal) return paint("yellow", `  ${refusal}`);
  if (state !== "completed") return paint(state === "failed" ? "red" : "yellow", indent(resultDisplay || `${state}`));
  if (preview?.kind === "command") return resultDisplay.trim() && paint("dim", indent(resultDisplay));
  if (preview?.kind !== "diff" || preview.note) return "";

  const count = (sign: string): number => preview.patch.split("\n").filter((line) => line.startsWith(sign)).length;
  return `  ${paint("green", `+${count("+")}`)} ${paint("red", `-${count("-")}`)}`;
}

export function lastLines(text: string, count: number): string[] {
  return text
    .split(/[\r\n]/)
    .filter((line) => line.trim())
    .slice(-count);
}

function indent(output: string): string {
  const lines = lastLines(output, OUTPUT_LINES + 1).map((line) => prose(shorten(line, LINE_CHARS)));
  if (lines.length > OUTPUT_LINES) lines[0] = "…";
  return lines.map((line) => `  ${line}`).join("\n");
}
