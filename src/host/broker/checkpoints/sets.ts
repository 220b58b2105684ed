import { Queries } from "../../store/database.ts";
import { AUTHOR, type Author } from "./authors.ts";
import type { ChangeSet, Reversal } from "./checkpoints.ts";
import type { Change, Entry } from "./entry.ts";
import { placesOf } from "./scan.ts";
import type { Gap } from "./summary.ts";

export interface SetRow {
  id: string;
  kind: "run" | "rewind";
  workspace: string;
  /** A JSON list. */
  folders: string;
  state: "open" | "ended" | "dropped";
}

/** What a call can change: whole folders, or single paths. */
export interface Reach {
  whole: boolean;
  paths: string[];
  /** It is no call, but the time after one, for as long as a background job runs. */
  watch?: true;
  /** It is no call, but a whole run, and looks only at repositories. */
  lasting?: true;
  /** It goes with another checkpoint, which covers these places, and leaves them out. */
  beside?: string[];
}

/** How things stood when a call began and, for a rewind, how they are meant to end. */
export interface Opening {
  before: [path: string, entry: Entry][];
  intended?: [path: string, entry: Entry][];
}

/** Calls are numbered across processes. Each notes the newest number when it ends, which orders them with no clock. */
export interface Span {
  call: number;
  newestAtEnd: number | null;
}

export interface OpenCall {
  call: number;
  reach: Reach;
  /** Null if its checkpoint was never finished, so that it never ran. */
  opening: Opening | null;
}

export interface ChangeRow extends Change, Span {
  setId: string;
  author: Author;
}

const SPAN = "calls.id AS call, newest_at_end AS newestAtEnd";

/** Change sets, their calls, and what each call changed. */
export class SetRows extends Queries {
  get(conversationId: string, id: string): SetRow | undefined {
    return this.database.get("SELECT * FROM sets WHERE conversation_id = ? AND id = ?", conversationId, id);
  }

  /** Oldest first. */
  select(conversationId: string, reversal: Reversal): SetRow[] {
    const [clause, value] = "fromSeq" in reversal ? ["seq >= ?", reversal.fromSeq] : ["id = ?", reversal.rewindId];
    const sql = `SELECT * FROM sets WHERE conversation_id = ? AND ${clause} ORDER BY rowid`;
    return this.database.all(sql, conversationId, value);
  }

  openRewinds(conversationId: string): SetRow[] {
    const sql = "SELECT * FROM sets WHERE conversation_id = ? AND kind = 'rewind' AND state = 'open' ORDER BY rowid";
    return this.database.all(sql, conversationId);
  }

  newestFirst(): SetRow[] {
    return this.database.all("SELECT * FROM sets WHERE state != 'dropped' ORDER BY rowid DESC");
  }

  open({ id, conversationId, seq, boundary }: ChangeSet, kind: SetRow["kind"]): void {
    const sql = `INSERT INTO sets (id, conversation_id, seq, kind, workspace, folders) VALUES (?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET state = 'open' WHERE state = 'ended'`;
    this.database.run(sql, id, conversationId, seq, kind, boundary.workspace, JSON.stringify(placesOf(boundary)));
  }

  end(id: string): void {
    this.database.run("UPDATE sets SET state = 'ended' WHERE id = ? AND state = 'open'", id);
  }

  /** The row stays, so that a rewind can say what it lacks. */
  drop(id: string): void {
    this.database.run("DELETE FROM calls WHERE set_id = ?", id);
    this.database.run("DELETE FROM gaps WHERE set_id = ?", id);
    this.database.run("UPDATE sets SET state = 'dropped' WHERE id = ?", id);
  }

  beginCall(setId: string, reach: Reach): number {
    return this.database.run("INSERT INTO calls (set_id, reach) VALUES (?, ?)", setId, JSON.stringify(reach));
  }

  setOpening(call: number, opening: Opening): void {
    this.database.run("UPDATE calls SET opening = ? WHERE id = ?", JSON.stringify(opening), call);
  }

