import type { Entry } from "./entry.ts";
import type { SetRow } from "./sets.ts";
import type { Vault } from "./vault.ts";

/** Of the cap. The room that is left keeps collections rare. */
const KEPT_SHARE = 0.8;
const GROWTH_SHARE = 0.1;
/** What the database spends on a row besides its content, roughly. */
const ROW_BYTES = 200;

/** A store whose newest set alone fills the cap is not collected over and over in vain. */
export function needsCollecting({ blobs }: Vault, maxBytes: number): boolean {
  const used = blobs.usedBytes();
  return used > maxBytes && used > blobs.collection().keptBytes + maxBytes * GROWTH_SHARE;
}

/** Keeps the newest sets that fit, and any that are still open, and removes every copy that those do not need. */
export function collect({ database, blobs, sets, copies }: Vault, maxBytes: number): void {
  database.transaction(() => {
    const sizes = blobs.sizes();
    const needed = new Set<string>();
    const folders = new Set<string>();
    let bytes = 0;

    function mark(entry: Entry, found: Set<string>): void {
      const hash = entry.kind === "file" ? entry.hash : entry.kind === "folder" ? entry.tree : undefined;
      // A file can have the very content of a listing, so listings are told apart while marking.
      const key = `${entry.kind} ${hash}`;
      if (!hash || needed.has(key) || found.has(key)) return;

      found.add(key);
      bytes += (sizes.get(hash) ?? 0) + ROW_BYTES;
      for (const child of copies.treeOf(entry).entries.values()) mark(child, found);
    }

    function markSet(set: SetRow): Set<string> {
      const found = new Set<string>();
      for (const { before, after } of sets.changes(set.id)) {
        bytes += 2 * ROW_BYTES;
        for (const entry of [before, after]) if (entry.kind === "file") mark(entry, found);
      }
      for (const { opening } of sets.openCalls(set.id)) {
        for (const [, entry] of opening?.before ?? []) mark(entry, found);
      }
      for (const folder of JSON.parse(set.folders) as string[]) {
        const scan = blobs.latestScan(folder);
        if (scan) mark(JSON.parse(scan), found);
      }
      return found;
    }

    const isFull = (): boolean => bytes > maxBytes * KEPT_SHARE;
    for (const [age, set] of sets.newestFirst().entries()) {
      const mustStay = age === 0 || set.state === "open";
      const found = mustStay || !isFull() ? markSet(set) : [];
      if (!mustStay && isFull()) {
        sets.drop(set.id);
        continue;
      }
      for (const key of found) needed.add(key);
      for (const folder of JSON.parse(set.folders) as string[]) folders.add(folder);
    }

    const garbage = [...sizes.keys()].filter((hash) => !needed.has(`file ${hash}`) && !needed.has(`folder ${hash}`));
    blobs.sweep(garbage, [...folders]);
  });
}
