import type {
  FileResult,
  LostHistory,
  PastRewind,
  RewindFile,
  RewindGoal,
  RewindPreview,
  Uncovered,
} from "../../protocol/changes.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import { exactLine, proseLine, shorten } from "../terminal/text.ts";
import type { FileChoice } from "./goal.ts";

const CONFLICTS = {
  changed_since: "changed by someone else since",
  changed_between_calls: "changed by someone else during the turn",
  other_run: "changed by another conversation too",
  background: "changed by a background job, or by someone else meanwhile",
  interrupted: "changed by the agent or by someone else: Belay was interrupted, and cannot tell",
  later_turn: "changed by a later turn",
};
const PARTS = { both: "files and conversation", files: "files", conversation: "conversation" };
const MAX_NAMED = 20;
const MAX_DIFF_LINES = 40;

/** Gives a test for the files that a rewind leaves as they are. */
export function leftBy(choice: FileChoice): (file: RewindFile) => boolean {
  const [overwritten, kept] = [new Set(choice.overwrite), new Set(choice.keep)];
  return ({ path, conflict }) => kept.has(path) || (!!conflict && !overwritten.has(path));
}

export function describePreview(goal: RewindGoal, preview: RewindPreview, choice: FileChoice): string {
  const { files, uncovered, turns, laterTurns, text } = preview;
  const kept = new Set(choice.keep);
  const isLeft = leftBy(choice);
  const lines = [
    "undo" in goal
      ? `Undo ${goal.id?.slice(0, 8) ?? "the latest rewind"}`
      : `${goal.only ? "Take back only" : "Rewind to before"} turn ${goal.turn}: ${shorten(proseLine(text), 70)}`,
  ];

  for (const file of files) {
    const { path, action, conflict, history } = file;
    const verb = isLeft(file) ? "leave" : action;
    const remark = conflict ? CONFLICTS[conflict] : history && describeHistory(history);
    lines.push(`  ${verb.padEnd(8)}  ${exactLine(path)}${remark ? `  (${remark})` : ""}`);
  }
  if (files.length === 0) lines.push("No files change.");
  if (files.some((file) => isLeft(file) && !kept.has(file.path))) {
    lines.push('--overwrite rewinds the files marked "leave" too.');
  }

  const uncertain = files.filter((file) => file.uncertain && !isLeft(file)).map(({ path }) => exactLine(path));
  if (uncertain.length > 0) {
    const names = uncertain.slice(0, MAX_NAMED).join(", ") + (uncertain.length > MAX_NAMED ? ", …" : "");
    lines.push(`Changed while a command or tool ran, perhaps by you: ${names}`, "--keep PATH leaves a file as it is.");
  }

  if (turns > 0) lines.push(`The conversation ${"undo" in goal ? "regains" : "loses"} ${countOf(turns, "turn")}.`);
  if (laterTurns) lines.push(`The conversation leaves ${countOf(laterTurns, "turn")} behind, on another branch.`);
  if (turns === 0 && !laterTurns) lines.push("The conversation stays as it is.");
  return [...lines, ...files.flatMap(describeDiff), ...section("Not covered:", uncovered), ""].join("\n");
}

function describeHistory({ files, refs, totalRefs }: LostHistory): string {
  const more = totalRefs > refs.length ? countOf(totalRefs - refs.length, "more ref") : [];
  const names = [refs.map(exactLine), more].flat().join(", ");
  const lost = [files > 0 && `${files} of git's files`, names && `the refs ${names}`];
  return `adds back ${lost.filter(Boolean).join(" and ")}`;
}

function describeDiff({ path, diff }: RewindFile): string[] {
  if (!diff) return [];

  const lines = [diff.note ?? [], diff.patch.split("\n").slice(0, -1)].flat();
  const shown = lines.slice(0, MAX_DIFF_LINES).map((line) => `  ${exactLine(line)}`);
  const rest = lines.length > shown.length ? [`  … and ${countOf(lines.length - shown.length, "more line")}`] : [];
  return [`Overwriting ${exactLine(path)} would do this:`, ...shown, ...rest];
}

export function describeResult(goal: RewindGoal, { restored, left, failed }: FileResult): string {
  const files = `${countOf(restored.length, "file")} changed`;
  const done = "undo" in goal ? `Undone: ${files}.` : `Rewound: ${files}. "belay rewind --undo" takes this back.`;
  const unfinished =
    `Not finished: ${files}, and the conversation is as it was. ` +
    "Put that right and run this again, or leave files out with --keep.";
  return [...section("Left as they were:", left), failed.length > 0 ? unfinished : done, ""].join("\n");
}

export function describeRewinds(rewinds: PastRewind[]): string {
  const lines = rewinds.map(({ id, kind, at, turn, what, only, restored, unfinished, undone }) => {
    const reach = only ? `of turn ${turn} alone` : `to before turn ${turn}`;
    const title = `${kind === "undo" ? "Undo of the rewind" : "Rewind"} ${reach} (${PARTS[what]})`;
    const facts = [`${countOf(restored, "file")} changed`, unfinished ? "unfinished" : [], undone ? "undone" : []];
    return `${id.slice(0, 8)}  ${new Date(at).toLocaleString()}  ${title}: ${facts.flat().join(", ")}\n`;
  });
  return lines.join("") || "The conversation has had no rewind.\n";
}

export function section(title: string, items: Uncovered[]): string[] {
  const lines = items.map(({ subject, why }) => `  ${exactLine(subject)}: ${proseLine(why)}`);
  return lines.length > 0 ? [title, ...lines] : [];
}
