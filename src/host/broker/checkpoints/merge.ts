import { diffArrays } from "diff";
import type { Copies } from "./copies.ts";
import { type Entry, isSame } from "./entry.ts";

/** Past this, two versions count as too different to merge. */
const DIFF_LIMIT_MS = 2000;

/** The lines of the base from `start` up to `end` are replaced. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

/** Lines of the base that hunks which touch each other cover. */
interface Region {
  start: number;
  end: number;
  ours: Hunk[];
  theirs: Hunk[];
}

/** The lines that set a conflict's sides apart, as git's do. */
export const MARKS = {
  start: "<<<<<<< the person's",
  base: "||||||| before",
  middle: "=======",
  end: ">>>>>>> the draft's",
};

/**
 * Brings the change from `base` to `theirs` into `ours`. Nothing comes back for a conflict. A file's content and its
 * mode are merged apart. The content of a merged file is saved in `copies`.
 */
export async function mergeEntries(
  copies: Copies,
  base: Entry,
  ours: Entry,
  theirs: Entry,
): Promise<Entry | undefined> {
  const whole = pickChanged(base, ours, theirs, isSame);
  if (whole || base.kind !== "file" || ours.kind !== "file" || theirs.kind !== "file") return whole;

  const mode = pickChanged(base.mode, ours.mode, theirs.mode, Object.is);
  let hash = pickChanged(base.hash, ours.hash, theirs.hash, Object.is);
  if (!hash && [base, ours, theirs].every((entry) => copies.has(entry.hash))) {
    const merged = mergeContents(copies.read(base.hash), copies.read(ours.hash), copies.read(theirs.hash));
    hash = merged && (await copies.save(merged));
  }
  return mode === undefined || !hash ? undefined : { kind: "file", mode, hash, ignored: ours.ignored };
}

/**
 * Line by line and byte for byte, so line ends and any encoding that keeps ASCII come through. As in git, changes that
 * touch are a conflict unless they are the same, and so is any change on both sides of a binary file.
 */
export function mergeContents(
  base: Buffer,
  ours: Buffer,
  theirs: Buffer,
  { marksConflicts = false } = {},
): Buffer | undefined {
  if ([base, ours, theirs].some((bytes) => bytes.includes(0))) return undefined;

  const lines = splitLines(base);
  const [ourHunks, theirHunks] = [findHunks(lines, splitLines(ours)), findHunks(lines, splitLines(theirs))];
  if (!ourHunks || !theirHunks) return undefined;

  const parts: string[] = [];
  let at = 0;
  for (const region of findRegions(ourHunks, theirHunks)) {
    const [old, mine, other] = [[], region.ours, region.theirs].map((hunks) => rewrite(lines, region, hunks)) as [
      string,
      string,
      string,
    ];
    const isOneSided = region.ours.length === 0 || region.theirs.length === 0;
    if (!isOneSided && mine !== other && !marksConflicts) return undefined;

    const settled = region.ours.length > 0 ? mine : other;
    parts.push(lines.slice(at, region.start).join(""), isOneSided || mine === other ? settled : mark(old, mine, other));
    at = region.end;
  }
  return Buffer.from(parts.join("") + lines.slice(at).join(""), "latin1");
}

/**
 * Whether `now` keeps what happened between `older` and `base`. If `older` is absent, that could be any line of `base`.
 */
export async function isBuiltOn(copies: Copies, older: Entry, base: Entry, now: Entry): Promise<boolean> {
  if (base.kind !== "file" || (now.kind === "file" && now.hash === base.hash)) return true;
  if (older.kind === "file") {
    const merged = await mergeEntries(copies, { ...older, mode: base.mode }, base, now);
    return merged !== undefined && isSame(merged, now);
  }
  if (now.kind !== "file" || !copies.has(base.hash) || !copies.has(now.hash)) return false;

  const lines = splitLines(copies.read(base.hash));
  let kept = 0;
  for (const line of splitLines(copies.read(now.hash))) if (line === lines[kept] || line === `${lines[kept]}\n`) kept++;
  return kept >= lines.length;
}

export function hasMarks(content: Buffer): boolean {
  return [MARKS.start, MARKS.end].every((mark) => content.includes(`${mark}\n`));
}

function mark(base: string, ours: string, theirs: string): string {
  const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);
  return `${MARKS.start}\n${ended(ours)}${MARKS.base}\n${ended(base)}${MARKS.middle}\n${ended(theirs)}${MARKS.end}\n`;
}

function findRegions(ours: Hunk[], theirs: Hunk[]): Region[] {
  const isOurs = new Set(ours);
  const regions: Region[] = [];
  for (const hunk of [...ours, ...theirs].sort((one, other) => one.start - other.start)) {
    let region = regions.at(-1);
    if (!region || hunk.start > region.end) {
      region = { start: hunk.start, end: hunk.end, ours: [], theirs: [] };
      regions.push(region);
    }
    region.end = Math.max(region.end, hunk.end);
    region[isOurs.has(hunk) ? "ours" : "theirs"].push(hunk);
  }
  return regions;
}

/** What one side has made of a region. */
function rewrite(base: string[], { start, end }: Region, hunks: Hunk[]): string {
  let text = "";
  let at = start;
  for (const hunk of hunks) {
    text += base.slice(at, hunk.start).join("") + hunk.lines.join("");
    at = hunk.end;
  }
  return text + base.slice(at, end).join("");
}

/** The side that has changed, if only one has or both agree. */
function pickChanged<Value>(
  base: Value,
  ours: Value,
  theirs: Value,
  isEqual: (one: Value, other: Value) => boolean,
): Value | undefined {
  if (isEqual(base, theirs) || isEqual(ours, theirs)) return ours;
  return isEqual(base, ours) ? theirs : undefined;
}

export function splitLines(bytes: Buffer): string[] {
  return bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function findHunks(base: string[], changed: string[]): Hunk[] | undefined {
  const parts = diffArrays(base, changed, { timeout: DIFF_LIMIT_MS });
  const hunks: Hunk[] = [];
  let at = 0;

  for (const { added, removed, value } of parts ?? []) {
    const start = at;
    if (!added) at += value.length;
    if (!added && !removed) continue;

    const open = hunks.at(-1)?.end === start ? hunks.pop() : undefined;
    hunks.push({ start: open?.start ?? start, end: at, lines: (open?.lines ?? []).concat(added ? value : []) });
  }
  return parts && hunks;
}
