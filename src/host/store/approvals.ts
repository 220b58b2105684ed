import type { Event } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Approval } from "../../protocol/permission.ts";
import type { Database } from "./database.ts";

/** The approvals that wait, so that they survive a reload. Holding a row here gives nobody the power to answer. */
export class ApprovalRows {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  waiting(id: ConversationId): Approval[] {
    const sql = "SELECT data FROM approvals WHERE conversation_id = ? ORDER BY rowid";
    return this.#database.all<{ data: string }>(sql, id).map(({ data }) => JSON.parse(data));
  }

  apply(event: Event): void {
    if (event.type === "approval.requested") {
      const sql = "INSERT INTO approvals (id, conversation_id, data) VALUES (?, ?, ?)";
      this.#database.run(sql, event.approval.id, event.conversationId, JSON.stringify(event.approval));
    } else if (event.type === "approval.ended") {
      this.#database.run("DELETE FROM approvals WHERE id = ?", event.approvalId);
    }
  }
}
