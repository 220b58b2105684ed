import type { Run } from "../../protocol/conversations.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import type { Database } from "./database.ts";

export class RunRows {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  get(id: RunId): Run | undefined {
    return this.#select("WHERE id = ?", id)[0];
  }

  last(id: ConversationId): Run | undefined {
    return this.#select("WHERE conversation_id = ? ORDER BY seq DESC LIMIT 1", id)[0];
  }

  /** The run that was going at `fromSeq`, and those that started after it and before `beforeSeq`. */
  spanning(id: ConversationId, fromSeq: number, beforeSeq: number): Run[] {
    const first = "SELECT coalesce(max(seq), 0) FROM runs WHERE conversation_id = ?1 AND seq <= ?2";
    return this.#select(
      `WHERE conversation_id = ?1 AND seq >= (${first}) AND seq < ?3 ORDER BY seq`,
      id,
      fromSeq,
      beforeSeq,
    );
  }

  insert(run: Run, seq: number): void {
    const sql = "INSERT INTO runs (id, conversation_id, seq, data) VALUES (?, ?, ?, ?)";
    this.#database.run(sql, run.id, run.conversationId, seq, JSON.stringify(run));
  }

  update(run: Run): void {
    this.#database.run("UPDATE runs SET data = ? WHERE id = ?", JSON.stringify(run), run.id);
  }

  #select(clause: string, ...values: (string | number)[]): Run[] {
    const rows = this.#database.all<{ data: string }>(`SELECT data FROM runs ${clause}`, ...values);
    return rows.map(({ data }) => JSON.parse(data));
  }
}
