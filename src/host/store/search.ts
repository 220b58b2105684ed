import { basename } from "node:path";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Log } from "../base/log/log.ts";
import type { Database } from "./database.ts";
import type { MessageRows } from "./messages.ts";

/** Indexing this much takes a few milliseconds. */
export const PIECE_CHARS = 8000;
/** More than the longest query, so that every word of one lies whole in some piece. */
const OVERLAP_CHARS = 400;
const MERGED_PAGES = 100;
/** A piece's row id is its message's seq times this, plus its place. The schema's trigger has the same number. */
const PIECES_PER_TEXT = 65_536;
const REST_MS = 10;
const TRIGRAM = 3;
/** No indexed text and no query holds it, since `oneLine` takes control characters out. */
const GAP = "\u0001";

/**
 * A trigram index knows nothing of words of one or two characters, which are the usual ones in Chinese. So a second
 * holds the text with a gap round each character, which makes trigrams of them.
 */
interface TextTables {
  long: string;
  short: string;
}

const WHOLE_TEXTS: TextTables = { long: "search_long", short: "search_short" };
const PIECES: TextTables = { long: "pieces_long", short: "pieces_short" };

interface Page {
  /** Only in these conversations. */
  among?: ConversationId[];
  before: number;
  limit: number;
}

interface QueuedText {
  /** Changes when the message does. */
  id: number;
  seq: number;
  piece: number;
}

/**
 * Finds any piece of text, in any script, from the moment that its message has ended. Indexing is kept out of a run's
 * way: a short message waits for the end of its run, and a long one joins a queue that any process works off piece by
 * piece between other work. What is not indexed yet is read in full.
 */
