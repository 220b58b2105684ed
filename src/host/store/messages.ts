import type { Event } from "../../protocol/events.ts";
import type { ConversationId, MessageId, RunId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { reduceMessage } from "../../protocol/reducer/message.ts";
import { Queries } from "./database.ts";
import { EventRows } from "./events.ts";

/** As JSON. */
export const LARGE_CONTENT_CHARS = 32_000;

type Row = Omit<Message, "active" | "content"> & { active: number; content: string };

const SELECT = `SELECT id, conversation_id AS conversationId, msg_id AS msgId, created_at AS createdAt, seq,
  parent_id AS parentId, active, position, status, run_id AS runId, route, model, type, content FROM messages`;

/**
 * Writing a message's row again for each of its events would cost the square of its size. So the row of an unfinished
 * message stops changing once it is large, until the message ends. Meanwhile it is made from its events.
 */
export class MessageRows extends Queries {
  readonly #events: EventRows = new EventRows(this.database);
  /** The large ones as they were last committed, so that neither a rollback nor another process can make it wrong. */
  readonly #large = new Map<MessageId, { message: Message; throughSeq: number }>();

  get(id: MessageId): Message | undefined {
    return this.#select("WHERE id = ?", id)[0];
  }

  withSeqs(seqs: number[]): Message[] {
    return this.#select("WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC", JSON.stringify(seqs));
  }

  /** From the first message down to `lastId`, on whichever branch that is. */
  pathTo(lastId: MessageId | null): Message[] {
    const path = `WITH RECURSIVE path (id) AS (
      SELECT ? UNION ALL SELECT parent_id FROM messages JOIN path USING (id) WHERE parent_id IS NOT NULL
    ) SELECT id FROM path`;
    return lastId ? this.#select(`WHERE id IN (${path}) ORDER BY seq`, lastId) : [];
  }

  lastOfRun(id: ConversationId, runId: RunId): Message | undefined {
    return this.#select("WHERE conversation_id = ? AND run_id = ? ORDER BY seq DESC LIMIT 1", id, runId)[0];
  }

  lastReply(id: ConversationId, runId: RunId): Message | undefined {
    const clause = "WHERE conversation_id = ? AND run_id = ? AND type = 'text' AND position = 'left'";
    return this.#select(`${clause} ORDER BY seq DESC LIMIT 1`, id, runId)[0];
  }

  /** The last `limit` messages of the current branch that come before `beforeSeq`, oldest first. */
  page(id: ConversationId, beforeSeq: number, limit: number): Message[] {
    const clause = "WHERE conversation_id = ? AND active AND seq < ? ORDER BY seq DESC LIMIT ?";
    return this.#select(clause, id, beforeSeq, limit).reverse();
  }

  /** Replies that are still streaming, and tool groups with a call that has not ended. */
  unfinished(id: ConversationId): Message[] {
    return this.#select("WHERE conversation_id = ? AND status = 'work' ORDER BY seq", id);
  }

  /** Those of a conversation's last run that have ended, and are neither in the search index nor waiting for it. */
  unindexed(id: ConversationId): Message[] {
    const clause = `WHERE conversation_id = ?1 AND status != 'work'
      AND seq > (SELECT max(seq) FROM runs WHERE conversation_id = ?1)
      AND NOT EXISTS (SELECT 1 FROM search_long WHERE rowid = messages.seq)
      AND NOT EXISTS (SELECT 1 FROM long_texts WHERE long_texts.seq = messages.seq)`;
    return this.#select(clause, id);
  }

  /** Of every branch. */
  toolGroups(id: ConversationId, afterSeq = 0): Message[] {
    return this.#select("WHERE conversation_id = ? AND seq > ? AND type = 'tool_group' ORDER BY seq", id, afterSeq);
  }

  /** Makes the path from the first message to `lastId` the current branch. */
  activate(id: ConversationId, lastId: MessageId | null): void {
    this.database.run(
      `WITH RECURSIVE branch (id) AS (
         SELECT ?2 WHERE ?2 IS NOT NULL
         UNION ALL SELECT parent_id FROM messages JOIN branch USING (id) WHERE parent_id IS NOT NULL
       )
       UPDATE messages SET active = NOT active WHERE conversation_id = ?1 AND active != (id IN branch)`,
      ...[id, lastId],
    );
  }

  /** The messages that share their parent with another. */
  atJunctions(id: ConversationId): Message[] {
    const shared = `SELECT parent_id AS shared FROM messages WHERE conversation_id = ?1 GROUP BY parent_id
      HAVING count(*) > 1`;
    const clause = `JOIN (${shared}) ON parent_id IS shared WHERE conversation_id = ?1 ORDER BY seq`;
    return this.#select(clause, id);
  }

  newestUnder({ conversationId, id }: Message): Message | undefined {
    const below = `WITH RECURSIVE below (found) AS (
      SELECT ?2 UNION ALL SELECT id FROM below JOIN messages ON conversation_id = ?1 AND parent_id = found
    ) SELECT found FROM below`;
    return this.#select(`WHERE id IN (${below}) ORDER BY seq DESC LIMIT 1`, conversationId, id)[0];
  }

  fromPerson(id: ConversationId, msgId: string): Message | undefined {
    return this.#select("WHERE conversation_id = ? AND position = 'right' AND msg_id = ?", id, msgId)[0];
  }

  /** Whether a message of any branch has the file attached. */
  attaches(id: ConversationId, path: string): boolean {
    const sql = `SELECT 1 FROM messages, json_each(content, '$.attachedFiles') AS file
      WHERE conversation_id = ? AND position = 'right' AND file.value = ? LIMIT 1`;
    return this.database.get(sql, id, path) !== undefined;
  }

  lastFromPerson(id: ConversationId): Message | undefined {
    return this.#select("WHERE conversation_id = ? AND active AND position = 'right' ORDER BY seq DESC LIMIT 1", id)[0];
  }

  insert(message: Message): void {
    const { id, conversationId, msgId, createdAt, seq, parentId, position, status, runId, route, model, type } =
      message;
    this.database.run(
      `INSERT INTO messages (id, conversation_id, msg_id, created_at, seq, parent_id, active, position, status, run_id,
         route, model, type, content) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ...[id, conversationId, msgId, createdAt, seq, parentId, Number(message.active), position, status, runId],
      ...[route, model, type, JSON.stringify(message.content)],
    );
  }

  /** The event is in the log already. Returns its message as it now stands, if there is one. */
  apply(event: Extract<Event, { messageId: MessageId }>): Message | undefined {
    const { messageId: id, seq } = event;
    const known = this.#large.get(id);
    const row = known ? undefined : this.database.get<Row>(`${SELECT} WHERE id = ?`, id);
    const isLarge = !row || isLagging(row);
    let message = known && this.#bringForward(known.message, known.throughSeq);
    if (row) message = isLarge ? this.#fromRow(row) : reduceMessage(parse(row), event);
    if (!message) return undefined;

    if (isLarge && message.status === "work") {
      this.database.afterCommit(() => this.#large.set(id, { message, throughSeq: seq }));
      return message;
    }

    if (isLarge) this.database.afterCommit(() => this.#large.delete(id));
    const sql = "UPDATE messages SET status = ?, content = ? WHERE id = ?";
    this.database.run(sql, message.status, JSON.stringify(message.content), id);
    return message;
  }

  #select(clause: string, ...values: (string | number)[]): Message[] {
    return this.database.all<Row>(`${SELECT} ${clause}`, ...values).map((row) => this.#fromRow(row));
  }

  #fromRow(row: Row): Message {
    const stored = parse(row);
    if (!isLagging(row)) return stored;

    const { message = stored, throughSeq = row.seq - 1 } = this.#large.get(row.id) ?? {};
    return { ...this.#bringForward(message, throughSeq), active: stored.active };
  }

  #bringForward(message: Message, afterSeq: number): Message {
    return this.#events.ofMessage(message, afterSeq).reduce(applyToLarge, message);
  }
}

function isLagging({ status, content }: Row): boolean {
  return status === "work" && content.length > LARGE_CONTENT_CHARS;
}

function parse(row: Row): Message {
  return { ...row, active: row.active === 1, content: JSON.parse(row.content) } as Message;
}

function applyToLarge(message: Message, event: Event): Message {
  if (event.type === "message.added") return { ...message, status: event.status, ...event.body };
  return reduceMessage(message, event);
}
