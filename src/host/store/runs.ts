import type { Run } from "../../protocol/conversations.ts";
import type { Event } from "../../protocol/events.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import type { Approval } from "../../protocol/permission.ts";
import { reduceRun, startRun } from "../../protocol/reducer/conversation.ts";
import { Queries, RowCache } from "./database.ts";

const INSERT = "INSERT INTO runs (id, conversation_id, seq, turn, asked_in, data) VALUES (?, ?, ?, ?, ?, ?)";
const ON_BRANCH = "(SELECT active FROM messages WHERE messages.id = asked_in)";

export class RunRows extends Queries {
  readonly #cache = new RowCache<RunId, Run>(this.database);

  get(id: RunId): Run | undefined {
    return this.#cache.get(id, () => this.#select("WHERE id = ?", id)[0]);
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

  apply(event: Event): void {
    // The rows went with their conversation's.
    if (event.type === "conversation.deleted") this.#cache.clear();

    const before = event.type === "run.started" ? undefined : event.runId && this.get(event.runId);
    const run = event.type === "run.started" ? startRun(event) : before && reduceRun(before, event);
    if (!run || run === before) return;

    const { id, conversationId, seq, turn, askedIn } = run;
    const data = JSON.stringify(run);
    if (before) this.database.run("UPDATE runs SET data = ? WHERE id = ?", data, id);
    else this.database.run(INSERT, id, conversationId, seq, turn, askedIn, data);
    this.#cache.set(id, run);
  }

  #select(clause: string, ...values: (string | number)[]): Run[] {
    const rows = this.database.all<{ data: string }>(`SELECT data FROM runs ${clause}`, ...values);
    return rows.map(({ data }) => JSON.parse(data));
  }
}

/** The approvals that wait, so that they survive a reload. Holding a row here gives nobody the power to answer. */
export class ApprovalRows extends Queries {
  waiting(id: ConversationId): Approval[] {
    const sql = "SELECT data FROM approvals WHERE conversation_id = ? ORDER BY rowid";
    return this.database.all<{ data: string }>(sql, id).map(({ data }) => JSON.parse(data));
  }

  apply(event: Event): void {
    if (event.type === "approval.requested") {
      const sql = "INSERT INTO approvals (id, conversation_id, data) VALUES (?, ?, ?)";
      this.database.run(sql, event.approval.id, event.conversationId, JSON.stringify(event.approval));
    } else if (event.type === "approval.ended") {
      this.database.run("DELETE FROM approvals WHERE id = ?", event.approvalId);
    }
  }
}
