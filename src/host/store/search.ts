import { basename } from "node:path";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Log } from "../base/log/log.ts";
import type { Database } from "./database.ts";
import { LongTexts, PIECE_CHARS } from "./long-texts.ts";
import type { MessageRows } from "./messages.ts";
import { matchesIn, type TextTables, writeText } from "./trigrams.ts";

const TABLES: TextTables = { long: "search_long", short: "search_short" };

interface Page {
  conversationId?: ConversationId;
  before: number;
  limit: number;
}

/** Finds any piece of text, in any script, from the moment that its message is stored. */
export class SearchIndex {
  readonly longTexts: LongTexts;
  readonly #database: Database;

  constructor(database: Database, messages: MessageRows, log: Log) {
    this.#database = database;
    this.longTexts = new LongTexts(database, (seq) => messages.withSeqs([seq]).map(searchableText).join(), log);
  }

  /** A message that has ended may change again, but its text stays as it is or grows. */
  put(message: Message): void {
    const chars = partsOf(message).reduce((sum, part) => sum + part.length, 0);
    if (chars > PIECE_CHARS) this.longTexts.put(message.seq);
    else writeText(this.#database, TABLES, message.seq, searchableText(message));
  }

  /** The `seq` of each message that holds all of the words, the highest first. There must be a word. */
  find(words: string[], page: Page): number[] {
    const found = [...this.#findShort(words, page), ...this.longTexts.find(words, page.before, page.conversationId)];
    return [...new Set(found)].sort((one, other) => other - one).slice(0, page.limit);
  }

  #findShort(words: string[], { conversationId, before, limit }: Page): number[] {
    const sources = matchesIn(TABLES, words).map(({ table, query }) => ({
      select: `SELECT rowid AS seq FROM ${table} WHERE ${table} MATCH ? AND rowid < ?`,
      value: query,
    }));
    if (conversationId) {
      sources.push({ select: "SELECT seq FROM messages WHERE conversation_id = ? AND seq < ?", value: conversationId });
    }

    const sql = `${sources.map(({ select }) => select).join(" INTERSECT ")} ORDER BY 1 DESC LIMIT ?`;
    const values = sources.flatMap(({ value }) => [value, BigInt(before)]);
    return this.#database.all<{ seq: number }>(sql, ...values, limit).map(({ seq }) => seq);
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
