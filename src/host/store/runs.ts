import type { Run } from "../../protocol/conversations.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import type { Database } from "./database.ts";

const ON_BRANCH = "(SELECT active FROM messages WHERE messages.id = asked_in)";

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

  /** On every branch, in order. */
  ofConversation(id: ConversationId): Run[] {
    return this.#select("WHERE conversation_id = ? ORDER BY seq", id);
  }

  /** Of all conversations: those whose id begins so, the latest first. */
  startingWith(start: string, limit: number): Run[] {
    return this.#select("WHERE id >= ?1 AND id < ?1 || '~' ORDER BY seq DESC LIMIT ?2", start, limit);
  }

  /** On the current branch: the run that was going at `fromSeq`, and those that started after it and before `beforeSeq`. */
  spanning(id: ConversationId, fromSeq: number, beforeSeq: number): Run[] {
    const first = "SELECT coalesce(max(seq), 0) FROM runs WHERE conversation_id = ?1 AND seq <= ?2";
    const clause = `WHERE conversation_id = ?1 AND seq >= (${first}) AND seq < ?3 AND ${ON_BRANCH} ORDER BY seq`;
    return this.#select(clause, id, fromSeq, beforeSeq);
  }

  /** On the current branch, in order. */
  ofTurn(id: ConversationId, turn: number): Run[] {
    return this.#select(`WHERE conversation_id = ? AND turn = ? AND ${ON_BRANCH} ORDER BY seq`, id, turn);
  }

  insert(run: Run): void {
    const sql = "INSERT INTO runs (id, conversation_id, seq, turn, asked_in, data) VALUES (?, ?, ?, ?, ?, ?)";
    this.#database.run(sql, run.id, run.conversationId, run.seq, run.turn, run.askedIn, JSON.stringify(run));
  }

  update(run: Run): void {
    this.#database.run("UPDATE runs SET data = ? WHERE id = ?", JSON.stringify(run), run.id);
  }

  #select(clause: string, ...values: (string | number)[]): Run[] {
    const rows = this.#database.all<{ data: string }>(`SELECT data FROM runs ${clause}`, ...values);
    return rows.map(({ data }) => JSON.parse(data));
  }
}
