import { isUtf8 } from "node:buffer";
import type { Changes, FileChange, FileDiff } from "../../../protocol/changes.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import { byPath, withoutImpliedFolders } from "./compare.ts";
import type { Copies } from "./copies.ts";
import { type Change, type Entry, isSame } from "./entry.ts";
import { describeGaps, showPath } from "./gaps.ts";
import type { ChangeRow, SetRow } from "./sets.ts";
import type { CheckpointStorage } from "./storage.ts";

const MAX_LISTED_FILES = 200;
const MAX_COUNTED_LENGTH = 2_000_000;
const COUNTING_MS = { file: 100, run: 1000 };

export async function summarize({ sets, copies }: CheckpointStorage, { id, workspace }: SetRow): Promise<Changes> {
  const rows = sets.changes(id);
  const changes = withoutImpliedFolders(netChanges(rows)).sort(byPath);
  const deadline = performance.now() + COUNTING_MS.run;

  const files: FileChange[] = [];
  for (const change of changes.slice(0, MAX_LISTED_FILES)) {
    await yieldToEventLoop();
    const { path, before, after } = change;
    const kind = before.kind === "absent" ? "added" : after.kind === "absent" ? "deleted" : "modified";
    const counts = performance.now() < deadline ? await countLines(copies, change) : {};
    files.push({ path: showPath(path, workspace), kind, ...counts });
  }

  // These matter before a rewind, but are no news after every turn.
  const gaps = sets.gaps(id).filter(({ cause }) => cause !== "unwatched" && cause !== "commands");
  return { files, total: changes.length, uncovered: describeGaps(gaps, workspace) };
}

/** From each path's first state to its last. */
export function netChanges(rows: ChangeRow[]): Change[] {
  const net = new Map<string, Change>();
  for (const { path, before, after } of rows) net.set(path, { path, before: net.get(path)?.before ?? before, after });
  return [...net.values()].filter(({ before, after }) => !isSame(before, after));
}

export async function describeChange(copies: Copies, { before, after }: Change): Promise<Omit<FileDiff, "path">> {
  const [old, now] = [textOf(copies, before), textOf(copies, after)];
  const { patch, notes } =
    old === undefined || now === undefined
      ? { patch: "", notes: ["The content is not UTF-8 text."] }
      : await diffTexts(old, now);

  if ([before, after].some(({ kind }) => kind === "link" || kind === "folder")) {
    notes.push(`It was ${nameOf(before)}, and became ${nameOf(after)}.`);
  }
  if ("mode" in before && "mode" in after && before.kind === after.kind && before.mode !== after.mode) {
    notes.push(`Its mode changed from ${before.mode.toString(8)} to ${after.mode.toString(8)}.`);
  }
  return { patch, note: notes.join(" ") || undefined };
}

async function countLines(
  copies: Copies,
  { before, after }: Change,
): Promise<Pick<FileChange, "additions" | "deletions">> {
  if (before.kind !== "file" && after.kind !== "file") return {};
  const [old, now] = [textOf(copies, before), textOf(copies, after)];
  if (old === undefined || now === undefined || old.length + now.length > MAX_COUNTED_LENGTH) return {};

  const { diffLines } = await import("diff");
  const parts = diffLines(old, now, { timeout: COUNTING_MS.file });
  if (!parts) return {};

  const count = (side: "added" | "removed"): number =>
    parts.reduce((sum, part) => sum + (part[side] ? part.count : 0), 0);
  return { additions: count("added"), deletions: count("removed") };
}

/** Empty for what is not a file, and absent for a file that is not text. */
function textOf(copies: Copies, entry: Entry): string | undefined {
  if (entry.kind !== "file") return "";
  const bytes = copies.read(entry.hash);
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

function nameOf(entry: Entry): string {
  if (entry.kind === "link") return `a link to ${entry.target}`;
  return entry.kind === "absent" ? "absent" : `a ${entry.kind}`;
}
