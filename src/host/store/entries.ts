import type { Entry } from "../../protocol/entries.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import { isNestedTooDeeply, MAX_ENTRY_NESTING } from "../../protocol/nesting.ts";
import { say } from "../../protocol/phrases/say.ts";
import { Queries } from "./database.ts";

export interface StoredEntry {
  entry: Entry;
  messageId: MessageId | null;
}

type Row = { data: string; messageId: MessageId | null };

/** The built-in agent's history: a tree of Pi's session entries, and the leaf that the next one will follow. */
export class EntryRows extends Queries {
  /** Every entry in the order of storing, as JSON text. */
  all(id: ConversationId): string[] {
    const sql = "SELECT data FROM agent_entries WHERE conversation_id = ? ORDER BY seq";
    return this.database.all<{ data: string }>(sql, id).map(({ data }) => data);
  }

  get(id: ConversationId, entryId: string): StoredEntry | undefined {
    return this.#select("WHERE conversation_id = ? AND id = ?", id, entryId);
  }

  /** The current branch, the newest entry first. */
  upFromLeaf(id: ConversationId): Generator<StoredEntry> {
    return this.upFrom(id, this.leaf(id));
  }

  *upFrom(id: ConversationId, entryId: string | null): Generator<StoredEntry> {
    for (let at = this.get(id, entryId ?? ""); at; at = this.get(id, at.entry.parentId ?? "")) yield at;
  }

  ofMessage(messageId: MessageId): StoredEntry | undefined {
    return this.#select("WHERE message_id = ?", messageId);
  }

  append(id: ConversationId, entry: Entry, messageId?: MessageId): void {
    if (isNestedTooDeeply(entry, MAX_ENTRY_NESTING)) {
      const message = say("system.entryTooDeep", { limit: MAX_ENTRY_NESTING });
      throw new BelayError({ layer: "agent", code: "TOO_LARGE", message });
    }

    const sql = "INSERT INTO agent_entries (conversation_id, id, message_id, data) VALUES (?, ?, ?, ?)";
    this.database.run(sql, id, entry.id, messageId ?? null, JSON.stringify(entry));
  }

  leaf(id: ConversationId): string | null {
    const sql = "SELECT entry_id AS entryId FROM agent_leaves WHERE conversation_id = ?";
    return this.database.get<{ entryId: string | null }>(sql, id)?.entryId ?? null;
  }

  setLeaf(id: ConversationId, entryId: string | null): void {
    this.database.run("INSERT INTO agent_leaves VALUES (?1, ?2) ON CONFLICT DO UPDATE SET entry_id = ?2", id, entryId);
  }

  #select(clause: string, ...values: string[]): StoredEntry | undefined {
    const row = this.database.get<Row>(`SELECT data, message_id AS messageId FROM agent_entries ${clause}`, ...values);
    return row && { entry: JSON.parse(row.data), messageId: row.messageId };
  }
}
