import type { ConversationId } from "../../protocol/ids.ts";
import type { StoredGrant } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { worded } from "../../protocol/phrases/say.ts";
import { Queries, RowCache } from "./database.ts";
import { packPhrases, unpackPhrases } from "./phrases.ts";

/** Whom a grant is for: one conversation, or every conversation in one folder. */
export type Holder = { conversationId: ConversationId } | { folder: string };

const SELECT = `SELECT id, conversation_id AS conversationId, folder, key, scope AS allows, phrases, created_at AS createdAt,
  (SELECT name FROM conversations WHERE id = conversation_id) AS conversationName FROM grants`;

/** What people have allowed for good. It is no part of a conversation's history, so no rewind or fork touches it. */
export class GrantRows extends Queries {
  readonly #keys = new RowCache<string, ReadonlySet<string>>(this.database);

  /** Oldest first. */
  list(): StoredGrant[] {
    return this.database.all<StoredGrant>(`${SELECT} ORDER BY id`).map(unpackPhrases);
  }

  /** The keys in force in a folder, and for a conversation there. The set stays the same object until it may have changed. */
  keys(id: ConversationId | null, folder: string): ReadonlySet<string> {
    const sql = "SELECT key FROM grants WHERE conversation_id = ? OR folder = ? ORDER BY id";
    const read = (): Set<string> => new Set(this.database.all<{ key: string }>(sql, id, folder).map(({ key }) => key));
    return this.#keys.get(`${id} ${folder}`, read) ?? read();
  }

  /** One that is there already stays as it is. */
  add(holder: Holder, key: string, scope: Text): StoredGrant {
    const [id, folder] = "folder" in holder ? [null, holder.folder] : [holder.conversationId, null];
    const row = worded({ allows: scope });
    const sql =
      "INSERT OR IGNORE INTO grants (conversation_id, folder, key, scope, phrases, created_at) VALUES (?, ?, ?, ?, ?, ?)";
    return this.database.transaction(() => {
      this.database.run(sql, id, folder, key, row.allows, packPhrases(row), Date.now());
      this.#keys.clear();
      const stored = `${SELECT} WHERE (conversation_id = ? OR folder = ?) AND key = ?`;
      return unpackPhrases(this.database.get(stored, id, folder, key) as StoredGrant);
    });
  }

  change(id: number, key: string, scope: Text): void {
    const row = worded({ allows: scope });
    const sql = "UPDATE OR REPLACE grants SET key = ?, scope = ?, phrases = ? WHERE id = ?";
    this.database.run(sql, key, row.allows, packPhrases(row), id);
    this.#keys.clear();
  }

  deleteAll(): void {
    this.database.run("DELETE FROM grants");
    this.#keys.clear();
  }

  /** Says whether there was one. */
  delete(id: number): boolean {
    const deleted = this.database.all("DELETE FROM grants WHERE id = ? RETURNING id", id);
    this.#keys.clear();
    return deleted.length > 0;
  }
}
