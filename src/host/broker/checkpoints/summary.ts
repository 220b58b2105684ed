import { isUtf8 } from "node:buffer";
import { relative } from "node:path";
import type { Changes, FileChange, FileDiff, LostHistory, Uncovered } from "../../../protocol/changes.ts";
import { notFound } from "../../../protocol/failure.ts";
import { showBytes } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import { AUTHOR, type Author } from "./authors.ts";
import type { Copies } from "./copies.ts";
import {
  byImportance,
  type Change,
  changesMetadata,
  type Entry,
  isFullySame,
  isOfRepository,
  withoutImpliedFolders,
} from "./entry.ts";
import { findLosses } from "./git/losses.ts";
import { callsByRepository, describeLosses } from "./git/recovery.ts";
import type { ChangeRow, SetRow } from "./sets.ts";
import type { CheckpointStorage } from "./storage.ts";

const MAX_NAMED = 8;

const WHY = {
  ignored: "Changed, but ignored, so no copy was kept.",
  rebuilt: "Changed, but a tool rebuilds it, so no copy was kept.",
  oversized: "Changed, but larger than checkpoints.maxFileMegabytes, so no copy was kept.",
  over_budget: "Changed, but past the folder's size limit, so no copy was kept.",
  unreadable: "Changed, but could not be read, so no copy was kept.",
  special: "A pipe, a socket or a device, of which no copy is kept.",
  repository: "A repository's or an agent's own data, which a rewind never touches.",
  bare_repository: "A bare repository. A rewind only brings back what commands removed from it.",
  commands:
    "Commands ran here. Their commits, and whatever they did outside the lent folders or over the network, stay.",
  moved: "It stays, because it was moved here from a place that has no copy.",
  unwatched: "No copy is kept of it, so anything that commands changed inside stays.",
  holds_home: "It holds your home folder and is not scanned, so what commands changed there stays.",
  too_many: "It has too many files to scan, so what commands changed there stays.",
  too_large: "It is past the size limit for one folder, so some of its files have no copy.",
  off: "Checkpoints were off, so what changed meanwhile stays.",
  dropped: "Older checkpoints were dropped to keep within checkpoints.maxTotalMegabytes, so those changes stay.",
  lost: "Some of these turns' checkpoints are missing, so those changes stay.",
  copied: "Some of these turns came with a fork or an import, without checkpoints, so whatever they changed stays.",
  draft_git: "Git's own data stays in the draft, with any commits and branches. An apply brings only the files.",
  draft_rebuilt: "A tool rebuilds it, so an apply does not bring it along. Install or build again afterwards.",
  hidden: "Belay may not touch it.",
  occupied: "It stays, because it holds files that the rewind does not remove.",
  blocked: "A link or a file now stands where its folder was.",
};

const MAX_LISTED_FILES = 200;
const MAX_COUNTED_LENGTH = 2_000_000;
const COUNTING_MS = { file: 100, run: 1000 };

/** A place where checkpoints fall short. */
export interface Gap {
  path: string;
  cause: keyof typeof WHY;
}

/** One line for each cause. */
export function describeGaps(gaps: Gap[], workspace: string): Uncovered[] {
  return [...Map.groupBy(gaps, ({ cause }) => cause)].map(([cause, group]) => {
    const names = [...new Set(group.map(({ path }) => showPath(path, workspace)))].sort();
    const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
    return { subject: names.slice(0, MAX_NAMED).join(", ") + more, why: WHY[cause] };
  });
}

/** Relative inside the workspace, and absolute elsewhere. */
export function showPath(path: string, workspace: string): string {
  return showBytes((isWithin(workspace, path) && relative(workspace, path)) || path);
}

export async function summarize({ sets, copies }: CheckpointStorage, { id, workspace }: SetRow): Promise<Changes> {
  const rows = sets.changes(id);
  const changes = [...harmedRepositories(copies, rows), ...withoutImpliedFolders(netChanges(rows)).sort(byImportance)];
  const deadline = performance.now() + COUNTING_MS.run;

  const files: FileChange[] = [];
  for (const change of changes.slice(0, MAX_LISTED_FILES)) {
    await yieldToEventLoop();
    const counts = performance.now() < deadline ? await countLines(copies, change) : {};
    files.push({ ...describeChange(change, workspace), ...counts });
  }

  // These matter before a rewind, but are no news after every turn.
  const gaps = sets.gaps(id).filter(({ cause }) => !["unwatched", "commands", "too_large"].includes(cause));
  return { files, total: changes.length, uncovered: describeGaps(gaps, workspace) };
}

/** What changed between these sets' calls while a background job ran: the job's doing, or the person's. */
export function summarizeJobs({ sets }: CheckpointStorage, ofTurn: SetRow[]): FileChange[] {
  const rows = ofTurn.flatMap(({ id }) => sets.changes(id));
  const changes = withoutImpliedFolders(netChanges(rows, (author) => author === AUTHOR.jobOrPerson));
  const workspace = ofTurn[0]?.workspace ?? "";
  return changes.sort(byImportance).map((change) => ({ ...describeChange(change, workspace), duringJob: true }));
}

