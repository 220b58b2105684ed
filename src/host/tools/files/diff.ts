import type { StructuredPatchHunk } from "diff";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { distinct, say } from "../../../protocol/phrases/say.ts";
import { lineAt, sharedEnds, sliceWhole } from "./text.ts";

const CONTEXT_LINES = 3;
const TIMEOUT_MS = 500;
const MAX_COMPARED_LENGTH = 8_000_000;

interface Limits {
  lines: number;
  /** So that a long removal leaves room for what takes its place. */
  removedRun: number;
  length: number;
  lineLength: number;
}

const PREVIEW: Limits = { lines: 4000, removedRun: 1000, length: 200_000, lineLength: 20_000 };
/** More than any text has. */
const ALL = 2 ** 30;
export const WHOLE: Limits = { lines: ALL, removedRun: ALL, length: ALL, lineLength: ALL };

type Hunk = Pick<StructuredPatchHunk, "oldStart" | "newStart" | "lines">;

/** The hunks of a unified diff between flattened texts, bounded in time and size, and what they leave out. */
export async function diffTexts(
  before: string,
  after: string,
  limits: Limits = PREVIEW,
): Promise<{ patch: string; notes: Text[] }> {
  if (before === after) return { patch: "", notes: [] };

  const shared = sharedEnds(before, after);
  const start = stepBack(before, shared.start);
  const kept = before.length - stepOn(before, before.length - shared.end);
  const oldPart = before.slice(start, before.length - kept);
  const newPart = after.slice(start, after.length - kept);

  const notes: Text[] = [];
  let hunks = await compare(oldPart, newPart);
  if (!hunks) {
    hunks = [{ oldStart: 1, newStart: 1, lines: [...signed("-", oldPart, limits), ...signed("+", newPart, limits)] }];
    if (oldPart && newPart) notes.push(say("changes.tooDifferent"));
  }
  return { patch: format(hunks, lineAt(before, start) - 1, notes, limits), notes: distinct(notes) };
}

async function compare(before: string, after: string): Promise<Hunk[] | undefined> {
  if (!before || !after || before.length + after.length > MAX_COMPARED_LENGTH) return undefined;

  const { structuredPatch } = await import("diff");
  return structuredPatch("", "", before, after, "", "", { context: CONTEXT_LINES, timeout: TIMEOUT_MS })?.hunks;
}

/** The start of the line that lies a few before the one at `index`. */
function stepBack(text: string, index: number): number {
  let at = index;
  for (let lines = 0; lines <= CONTEXT_LINES; lines++) {
    at = at === 0 ? -1 : text.lastIndexOf("\n", at - 1);
    if (at === -1) return 0;
  }
  return at + 1;
}

function stepOn(text: string, index: number): number {
  let at = index;
  for (let lines = 0; lines <= CONTEXT_LINES; lines++) at = text.indexOf("\n", at) + 1 || text.length;
  return at;
}

function signed(sign: string, text: string, limits: Limits): string[] {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n", limits.lines + 1);
  const ending = text === "" || text.endsWith("\n") ? [] : ["\\ No newline at end of file"];
  return [...lines.map((line) => sign + line), ...ending];
}

function format(hunks: Hunk[], linesBefore: number, notes: Text[], limits: Limits): string {
  let linesLeft = limits.lines;
  let lengthLeft = limits.length;
  let patch = "";

  for (const hunk of hunks) {
    const shown: string[] = [];
    let removedRun = 0;
    for (const line of hunk.lines) {
      removedRun = line.startsWith("-") ? removedRun + 1 : 0;
      if (removedRun > limits.removedRun) {
        notes.push(say("changes.removalCut", { limit: limits.removedRun }));
        continue;
      }
      if (linesLeft <= 0 || lengthLeft <= 0) {
        notes.push(say("changes.goesOn"));
        break;
      }
      if (line.length > limits.lineLength) notes.push(say("changes.linesCut", { limit: limits.lineLength }));
      shown.push(sliceWhole(line, 0, limits.lineLength));
      linesLeft--;
      lengthLeft -= Math.min(line.length, limits.lineLength);
    }
    if (shown.length === 0) break;

    const oldRange = range(hunk.oldStart + linesBefore, shown, "-");
    const newRange = range(hunk.newStart + linesBefore, shown, "+");
    patch += `@@ ${oldRange} ${newRange} @@\n${shown.join("\n")}\n`;
  }
  return patch;
}

function range(start: number, lines: string[], sign: string): string {
  const count = lines.filter((line) => line.startsWith(" ") || line.startsWith(sign)).length;
  return `${sign}${count === 0 ? start - 1 : start},${count}`;
}
