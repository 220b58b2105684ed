import type { ConversationId } from "../../protocol/ids.ts";
import type { Log } from "../base/log/log.ts";
import type { Database } from "./database.ts";
import { matchesIn, type TextTables, writeText } from "./trigrams.ts";

/** Indexing this much takes a few milliseconds. */
export const PIECE_CHARS = 8000;
/** More than the longest query, so that every word of one lies whole in some piece. */
const OVERLAP_CHARS = 400;
/** A piece's row id is its message's seq times this, plus its place. The schema's trigger has the same number. */
const PIECES_PER_TEXT = 65_536;
const REST_MS = 10;

const TABLES: TextTables = { long: "pieces_long", short: "pieces_short" };

interface Waiting {
  /** Changes when the message does. */
  id: number;
  seq: number;
  piece: number;
}

/**
 * The search index of messages that are too long to index as they are stored, which would hold up every conversation.
 * They are indexed piece by piece between other work, by whichever process is running, and read in full until then.
 */
export class LongTexts {
  readonly #database: Database;
  readonly #textOf: (seq: number) => string;
  readonly #log: Log;
  #current: { id: number; text: string } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database, textOf: (seq: number) => string, log: Log) {
    this.#database = database;
    this.#textOf = textOf;
    this.#log = log;
  }

  put(seq: number): void {
    this.#database.run("DELETE FROM long_texts WHERE seq = ?", seq);
    this.#database.run("INSERT INTO long_texts (seq, next_piece) VALUES (?, 0)", seq);
    this.wake();
  }

  /** The `seq` of each that holds all of the words, in no order and perhaps twice. */
  find(words: string[], before: number, conversationId?: ConversationId): number[] {
    const inScope = "seq < ?1 AND (?2 IS NULL OR ?2 = (SELECT conversation_id FROM messages WHERE seq = found.seq))";
    const select = (from: string, ...queries: string[]): number[] =>
      this.#database
        .all<{ seq: number }>(
          `SELECT seq FROM (${from}) AS found WHERE ${inScope}`,
          before,
          conversationId ?? null,
          ...queries,
        )
        .map(({ seq }) => seq);

    // The words may lie in different pieces, so each is looked for by itself.
    const indexed = words
      .flatMap((word) => matchesIn(TABLES, [word]))
      .map(({ table, query }) => select(`SELECT DISTINCT rowid / ${PIECES_PER_TEXT} AS seq FROM ${table}(?3)`, query))
      .map((seqs) => new Set(seqs))
      .reduce((common, seqs) => common.intersection(seqs));

    const patterns = words.map((word) => new RegExp(RegExp.escape(word), "iu"));
    const waiting = select("SELECT seq FROM long_texts WHERE next_piece IS NOT NULL").filter((seq) => {
      const text = this.#textOf(seq);
      return patterns.every((pattern) => pattern.test(text));
    });
    return [...indexed, ...waiting];
  }

  /** Works off what waits, without keeping the process alive. After a failure, it rests until it is woken again. */
  wake(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      try {
        if (this.indexPiece()) this.wake();
      } catch (error) {
        this.#log.warn({ err: error }, "could not index a long message yet");
      }
    }, REST_MS).unref();
  }

  /** False if none was waiting. */
  indexPiece(): boolean {
    if (!this.#next()) return false;

    this.#database.transaction(() => {
      // Another process may have done that one meanwhile.
      const waiting = this.#next();
      if (waiting) this.#index(waiting);
    });
    return true;
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #next(): Waiting | undefined {
    return this.#database.get(
      "SELECT id, seq, next_piece AS piece FROM long_texts WHERE next_piece IS NOT NULL LIMIT 1",
    );
  }

  #index({ id, seq, piece }: Waiting): void {
    const text = this.#current?.id === id ? this.#current.text : this.#textOf(seq);
    const end = (piece + 1) * PIECE_CHARS + OVERLAP_CHARS;
    const isLast = end >= text.length;
    this.#current = isLast ? undefined : { id, text };

    writeText(
      this.#database,
      TABLES,
      seq * PIECES_PER_TEXT + piece,
      text.slice(piece * PIECE_CHARS, end).toWellFormed(),
    );
    this.#database.run("UPDATE long_texts SET next_piece = ? WHERE id = ?", isLast ? null : piece + 1, id);
  }
}
