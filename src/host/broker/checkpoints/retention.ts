import { isWithin } from "../../base/paths.ts";
import { findRepository } from "../../sandbox/git.ts";
import { type Entry, isOfRepository, isSame } from "./entry.ts";
import type { SetRow } from "./sets.ts";
import type { CheckpointStorage } from "./storage.ts";

/** Of the cap. The room that is left keeps collections rare. */
const SHARES = { newest: 0.9, rewinds: 0.5, rest: 0.8 };
/** Rewinds get this much of the cap whatever else there is. */
const LEAST_REWINDS_SHARE = 0.125;
/** What the database spends on a row besides its content, roughly. */
const ROW_BYTES = 200;

interface Kept {
  sets: Set<string>;
  /** The folders whose latest scans stay. */
  scans: Set<string>;
  hashes: Set<string>;
}

/** What a set refers to: what a rewind of it puts back, and what only its diffs show. */
interface Needs {
  rows: number;
  toRewind: Entry[];
  toShow: Entry[];
}

/**
 * The newest set and the open ones can always be rewound. Then come the rewinds, since what one replaced may be the
 * person's only copy, and then the newest turns that fit.
 */
export function chooseKept(storage: CheckpointStorage, sizes: Map<string, number>, maxBytes: number): Kept {
  const { sets, copies } = storage;
  const kept: Kept = { sets: new Set(), scans: new Set(), hashes: new Set() };
  const listings = new Set<string>();
  let keptBytes = 0;

  /** All of them, or none. */
  function keep(entries: Entry[], share: number, rows = 0): boolean {
    const found = { hashes: new Set<string>(), listings: new Set<string>() };
    let bytes = keptBytes + 2 * rows * ROW_BYTES;

    function mark(entry: Entry): void {
      const hash = entry.kind === "file" ? entry.hash : entry.kind === "folder" ? entry.tree : undefined;
      if (!hash) return;
      if (!kept.hashes.has(hash) && !found.hashes.has(hash)) bytes += (sizes.get(hash) ?? 0) + ROW_BYTES;
      found.hashes.add(hash);

      // A file can have the very content of a listing, so a known hash does not show that a folder was entered.
      if (entry.kind === "file" || listings.has(hash) || found.listings.has(hash)) return;
      found.listings.add(hash);
      for (const child of copies.treeOf(entry).entries.values()) mark(child);
    }

    for (const entry of entries) mark(entry);
    if (bytes > maxBytes * share) return false;
    keptBytes = bytes;
    for (const hash of found.hashes) kept.hashes.add(hash);
    for (const hash of found.listings) listings.add(hash);
    return true;
  }

  const scans = copies.latestScans();
  function keepScans({ folders }: SetRow, share: number): void {
    const roots = (JSON.parse(folders) as string[]).flatMap((root) => [
      root,
      findRepository(root)?.commonFolder ?? root,
    ]);
    for (const [path, entry] of scans) {
      if (!roots.some((root) => isWithin(root, path))) continue;
      scans.delete(path);
      if (keep([entry], share)) kept.scans.add(path);
    }
  }

  function keepSet(set: SetRow, share: number): boolean {
    const { rows, toRewind, toShow } = needsOf(storage, set);
    if (!keep([...toRewind, ...toShow], share, rows)) return false;
    kept.sets.add(set.id);
    return true;
  }

  keep(storage.pinned(), Infinity);
  const all = sets.newestFirst();
  const staying = all.filter(({ state }, age) => age === 0 || state === "open");
  const needs = staying.map((set) => ({ set, ...needsOf(storage, set) }));
  for (const { set, rows, toRewind } of needs) if (keep(toRewind, Infinity, rows)) kept.sets.add(set.id);
  function keepRewinds(share: number): void {
    for (const set of all) if (set.kind === "rewind" && !kept.sets.has(set.id)) keepSet(set, share);
  }

  keepRewinds(keptBytes / maxBytes + LEAST_REWINDS_SHARE);
  for (const { set, toShow } of needs) {
    // Without its scan, the turn's next call would find files that are past the budget by now.
    keepScans(set, set.state === "open" ? Infinity : SHARES.newest);
    keep(toShow, SHARES.newest);
  }

  const inUse = keptBytes / maxBytes;
  keepRewinds(Math.min(SHARES.newest, inUse + (1 - inUse) * SHARES.rewinds));
  for (const set of all) {
    if (!kept.sets.has(set.id) && !keepSet(set, SHARES.rest)) break;
    keepScans(set, SHARES.rest);
  }
  return kept;
}

/** A content that one call made and a later one replaced is needed for neither. */
function needsOf({ sets }: CheckpointStorage, { id }: SetRow): Needs {
  const rows = sets.changes(id);
  const toRewind = sets.openCalls(id).flatMap(({ opening }) => opening?.before.map(([, entry]) => entry) ?? []);
  const latest = new Map<string, Entry>();

  for (const row of rows) {
    const { path, before, after } = row;
    const previous = latest.get(path);
    if (isOfRepository(row)) toRewind.push(before, after);
    else if (before.kind === "file" && !(previous && isSame(previous, before))) toRewind.push(before);
    latest.set(path, after);
  }
  return { rows: rows.length, toRewind, toShow: [...latest.values()].filter(({ kind }) => kind === "file") };
}
