import type { FileResult, RewindGoal, RewindPreview, Uncovered } from "../../protocol/changes.ts";
import { exactLine, proseLine, shorten } from "../terminal/text.ts";

const CONFLICTS = {
  changed_since: "changed by someone else since",
  changed_between_calls: "changed by someone else during the turn",
  other_run: "changed by another conversation too",
};

export function describePreview(goal: RewindGoal, preview: RewindPreview, overwrite: string[]): string {
  const { files, uncovered, turns, text } = preview;
  const overwritten = new Set(overwrite);
  const lines = [
    "undo" in goal ? "Undo the latest rewind" : `Rewind to before turn ${goal.turn}: ${shorten(proseLine(text), 70)}`,
  ];

  for (const { path, action, conflict } of files) {
    const verb = conflict && !overwritten.has(path) ? "leave" : action;
    lines.push(`  ${verb.padEnd(8)}  ${exactLine(path)}${conflict ? `  (${CONFLICTS[conflict]})` : ""}`);
  }
  if (files.length === 0) lines.push("No files change.");
  if (files.some(({ path, conflict }) => conflict && !overwritten.has(path))) {
    lines.push('--overwrite rewinds the files marked "leave" too.');
  }

  const direction = "undo" in goal ? "regains" : "loses";
  lines.push(turns > 0 ? `The conversation ${direction} ${count(turns, "turn")}.` : "The conversation stays as it is.");
  return [...lines, ...section("Not covered:", uncovered), ""].join("\n");
}

export function describeResult(goal: RewindGoal, { restored, left }: FileResult): string {
  const files = `${count(restored.length, "file")} changed`;
  const summary = "undo" in goal ? `Undone: ${files}.` : `Rewound: ${files}. "belay rewind --undo" takes this back.`;
  return [...section("Left as they were:", left), summary, ""].join("\n");
}

function section(title: string, items: Uncovered[]): string[] {
  const lines = items.map(({ subject, why }) => `  ${exactLine(subject)}: ${proseLine(why)}`);
  return lines.length > 0 ? [title, ...lines] : [];
}

function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
