import { basename } from "node:path";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Database } from "./database.ts";

const TRIGRAM = 3;
/** No indexed text and no query holds it, since `oneLine` takes control characters out. */
const GAP = "\u0001";

interface Page {
  conversationId?: ConversationId;
  before: number;
  limit: number;
}

/**
 * Finds any piece of text, in any script. A trigram index knows nothing of words of one or two characters, which are
 * the usual ones in Chinese. So a second holds the text with a gap round each character, which makes trigrams of them.
 */
export class SearchIndex {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  put(message: Message): void {
    const text = searchableText(message);
    const spread = GAP + text.replace(/./gu, `$&${GAP}`);
    this.#database.run("INSERT OR REPLACE INTO search_long (rowid, text) VALUES (?, ?)", message.seq, text);
    this.#database.run("INSERT OR REPLACE INTO search_short (rowid, text) VALUES (?, ?)", message.seq, spread);
  }

  /** The `seq` of each message that holds all of the words, the highest first. There must be a word. */
  find(words: string[], { conversationId, before, limit }: Page): number[] {
    const isLong = (word: string): boolean => [...word].length >= TRIGRAM;
    const long = words.filter(isLong);
    const short = words.filter((word) => !isLong(word)).map(asTrigram);

    const sources = [
      ["SELECT rowid AS seq FROM search_long WHERE search_long MATCH ? AND rowid < ?", allOf(long)],
      ["SELECT rowid AS seq FROM search_short WHERE search_short MATCH ? AND rowid < ?", allOf(short)],
      ["SELECT seq FROM messages WHERE conversation_id = ? AND seq < ?", conversationId],
    ].filter((source): source is [string, string] => Boolean(source[1]));

    const sql = `${sources.map(([select]) => select).join(" INTERSECT ")} ORDER BY 1 DESC LIMIT ?`;
    const values = sources.flatMap(([, value]) => [value, BigInt(before)]);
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

function asTrigram(word: string): string {
  const [first, second] = word;
  return second ? `${first}${GAP}${second}` : `${GAP}${first}${GAP}`;
}

/** In quotes, nothing is query syntax. */
function allOf(words: string[]): string {
  return words.map((word) => `"${word.replaceAll('"', '""')}"`).join(" AND ");
}
