import { Queries } from "../../store/database.ts";
import { type Entry, isOversized, isSame } from "../checkpoints/entry.ts";
import type { Restoring } from "../checkpoints/restore.ts";
import type { Gap } from "../checkpoints/summary.ts";

export const DRAFT_SCHEMA = `CREATE TABLE IF NOT EXISTS draft (
  kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key)
) WITHOUT ROWID`;

/** A path that the draft has touched. Its work there is the way from `base` to `now`. */
export interface Touched {
  /** What the draft saw there when it first changed it, or what was last applied. */
  base: Entry;
  now: Entry;
  /** The person changed it at the same moment, so nobody knows what the draft saw. */
  isUnsure?: true;
  /** What the agent last read there, if the person changed it after that. */
  read?: Entry;
  /** The base came about after the draft began, and the agent may know only this. It is absent if nobody knows it. */
  older?: Entry;
  /** The draft's files lack it, and get it when they are next opened. */
  isOwed?: true;
}

/** An apply, or the undoing of one. It is stored before any file changes. */
export interface Delivery {
  /** To the person's folder. */
  steps: Restoring[];
  /** The source of each file that is moved, which goes only once that file is in place. */
  sources: [path: string, source: string][];
  /** What becomes of each path's record once its step, if it has one, is taken. */
  bases: { path: string; was: Touched; base: Entry }[];
  /** The paths that the person was shown. */
  shown: string[];
  turn: number;
  isDone?: true;
  /** The key of the apply that it takes back. */
  undoes?: string;
}

interface Kinds {
  touched: Touched;
  /** What the draft showed at a path before it touched it, where the folder may no longer have that. */
  seen: Entry;
  /** What the agent last read at a path that it has not touched. */
  read: Entry;
  /** As in `Touched`, for a path that it has not touched. */
  older: Entry;
  leftOut: Gap["cause"];
  delivery: Delivery;
}

/** What is on record of a draft, beside its checkpoints. Paths are from its folder. */
export class DraftRecords extends Queries {
  /** In the order of their keys, so each folder comes before what it holds. */
  all<Kind extends keyof Kinds>(kind: Kind): Map<string, Kinds[Kind]> {
    const sql = "SELECT key, value FROM draft WHERE kind = ? ORDER BY key";
    const rows = this.database.all<{ key: string; value: string }>(sql, kind);
    return new Map(rows.map(({ key, value }) => [key, JSON.parse(value)]));
  }

  get<Kind extends keyof Kinds>(kind: Kind, key: string): Kinds[Kind] | undefined {
    const [row] = this.database.all<{ value: string }>("SELECT value FROM draft WHERE kind = ? AND key = ?", kind, key);
    return row && JSON.parse(row.value);
  }

  keys(kind: keyof Kinds): string[] {
    return this.database.all<{ key: string }>("SELECT key FROM draft WHERE kind = ?", kind).map(({ key }) => key);
  }

  set<Kind extends keyof Kinds>(kind: Kind, key: string, value: Kinds[Kind]): void {
    this.database.run("INSERT OR REPLACE INTO draft VALUES (?, ?, ?)", kind, key, JSON.stringify(value));
  }

  /** Without a key, all of that kind. */
  remove(kind: keyof Kinds, key?: string): void {
    this.database.run("DELETE FROM draft WHERE kind = ?1 AND key = coalesce(?2, key)", kind, key ?? null);
  }

  /** Whether the draft's files are as they were made, or as they were last applied. */
  isEmpty(): boolean {
    return (
      this.keys("leftOut").length === 0 && [...this.all("touched").values()].every(({ base, now }) => isSame(base, now))
    );
  }

  /** Whether some of its work is only in its layers: commits, or a file that has no copy. */
  needsLayers(): boolean {
    return (
      [...this.all("leftOut").values()].includes("draft_git") ||
      [...this.all("touched").values()].some(({ base, now }) => isOversized(now) && !isSame(base, now))
    );
  }

  /** All that it names. */
  entries(): Entry[] {
    const deliveries = [...this.all("delivery").values()];
    const touched = [
      ...this.all("touched").values(),
      ...deliveries.flatMap(({ bases }) => bases.map(({ was }) => was)),
    ];
    return [
      ...this.all("seen").values(),
      ...this.all("read").values(),
      ...this.all("older").values(),
      ...touched.flatMap(({ base, now, read = base, older = base }) => [base, now, read, older]),
      ...deliveries.flatMap(({ steps }) => steps.flatMap(({ before, after }) => [before, after])),
      ...deliveries.flatMap(({ bases }) => bases.map(({ base }) => base)),
    ];
  }
}
