import type { Event, EventOf } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Job } from "../../protocol/jobs.ts";
import { Queries } from "./database.ts";

export type JobRow = Pick<EventOf<"job.started">, "conversationId" | "messageId" | "index" | "processId" | "job">;

const SELECT = `SELECT conversation_id AS conversationId, message_id AS messageId, call_index AS "index",
  process_id AS processId, data FROM jobs`;
/** The server asks for these two once a second, so each has an index. */
const RUNNING = "data ->> 'status' = 'running'";
const WAKES = "is_open AND data ->> 'wakes' AND data ->> 'status' != 'stopped'";
const ON_BRANCH = "(SELECT active FROM messages WHERE id = message_id)";
/** A job is open until the model knows of its end. */
const UNTOLD = "is_open AND data ->> 'status' != 'running'";

/** Background jobs, of every process. */
export class JobRows extends Queries {
  get(id: string): JobRow | undefined {
    return this.#select("id = ?", id)[0];
  }

  /** The oldest first. */
  latest(id: ConversationId, limit: number): Job[] {
    const rows = this.#select("conversation_id = ? ORDER BY rowid DESC LIMIT ?", id, limit);
    return rows.map(({ job }) => job).reverse();
  }

  running(): JobRow[] {
    return this.#select(RUNNING);
  }

  /** Those that have ended and would wake their conversation, unless a rewind or an edit has left their call behind. */
  waking(): JobRow[] {
    return this.#select(`${WAKES} AND NOT ${RUNNING} AND ${ON_BRANCH}`);
  }

  mayWake(): boolean {
    return this.#select(`${WAKES} AND ${ON_BRANCH} LIMIT 1`).length > 0;
  }

  /** Makes sure that no job wakes its conversation. Returns the conversations that one could have woken. */
  cancelWaking(): ConversationId[] {
    const conversationIds = this.#select(WAKES).map(({ conversationId }) => conversationId);
    this.database.run(`UPDATE jobs SET data = json_remove(data, '$.wakes') WHERE ${WAKES}`);
    return conversationIds;
  }

  /** Those that are to wake it, whether or not they have ended. */
  awaited(id: ConversationId): Job[] {
    return this.#select(`${WAKES} AND ${ON_BRANCH} AND conversation_id = ?`, id).map(({ job }) => job);
  }

  /** Those of whose end the model does not know. */
  untold(id: ConversationId): Job[] {
    return this.#select(`${UNTOLD} AND conversation_id = ?`, id).map(({ job }) => job);
  }

  ofConversation(id: ConversationId): JobRow[] {
    return this.#select("conversation_id = ? ORDER BY rowid", id);
  }

  noteTold(id: string): void {
    this.database.run(`UPDATE jobs SET is_open = 0 WHERE id = ? AND ${UNTOLD}`, id);
  }

  apply(event: Event): void {
    if (event.type === "job.ended") {
      this.database.run("UPDATE jobs SET data = ? WHERE id = ?", JSON.stringify(event.job), event.job.id);
    } else if (event.type === "job.started") {
      const { job, conversationId, messageId, index, processId } = event;
      const sql = `INSERT OR REPLACE INTO jobs (id, conversation_id, message_id, call_index, process_id, data)
        VALUES (?, ?, ?, ?, ?, ?)`;
      this.database.run(sql, job.id, conversationId, messageId, index, processId, JSON.stringify(job));
    }
  }

  #select(clause: string, ...values: (string | number)[]): JobRow[] {
    const rows = this.database.all<Omit<JobRow, "job"> & { data: string }>(`${SELECT} WHERE ${clause}`, ...values);
    return rows.map(({ data, ...row }) => ({ ...row, job: JSON.parse(data) }));
  }
}
