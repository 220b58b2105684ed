import type { Database } from "../../store/database.ts";
import { BlobRows, Copies } from "./copies.ts";
import { openCheckpointDatabase } from "./database.ts";
import type { Entry } from "./entry.ts";
import type { SetRow } from "./sets.ts";
import { SetRows } from "./sets.ts";

const MAX_ATTEMPTS = 5;
/** Of the cap. The room that is left keeps collections rare. */
const KEPT_SHARE = 0.8;
const GROWTH_SHARE = 0.1;
/** What the database spends on a row besides its content, roughly. */
const ROW_BYTES = 200;

export interface Limits {
  maxFileBytes: number;
  maxTotalBytes: number;
  /** Files, links and folders in one scanned folder. */
  maxEntries: number;
}

/** The checkpoints' own database. */
export class CheckpointStorage {
  readonly database: Database;
  readonly blobs: BlobRows;
  readonly sets: SetRows;
  readonly copies: Copies;

  constructor(file: string) {
    this.database = openCheckpointDatabase(file);
    this.blobs = new BlobRows(this.database);
    this.sets = new SetRows(this.database);
    this.copies = new Copies(this.blobs);
  }

  /**
   * Reads files, then records the result in one transaction. Until then nothing names the new copies, and a collection
   * in any process may remove them; the reading is repeated if there was one.
   */
  async capture<Result>(read: () => Promise<Result>, record: (result: Result) => void): Promise<Result> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { generation } = this.blobs.collection();
      const isIntact = (): boolean => this.blobs.collection().generation === generation;

      try {
        const result = await read();
        this.copies.flush();
        const recorded = this.database.transaction(() => {
          if (!isIntact()) return false;
          record(result);
          return true;
        });
        if (recorded) return result;
      } catch (error) {
        if (isIntact()) throw error;
      }
    }
    throw new Error("Old checkpoints were being cleared away the whole time.");
  }
}

/** A store whose newest set alone fills the cap is not collected over and over in vain. */
export function needsCollecting({ blobs }: CheckpointStorage, maxBytes: number): boolean {
  const used = blobs.usedBytes();
  return used > maxBytes && used > blobs.collection().keptBytes + maxBytes * GROWTH_SHARE;
}

/** Keeps the newest sets that fit, and any that are still open, and removes every copy that those do not need. */
export function collect({ database, blobs, sets, copies }: CheckpointStorage, maxBytes: number): void {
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
