import type { Conversation } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { Queries, RowCache } from "./database.ts";

type Row = Omit<Conversation, "extra" | "state"> & { extra: string; state: string };

const SELECT = `SELECT id, name, type, model, status, extra, state, created_at AS createdAt, updated_at AS updatedAt
  FROM conversations`;

const IS_LISTED = "extra -> 'parent' IS NULL";

export interface ListFilter {
  workspace?: string;
  limit?: number;
  withSubagents?: boolean;
}

/** Its listings leave subagents out. */
export class ConversationRows extends Queries {
  readonly #cache = new RowCache<ConversationId, Conversation>(this.database);

  get(id: ConversationId): Conversation | undefined {
    return this.#cache.get(id, () => this.database.all<Row>(`${SELECT} WHERE id = ?`, id).map(fromRow)[0]);
  }

  /** The latest first. */
  list({ workspace, limit = -1, withSubagents = false }: ListFilter = {}): Conversation[] {
    const sql = `${SELECT} WHERE (?1 IS NULL OR ?1 IN (extra ->> 'workspace', extra ->> '$.draft.folder')) AND (?3 OR ${IS_LISTED})
      ORDER BY updated_at DESC, rowid DESC LIMIT ?2`;
    return this.database.all<Row>(sql, workspace ?? null, limit, Number(withSubagents)).map(fromRow);
  }

  /** The oldest first. */
  subagentsOf({ state }: Conversation): Conversation[] {
    return state.subagents?.flatMap((id) => this.get(id) ?? []) ?? [];
  }

  /** It goes on past `limit` while `updatedAt` stays the same, so that the next page can begin before that time. */
  page({ before = Number.MAX_SAFE_INTEGER, limit }: { before?: number; limit: number }): Conversation[] {
    const last = `SELECT updated_at FROM conversations WHERE updated_at < ?1 AND ${IS_LISTED}
      ORDER BY updated_at DESC LIMIT 1 OFFSET ?2`;
    const sql = `${SELECT} WHERE updated_at < ?1 AND ${IS_LISTED} AND updated_at >= coalesce((${last}), -?3)
      ORDER BY updated_at DESC, rowid DESC`;
    return this.database.all<Row>(sql, before, limit - 1, Number.MAX_SAFE_INTEGER).map(fromRow);
  }

  /** The latest first. */
  names(): Pick<Conversation, "id" | "name">[] {
    return this.database.all(
      `SELECT id, name FROM conversations WHERE ${IS_LISTED} ORDER BY updated_at DESC, rowid DESC`,
    );
  }

  /** Those whose turn a server may continue now. */
  dueToResume(now: number): ConversationId[] {
    const sql = "SELECT id FROM conversations WHERE state ->> 'resumesAt' <= ? AND state ->> 'unresolved' = 0";
    return this.database.all<{ id: ConversationId }>(sql, now).map(({ id }) => id);
  }

  /** Whether any is running, if only to wait for a person, or is to go on by itself. */
  areUnderWay(): boolean {
    const sql = "SELECT 1 FROM conversations WHERE status = 'running' OR state ->> 'resumesAt' IS NOT NULL LIMIT 1";
    return this.database.get(sql) !== undefined;
  }

  /** Those that may have something for the inbox, the latest first. */
  withNews(changedSince = 0): Conversation[] {
    const sql = `${SELECT} WHERE updated_at >= ? AND ${IS_LISTED}
      AND (state ->> 'waiting' > 0 OR state ->> 'unresolved' > 0 OR state ->> 'resumesAt' IS NOT NULL
      OR coalesce(state ->> 'unread', state ->> 'lastOutcome' IN ('interrupted', 'paused'))) ORDER BY updated_at DESC`;
    return this.database.all<Row>(sql, changedSince).map(fromRow);
  }

  /** The folders that people picked, the latest first. */
  recentWorkspaces(limit: number): string[] {
    const sql = `SELECT extra ->> 'workspace' AS workspace FROM conversations 
      WHERE NOT extra ->> 'ownWorkspace' AND ${IS_LISTED}      GROUP BY workspace ORDER BY max(updated_at) DESC LIMIT ?`;
    return this.database.all<{ workspace: string }>(sql, limit).map(({ workspace }) => workspace);
  }

  save(conversation: Conversation): void {
    const { id, name, type, model, status, extra, state, createdAt, updatedAt } = conversation;
    this.database.run(
      `INSERT INTO conversations (id, name, type, model, status, extra, state, created_at, updated_at)
       VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
       ON CONFLICT DO UPDATE SET name = ?2, model = ?4, status = ?5, extra = ?6, state = ?7, updated_at = ?9`,
      ...[id, name, type, model, status, JSON.stringify(extra), JSON.stringify(state), createdAt, updatedAt],
    );
    this.#cache.set(id, conversation);
  }

  delete(id: ConversationId): void {
    this.database.run("DELETE FROM conversations WHERE id = ?", id);
    this.#cache.set(id, undefined);
  }
}

function fromRow(row: Row): Conversation {
  return { ...row, extra: JSON.parse(row.extra), state: JSON.parse(row.state) };
}

/** Which process works in which conversation. Whether that process still lives is for its lock file to say. */
export class OwnerRows extends Queries {
  get(id: ConversationId): string | undefined {
    const sql = "SELECT process_id AS processId FROM owners WHERE conversation_id = ?";
    return this.database.get<{ processId: string }>(sql, id)?.processId;
  }

  all(): { conversationId: ConversationId; processId: string }[] {
    return this.database.all("SELECT conversation_id AS conversationId, process_id AS processId FROM owners");
  }

  set(id: ConversationId, processId: string): void {
    this.database.run("INSERT OR REPLACE INTO owners VALUES (?, ?)", id, processId);
  }

  delete(id: ConversationId): void {
    this.database.run("DELETE FROM owners WHERE conversation_id = ?", id);
  }
}
