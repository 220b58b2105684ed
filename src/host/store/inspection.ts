import type { Event } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { Database } from "./database.ts";
import { Tables } from "./store.ts";

/** No index knows an event's type, so a list for the whole home looks no further back than this. */
const RECENT_EVENTS = 20_000;

/** A fork or an import copies notices with their times, and those did not happen in the copy. */
const IS_TROUBLE = `data -> 'subagent' IS NULL AND CASE type
  WHEN 'call.settled' THEN data ->> 'state' IN ('failed', 'denied', 'indeterminate') OR data -> 'alert' NOT NULL
  WHEN 'run.ended' THEN data -> '$.changes.failure' NOT NULL
  WHEN 'message.added' THEN data -> '$.body.content.failure' NOT NULL
    AND at >= (SELECT created_at FROM conversations WHERE id = conversation_id)
  ELSE type IN ('error', 'llm/retry', 'effect.resolved', 'alert.restored')
END`;

/** A connection that can only read, for finding out what went wrong. It takes no lock on the home. */
export class Inspection extends Tables implements Disposable {
  constructor(file: string, advise: () => Text) {
    super(new Database(file, { readOnly: true, advise }));
  }

  checkWhole(): void {
    this.database.checkWhole();
  }

  /** Events that tell of a fault, or of its mending. The latest first. */
  troubles(limit: number, id?: ConversationId): Event[] {
    const among = id ? "conversation_id = ?" : "seq > (SELECT max(seq) FROM events) - ?";
    return this.events.where(`${among} AND ${IS_TROUBLE} ORDER BY seq DESC LIMIT ?`, id ?? RECENT_EVENTS, limit);
  }

  /** Of those that have a row or an event. A deleted one keeps only the event that says so. */
  conversationIds(): ConversationId[] {
    const sql = `SELECT id FROM conversations
      UNION SELECT conversation_id FROM events WHERE type != 'conversation.deleted'`;
    return this.database.all<{ id: ConversationId }>(sql).map(({ id }) => id);
  }

  idsIn(table: "messages" | "runs", id: ConversationId): string[] {
    const sql = `SELECT id FROM ${table} WHERE conversation_id = ?`;
    return this.database.all<{ id: string }>(sql, id).map((row) => row.id);
  }

  [Symbol.dispose](): void {
    this.database.close();
  }
}

/** Throws if this Node's SQLite lacks what search needs. */
export function sqliteVersion(): string {
  using database = new Database(":memory:");
  database.exec("CREATE VIRTUAL TABLE probe USING fts5 (text, tokenize = trigram)");
  return database.get<{ version: string }>("SELECT sqlite_version() AS version")?.version ?? "";
}
