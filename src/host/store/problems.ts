import type { InboxItem } from "../../protocol/inbox.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { worded } from "../../protocol/phrases/say.ts";
import { Queries } from "./database.ts";
import { packPhrases, unpackPhrases } from "./phrases.ts";

/** What has gone wrong outside any conversation, as with a schedule or a channel. Each subject has one at most. */
export class ProblemRows extends Queries {
  /** Hears of each change once it is committed. */
  onChange: () => void = () => {};

  list(): InboxItem[] {
    const sql = `SELECT id, 'problem' AS kind, NULL AS conversationId, name, summary, phrases, at,
      iif(subject LIKE 'channel%', 'channels', 'schedules') AS concerns FROM problems`;
    return this.database.all<InboxItem>(sql).map(unpackPhrases);
  }

  set(subject: string, name: Text, summary: Text): void {
    const row = worded({ name, summary });
    const values = [subject, crypto.randomUUID(), row.name, row.summary, packPhrases(row), Date.now()];
    this.#change("REPLACE INTO problems VALUES (?, ?, ?, ?, ?, ?)", ...values);
  }

  /** By its id or its subject. */
  remove(key: string): void {
    if (!this.database.get("SELECT 1 FROM problems WHERE ? IN (id, subject)", key)) return;
    this.#change("DELETE FROM problems WHERE ? IN (id, subject)", key);
  }

  #change(sql: string, ...values: (string | number | null)[]): void {
    this.database.transaction(() => {
      this.database.run(sql, ...values);
      this.database.afterCommit(() => this.onChange());
    });
  }
}
