import { isUtf8 } from "node:buffer";
import { relative } from "node:path";
import type { Changes, FileChange, FileDiff, LostHistory, Uncovered } from "../../../protocol/changes.ts";
import { notFound } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, sentences, worded } from "../../../protocol/phrases/say.ts";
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
  ignored: say("changes.ignored"),
  rebuilt: say("changes.rebuilt"),
  oversized: say("changes.oversized"),
  over_budget: say("changes.overBudget"),
  unreadable: say("changes.unreadable"),
  special: say("changes.special"),
  repository: say("changes.repository"),
  bare_repository: say("changes.bareRepository"),
  commands: say("changes.commands"),
  moved: say("changes.moved"),
  unwatched: say("changes.unwatched"),
  holds_home: say("changes.holdsHome"),
  too_many: say("changes.tooMany"),
  too_large: say("changes.tooLarge"),
  off: say("changes.off"),
  dropped: say("changes.dropped"),
  lost: say("changes.lost"),
  copied: say("changes.copied"),
  draft_git: say("changes.draftGit"),
  draft_rebuilt: say("changes.draftRebuilt"),
  hidden: say("changes.hidden"),
  occupied: say("changes.occupied"),
  blocked: say("changes.blocked"),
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
    const named = names.slice(0, MAX_NAMED).join(", ");
    const count = names.length - MAX_NAMED;
    return worded({ subject: count > 0 ? say("changes.andMore", { named, count }) : named, why: WHY[cause] });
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
    const lost = [history.files > 0 ? say("changes.gitFiles", { count: history.files }) : [], history.refs].flat();
    return worded({ path, patch: "", note: say("changes.gitLosses", { lost }) });
  }

  const change = netChanges(rows).find(isMeant);
  if (!change && set?.state === "dropped") throw notFound(say("changes.turnDropped"));
  if (!change) throw notFound(say("changes.notChanged", { path }));
  return await diffChange(copies, { ...change, path });
}

export async function diffChange(copies: Copies, { path, before, after }: Change): Promise<FileDiff> {
  if (!canCompare(copies, { before, after }))
    return worded({ path, patch: "", note: say("changes.tooLargeToCompare") });

  const [old, now] = [textOf(copies, before), textOf(copies, after)];
  const { patch, notes } =
    old === undefined || now === undefined ? { patch: "", notes: [say("changes.notText")] } : await diffTexts(old, now);
  const facts: FileDiff["facts"] = old === undefined || now === undefined ? { binary: true } : {};
  let isAllInFacts = facts.binary || notes.length === 0;

  if ([before, after].some(({ kind }) => kind === "link" || kind === "folder")) {
    notes.push(say("changes.became", { before: nameOf(before), after: nameOf(after) }));
    if (before.kind === "absent" && after.kind === "link") facts.link = after.target;
    else isAllInFacts = false;
  }
  if ("mode" in before && "mode" in after && before.kind === after.kind && before.mode !== after.mode) {
    notes.push(say("changes.modeChanged", { before: before.mode.toString(8), after: after.mode.toString(8) }));
    Object.assign(facts, { oldMode: before.mode, mode: after.mode });
  }
  if (changesMetadata({ before, after })) {
    notes.push(say("changes.metadata"));
    facts.metadata = true;
  }
  const note = sentences(...notes) || undefined;
  return worded({ path, patch, note, facts: note && isAllInFacts ? facts : undefined });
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

function nameOf(entry: Entry): Text {
  if (entry.kind === "link") return say("changes.link", { target: showBytes(entry.target) });
  return say(`changes.${entry.kind}Entry`);
}