  endCall(call: number, changes: Change[], authorOf: (change: Change) => Author): void {
    for (const change of changes) {
      const { path, before, after } = change;
      const values = [call, path, JSON.stringify(before), JSON.stringify(after), authorOf(change)];
      this.database.run("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?)", ...values);
    }
    const sql = `UPDATE calls SET opening = NULL, reach = '',
      newest_at_end = (SELECT max(id) FROM calls) WHERE id = ?`;
    this.database.run(sql, call);
  }

  openCalls(setId: string): OpenCall[] {
    const sql = "SELECT id AS call, reach, opening FROM calls WHERE set_id = ? AND newest_at_end IS NULL ORDER BY id";
    return this.#parsed(["reach", "opening"], sql, setId);
  }

  openWatches(conversationId: string): (OpenCall & { setId: string })[] {
    const sql = `SELECT calls.id AS call, set_id AS setId, reach, opening FROM calls JOIN sets ON sets.id = set_id
      WHERE newest_at_end IS NULL AND conversation_id = ?`;
    const open = this.#parsed<OpenCall & { setId: string }>(["reach", "opening"], sql, conversationId);
    return open.filter(({ reach }) => reach.watch);
  }

  /** For each path that a later call of the same conversation changed, what the first of those found there. */
  foundAfter(call: number): Map<string, Entry> {
    const sql = `SELECT path, before FROM changes JOIN calls ON calls.id = call_id JOIN sets ON sets.id = set_id
      WHERE call_id > ?1 AND conversation_id = (
        SELECT conversation_id FROM calls JOIN sets ON sets.id = set_id WHERE calls.id = ?1
      ) ORDER BY call_id DESC`;
    return new Map(this.#parsed<Change>(["before"], sql, call).map(({ path, before }) => [path, before]));
  }

  /** In the order in which they were made. */
  changes(setId: string): ChangeRow[] {
    const sql = `SELECT ${SPAN}, set_id AS setId, path, before, after, doubtful AS author
      FROM calls JOIN changes ON call_id = calls.id WHERE set_id = ? ORDER BY calls.id`;
    return this.#parsed(["before", "after"], sql, setId);
  }

  /** What the conversation's latest turn to change a path left there. */
  leftByLatestRun(conversationId: string, path: string): Entry | undefined {
    const sql = `SELECT after FROM changes JOIN calls ON calls.id = call_id JOIN sets ON sets.id = set_id
      WHERE path = ? AND conversation_id = ? AND kind = 'run' AND doubtful IN (?, ?) ORDER BY calls.id DESC LIMIT 1`;
    const row = this.database.get<{ after: string }>(sql, path, conversationId, AUTHOR.call, AUTHOR.callOrPerson);
    return row && JSON.parse(row.after);
  }

  /** The calls of other conversations that changed a path. */
  othersAt(conversationId: string, path: string): Span[] {
    const sql = `SELECT ${SPAN} FROM changes JOIN calls ON calls.id = call_id JOIN sets ON sets.id = set_id
      WHERE path = ? AND conversation_id != ? AND doubtful < ?`;
    return this.database.all(sql, path, conversationId, AUTHOR.another);
  }

  /** The calls of other conversations that have not ended, so that their changes are not known yet. */
  othersRunning(conversationId: string): (Span & { reach: Reach })[] {
    const sql = `SELECT ${SPAN}, reach FROM calls JOIN sets ON sets.id = set_id
      WHERE newest_at_end IS NULL AND opening IS NOT NULL AND conversation_id != ?`;
    return this.#parsed<Span & { reach: Reach }>(["reach"], sql, conversationId).filter(({ reach }) => !reach.watch);
  }

  addGaps(setId: string, gaps: Gap[]): void {
    for (const { path, cause } of gaps) {
      this.database.run("INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", setId, path, cause);
    }
  }

  gaps(setId: string): Gap[] {
    return this.database.all("SELECT path, cause FROM gaps WHERE set_id = ?", setId);
  }

  /** `columns` hold JSON. */
  #parsed<Row>(columns: string[], sql: string, value: string | number): Row[] {
    const rows = this.database.all<Record<string, string | null>>(sql, value);
    for (const row of rows) for (const column of columns) row[column] = JSON.parse(row[column] ?? "null");
    return rows as Row[];
  }
}