function describeChange({ path, before, after }: Change, workspace: string): FileChange {
  const kind = before.kind === "absent" ? "added" : after.kind === "absent" ? "deleted" : "modified";
  return { path: showPath(path, workspace), kind, ignored: after.ignored };
}

/** From each path's first state to its last, by default without what others are known to have done. */
function netChanges(rows: ChangeRow[], counts = (author: Author): boolean => author < AUTHOR.another): Change[] {
  const net = new Map<string, Change>();
  for (const { path, before, after, author } of rows.filter((row) => !isOfRepository(row))) {
    if (counts(author)) net.set(path, { path, before: net.get(path)?.before ?? before, after });
  }
  return [...net.values()].filter(({ before, after }) => !isFullySame(before, after));
}

/** Those that lost something. A commit is no change of this kind. */
function harmedRepositories(copies: Copies, rows: ChangeRow[]): (Change & { history: LostHistory })[] {
  return [...callsByRepository(rows)].flatMap(([path, calls]) => {
    // A checkpoint that began first may have ended last.
    const { before } = calls[0] as ChangeRow;
    const { after } = calls.reduce((last, call) => ((call.newestAtEnd ?? 0) > (last.newestAtEnd ?? 0) ? call : last));
    const history = describeLosses(findLosses(copies, calls, after));
    return history ? [{ path, before, after, history }] : [];
  });
}

export async function diffFile(
  { sets, copies }: CheckpointStorage,
  set: SetRow | undefined,
  path: string,
): Promise<FileDiff> {
  const rows = set ? sets.changes(set.id) : [];
  const isMeant = (found: Change): boolean => showPath(found.path, set?.workspace ?? "") === path;
  const history = harmedRepositories(copies, rows).find(isMeant)?.history;
  if (history) {
    const lost = [history.files > 0 ? `${history.files} of git's files` : [], history.refs].flat().join(", ");
    return { path, patch: "", note: `Removed, repacked or damaged: ${lost}. A rewind brings that back.` };
  }

  const change = netChanges(rows).find(isMeant);
  if (!change && set?.state === "dropped") throw notFound("That turn's checkpoints were dropped to save space.");
  if (!change) throw notFound(`That turn did not change ${path}.`);
  return await diffChange(copies, { ...change, path });
}

export async function diffChange(copies: Copies, { path, before, after }: Change): Promise<FileDiff> {
  if (!canCompare(copies, { before, after })) return { path, patch: "", note: "It is too large to compare." };

  const [old, now] = [textOf(copies, before), textOf(copies, after)];
  const { patch, notes } =
    old === undefined || now === undefined
      ? { patch: "", notes: ["The content is not UTF-8 text."] }
      : await diffTexts(old, now);
  const facts: FileDiff["facts"] = old === undefined || now === undefined ? { binary: true } : {};
  let isAllInFacts = facts.binary || notes.length === 0;

  if ([before, after].some(({ kind }) => kind === "link" || kind === "folder")) {
    notes.push(`It was ${nameOf(before)}, and became ${nameOf(after)}.`);
    if (before.kind === "absent" && after.kind === "link") facts.link = after.target;
    else isAllInFacts = false;
  }
  if ("mode" in before && "mode" in after && before.kind === after.kind && before.mode !== after.mode) {
    notes.push(`Its mode changed from ${before.mode.toString(8)} to ${after.mode.toString(8)}.`);
    Object.assign(facts, { oldMode: before.mode, mode: after.mode });
  }
  if (changesMetadata({ before, after })) {
    notes.push("Its attributes, access lists or owner changed.");
    facts.metadata = true;
  }
  const note = notes.join(" ") || undefined;
  return { path, patch, note, facts: note && isAllInFacts ? facts : undefined };
}

export async function countLines(copies: Copies, { before, after }: Change): Promise<Partial<FileChange>> {
  if ((before.kind !== "file" && after.kind !== "file") || !canCompare(copies, { before, after })) return {};
  const [old, now] = [textOf(copies, before), textOf(copies, after)];
  if (old === undefined || now === undefined || old.length + now.length > MAX_COUNTED_LENGTH) return {};

  const { diffLines } = await import("diff");
  const parts = diffLines(old, now, { timeout: COUNTING_MS.file });
  if (!parts) return {};

  const count = (side: "added" | "removed"): number =>
    parts.reduce((sum, part) => sum + (part[side] ? part.count : 0), 0);
  return { additions: count("added"), deletions: count("removed") };
}

/** A large file is kept outside the database, and past the cap not even a small one's last content is kept. */
function canCompare(copies: Copies, { before, after }: Omit<Change, "path">): boolean {
  return [before, after].every((entry) => entry.kind !== "file" || copies.has(entry.hash));
}

/** Empty for what is not a file, and absent for a file that is not text. */
export function textOf(copies: Copies, entry: Entry): string | undefined {
  if (entry.kind !== "file") return "";
  const bytes = copies.read(entry.hash);
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

function nameOf(entry: Entry): string {
  if (entry.kind === "link") return `a link to ${showBytes(entry.target)}`;
  return entry.kind === "absent" ? "absent" : `a ${entry.kind}`;
}
