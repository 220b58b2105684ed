import type { Effect } from "../../protocol/effects.ts";
import type { Event } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { ApprovalRows } from "./approvals.ts";
import { checkWhole } from "./backups.ts";
import { ConversationRows } from "./conversations.ts";
import { Database } from "./database.ts";
import { EventRows } from "./events.ts";
import { Ledger } from "./ledger.ts";
import { MessageRows } from "./messages.ts";
import { RunRows } from "./runs.ts";

/** No index knows an event's type, so a list for the whole home looks no further back than this. */
const RECENT_EVENTS = 20_000;

/** A fork or an import copies notices with their times, and those did not happen in the copy. */
const IS_TROUBLE = `CASE type
  WHEN 'call.settled' THEN data ->> 'state' IN ('failed', 'denied', 'indeterminate') OR data -> 'alert' NOT NULL
  WHEN 'run.ended' THEN data -> '$.changes.failure' NOT NULL
  WHEN 'message.added' THEN data -> '$.body.content.failure' NOT NULL
    AND at >= (SELECT created_at FROM conversations WHERE id = conversation_id)
  ELSE type IN ('error', 'llm/retry', 'effect.resolved', 'alert.restored')
END`;

/** A connection that can only read, for finding out what went wrong. It takes no lock on the home. */
export class Inspection implements Disposable {
  readonly conversations: Pick<ConversationRows, "get">;
  readonly messages: Pick<MessageRows, "get">;
  readonly runs: Pick<RunRows, "get">;
  readonly approvals: Pick<ApprovalRows, "waiting">;
  readonly #database: Database;
  readonly #events: EventRows;
  readonly #advise: () => string;

  constructor(file: string, advise: () => string) {
    this.#advise = advise;
    this.#database = new Database(file, { readOnly: true, advise });
    this.#events = new EventRows(this.#database);
    this.conversations = new ConversationRows(this.#database);
    this.messages = new MessageRows(this.#database, this.#events);
    this.runs = new RunRows(this.#database);
    this.approvals = new ApprovalRows(this.#database);
  }

  checkWhole(): void {
    checkWhole(this.#database, this.#advise);
  }

  /** Events that tell of a fault, or of its mending. The latest first. */
  troubles(limit: number, id?: ConversationId): Event[] {
    const among = id ? "conversation_id = ?" : "seq > (SELECT max(seq) FROM events) - ?";
    return this.#events.where(`${among} AND ${IS_TROUBLE} ORDER BY seq DESC LIMIT ?`, id ?? RECENT_EVENTS, limit);
  }

  /** Of those that have a row or an event. A deleted one keeps only the event that says so. */
  conversationIds(): ConversationId[] {
    const sql = `SELECT id FROM conversations
      UNION SELECT conversation_id FROM events WHERE type != 'conversation.deleted'`;
    return this.#database.all<{ id: ConversationId }>(sql).map(({ id }) => id);
  }

  idsIn(table: "messages" | "runs", id: ConversationId): string[] {
    const sql = `SELECT id FROM ${table} WHERE conversation_id = ?`;
    return this.#database.all<{ id: string }>(sql, id).map((row) => row.id);
  }

  effects(filter: Parameters<Ledger["list"]>[0]): Effect[] {
    return new Ledger(this.#database).list(filter);
  }

  eventsAfter(id: ConversationId, seq: number, limit: number): Event[] {
    return this.#events.after(id, seq, limit);
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }
}

/** Throws if this Node's SQLite lacks what search needs. */
export function sqliteVersion(): string {
  using database = new Database(":memory:");
  database.exec("CREATE VIRTUAL TABLE probe USING fts5 (text, tokenize = trigram)");
  return database.get<{ version: string }>("SELECT sqlite_version() AS version")?.version ?? "";
}