export class SearchIndex {
  readonly #database: Database;
  readonly #messages: MessageRows;
  readonly #log: Log;
  #current: { id: number; text: string } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database, messages: MessageRows, log: Log) {
    this.#database = database;
    this.#messages = messages;
    this.#log = log;
  }

  /** A message that has ended may change again, but its text stays as it is or grows. */
  add(message: Message, isRunOpen: boolean): void {
    if (charsOf(message) > PIECE_CHARS) this.enqueue(message);
    else if (!isRunOpen) writeText(this.#database, WHOLE_TEXTS, message.seq, searchableText(message));
  }

  enqueue({ seq }: Message): void {
    this.#database.run("DELETE FROM long_texts WHERE seq = ?", seq);
    this.#database.run("INSERT INTO long_texts (seq, next_piece) VALUES (?, 0)", seq);
    this.wake();
  }

  /** For the run that has just ended. What is more than one piece's work joins the queue. */
  indexRun(id: ConversationId): void {
    let chars = 0;
    for (const message of this.#messages.unindexed(id)) {
      chars += charsOf(message);
      if (chars > PIECE_CHARS) this.enqueue(message);
      else this.add(message, false);
    }
  }

  /** The `seq` of each message that holds all of the words, the highest first. There must be a word. */
  find(words: string[], page: Page): number[] {
    const sources = (): number[] => [
      ...this.#findInWholeTexts(words, page),
      ...this.#findInPieces(words, page),
      ...this.#findUnindexed(words, page),
    ];
    const found = new Set(this.#database.transaction(sources, "read"));
    return [...found].sort((one, other) => other - one).slice(0, page.limit);
  }

  /** Works off the queue, without keeping the process alive. After a failure, it rests until it is woken again. */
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

  /** False if the queue was empty. */
  indexPiece(): boolean {
    if (!this.#nextQueued()) return false;

    this.#database.transaction(() => {
      let chars = 0;
      // Read again, since another process may have done that one meanwhile.
      for (let next = this.#nextQueued(); next && chars < PIECE_CHARS; next = this.#nextQueued()) {
        chars += this.#indexQueued(next);
      }
    });
    return true;
  }

  /** A deleted text leaves the index only when its part of it is written anew. False once there is no more of that to do. */
  mergeSome(): boolean {
    const changes = (): number => this.#database.get<{ count: number }>("SELECT total_changes() AS count")?.count ?? 0;
    return [...Object.values(WHOLE_TEXTS), ...Object.values(PIECES)].some((table) => {
      const before = changes();
      this.#database.run(`INSERT INTO ${table} (${table}, rank) VALUES ('merge', ${MERGED_PAGES})`);
      return changes() - before > 1;
    });
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #nextQueued(): QueuedText | undefined {
    const sql = "SELECT id, seq, next_piece AS piece FROM long_texts WHERE next_piece IS NOT NULL LIMIT 1";
    return this.#database.get(sql);
  }

  /** Returns how many characters it indexed. */
  #indexQueued({ id, seq, piece }: QueuedText): number {
    const text = this.#current?.id === id ? this.#current.text : this.#textOf(seq);
    if (text.length <= PIECE_CHARS) {
      writeText(this.#database, WHOLE_TEXTS, seq, text);
      this.#database.run("DELETE FROM long_texts WHERE id = ?", id);
      return text.length;
    }

    const end = (piece + 1) * PIECE_CHARS + OVERLAP_CHARS;
    const isLast = end >= text.length;
    const part = text.slice(piece * PIECE_CHARS, end).toWellFormed();
    this.#current = isLast ? undefined : { id, text };
    writeText(this.#database, PIECES, seq * PIECES_PER_TEXT + piece, part);
    this.#database.run("UPDATE long_texts SET next_piece = ? WHERE id = ?", isLast ? null : piece + 1, id);
    return part.length;
  }

  #textOf(seq: number): string {
    return this.#messages.withSeqs([seq]).map(searchableText).join();
  }

  #findInWholeTexts(words: string[], { among, before, limit }: Page): number[] {
    const sources = matchesIn(WHOLE_TEXTS, words).map(({ table, query }) => ({
      select: `SELECT rowid AS seq FROM ${table} WHERE ${table} MATCH ? AND rowid < ?`,
      value: query,
    }));
    if (among) {
      const select = "SELECT seq FROM messages WHERE conversation_id IN (SELECT value FROM json_each(?)) AND seq < ?";
      sources.push({ select, value: JSON.stringify(among) });
    }

    const sql = `${sources.map(({ select }) => select).join(" INTERSECT ")} ORDER BY 1 DESC LIMIT ?`;
    const values = sources.flatMap(({ value }) => [value, BigInt(before)]);
    return this.#database.all<{ seq: number }>(sql, ...values, limit).map(({ seq }) => seq);
  }

  /** The words may lie in different pieces, so each is looked for by itself. */
  #findInPieces(words: string[], page: Page): Set<number> {
    const holders = (table: string): string => `SELECT DISTINCT rowid / ${PIECES_PER_TEXT} AS seq FROM ${table}(?3)`;
    return words
      .flatMap((word) => matchesIn(PIECES, [word]))
      .map(({ table, query }) => new Set(this.#seqsInPage(page, holders(table), query)))
      .reduce((common, seqs) => common.intersection(seqs));
  }

  #findUnindexed(words: string[], page: Page): number[] {
    const patterns = words.map((word) => new RegExp(RegExp.escape(word), "iu"));
    const holdsWords = (text: string): boolean => patterns.every((pattern) => pattern.test(text));
    const queued = this.#seqsInPage(page, "SELECT seq FROM long_texts WHERE next_piece IS NOT NULL");

    const running = "SELECT id FROM conversations WHERE status = 'running'";
    const ofOpenRuns = this.#database
      .all<{ id: ConversationId }>(running)
      .filter(({ id }) => page.among?.includes(id) ?? true)
      .flatMap(({ id }) => this.#messages.unindexed(id))
      .filter((message) => message.seq < page.before && holdsWords(searchableText(message)));

    return [...queued.filter((seq) => holdsWords(this.#textOf(seq))), ...ofOpenRuns.map(({ seq }) => seq)];
  }

  #seqsInPage({ before, among }: Page, select: string, ...values: string[]): number[] {
    const sql = `SELECT seq FROM (${select}) AS found
      WHERE seq < ?1 AND (?2 IS NULL OR
        (SELECT conversation_id FROM messages WHERE seq = found.seq) IN (SELECT value FROM json_each(?2)))`;
    return this.#database
      .all<{ seq: number }>(sql, before, among ? JSON.stringify(among) : null, ...values)
      .map(({ seq }) => seq);
  }
}

export function searchableText(message: Message): string {
  return oneLine(partsOf(message).join(" "));
}

export function oneLine(text: string): string {
  return text
    .toWellFormed()
    .normalize()
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
}

/** The part round the first match, which comes after `leadChars`. */
export function excerpt(text: string, anyWord: RegExp, leadChars: number, length: number): string {
  const [first] = text.matchAll(anyWord);
  const at = first?.index ?? 0;
  const start = Math.max(0, at - leadChars);
  const end = Math.max(start + length, at + (first?.[0].length ?? 0));

  // Either cut may have split a surrogate pair.
  const piece = text.slice(start, end).replace(/\p{Surrogate}/gu, "");
  return `${start > 0 ? "…" : ""}${piece}${end < text.length ? "…" : ""}`;
}

function charsOf(message: Message): number {
  return partsOf(message).reduce((sum, part) => sum + part.length, 0);
}

function partsOf({ type, content }: Message): string[] {
  switch (type) {
    case "text":
      return [content.content, ...(content.attachedFiles ?? []).map((path) => basename(path))];
    case "thinking":
      return [content.content];
    case "notice":
      return [content.content, content.summary ?? ""];
    case "tool_group":
      return content.flatMap(({ description, resultDisplay }) => [description, resultDisplay]);
  }
}

function writeText(database: Database, { long, short }: TextTables, rowId: number, text: string): void {
  const spread = GAP + text.replace(/./gu, `$&${GAP}`);
  database.run(`INSERT OR REPLACE INTO ${long} (rowid, text) VALUES (?, ?)`, rowId, text);
  database.run(`INSERT OR REPLACE INTO ${short} (rowid, text) VALUES (?, ?)`, rowId, spread);
}

/** A row holds all of the words if it matches each of these. */
function matchesIn({ long, short }: TextTables, words: string[]): { table: string; query: string }[] {
  const isLong = (word: string): boolean => [...word].length >= TRIGRAM;
  return [
    { table: long, query: allOf(words.filter(isLong)) },
    { table: short, query: allOf(words.filter((word) => !isLong(word)).map(asTrigram)) },
  ].filter(({ query }) => query !== "");
}

function asTrigram(word: string): string {
  const [first, second] = word;
  return second ? `${first}${GAP}${second}` : `${GAP}${first}${GAP}`;
}

/** In quotes, nothing is query syntax. */
function allOf(words: string[]): string {
  return words.map((word) => `"${word.replaceAll('"', '""')}"`).join(" AND ");
}
