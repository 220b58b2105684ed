import type { ConversationId } from "../../protocol/ids.ts";
import type { Database } from "./database.ts";

/** Which process works in which conversation. Whether that process still lives is for its lock file to say. */
export class OwnerRows {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  get(id: ConversationId): string | undefined {
    const sql = "SELECT process_id AS processId FROM owners WHERE conversation_id = ?";
    return this.#database.get<{ processId: string }>(sql, id)?.processId;
  }

  all(): { conversationId: ConversationId; processId: string }[] {
    return this.#database.all("SELECT conversation_id AS conversationId, process_id AS processId FROM owners");
  }

  set(id: ConversationId, processId: string): void {
    this.#database.run("INSERT OR REPLACE INTO owners VALUES (?, ?)", id, processId);
  }

  delete(id: ConversationId): void {
    this.#database.run("DELETE FROM owners WHERE conversation_id = ?", id);
  }
}
