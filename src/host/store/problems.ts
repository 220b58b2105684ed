import type { InboxItem } from "../../protocol/inbox.ts";
import { Queries } from "./database.ts";

/** What has gone wrong outside any conversation, as with a schedule or a channel. Each subject has one at most. */
export class ProblemRows extends Queries {
  /** Hears of each change once it is committed. */
  onChange: () => void = () => {};

  list(): InboxItem[] {
    const sql = `SELECT id, 'problem' AS kind, NULL AS conversationId, name, summary, at,
      iif(subject LIKE 'channel%', 'channels', 'schedules') AS concerns FROM problems`;
    return this.database.all(sql);
  }

  set(subject: string, name: string, summary: string): void {
    this.#change(
      "REPLACE INTO problems VALUES (?, ?, ?, ?, ?)",
      subject,
      crypto.randomUUID(),
      name,
      summary,
      Date.now(),
    );
  }

  /** By its id or its subject. */
  remove(key: string): void {
    if (!this.database.get("SELECT 1 FROM problems WHERE ? IN (id, subject)", key)) return;
    this.#change("DELETE FROM problems WHERE ? IN (id, subject)", key);
  }

  #change(sql: string, ...values: (string | number)[]): void {
    this.database.transaction(() => {
      this.database.run(sql, ...values);
      this.database.afterCommit(() => this.onChange());
    });
  }
}
