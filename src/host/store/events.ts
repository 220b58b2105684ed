import type { Run } from "../../protocol/conversations.ts";
import type { Event, EventOf } from "../../protocol/events.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { Queries } from "./database.ts";

type Row = Pick<Event, "seq" | "at" | "type" | "conversationId"> & { data: string };

const SELECT = "SELECT seq, at, type, conversation_id AS conversationId, data FROM events";

export class EventRows extends Queries {
  insert({ at, type, conversationId, ...rest }: Omit<Event, "seq">): Event {
    const data = JSON.stringify(rest);
    const sql = "INSERT INTO events (at, type, conversation_id, data) VALUES (?, ?, ?, ?)";
    const seq = this.database.run(sql, at, type, conversationId, data);
    return { seq, at, type, conversationId, ...rest } as Event;
  }

  lastSeq(): number {
    return this.database.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM events")?.seq ?? 0;
  }

  after(id: ConversationId, seq: number, limit: number): Event[] {
    return this.where("conversation_id = ? AND seq > ? ORDER BY seq LIMIT ?", id, seq, limit);
  }

  ofTypes<Type extends Event["type"]>(id: ConversationId, types: Type[], afterSeq = 0): EventOf<Type>[] {
    const clause = "conversation_id = ? AND seq > ? AND type IN (SELECT value FROM json_each(?)) ORDER BY seq";
    return this.where(clause, id, afterSeq, JSON.stringify(types)) as EventOf<Type>[];
  }

  last<Type extends Event["type"]>(id: ConversationId, type: Type): EventOf<Type> | undefined {
    return this.where("conversation_id = ? AND type = ? ORDER BY seq DESC LIMIT 1", id, type)[0] as EventOf<Type>;
  }

  /** Without its streamed text, and what its subagents did. */
  ofRun({ id, conversationId, seq }: Run): Event[] {
    const nextRun = "SELECT coalesce(min(seq), ?4) FROM runs WHERE conversation_id = ?1 AND seq > ?2";
    const clause = `conversation_id = ?1 AND seq >= ?2 AND seq < (${nextRun})
      AND type != 'message.delta' AND data ->> 'runId' = ?3 AND data -> 'subagent' IS NULL ORDER BY seq`;
    return this.where(clause, conversationId, seq, id, Number.MAX_SAFE_INTEGER);
  }

  ofMessage({ conversationId, id }: Pick<Message, "conversationId" | "id">, afterSeq: number): Event[] {
    const clause = "conversation_id = ? AND seq > ? AND data ->> 'messageId' = ? ORDER BY seq";
    return this.where(clause, conversationId, afterSeq, id);
  }

  where(clause: string, ...values: (string | number)[]): Event[] {
    const rows = this.database.all<Row>(`${SELECT} WHERE ${clause}`, ...values);
    return rows.map(({ data, ...columns }) => ({ ...columns, ...JSON.parse(data) }));
  }

  deleteBefore(id: ConversationId, seq: number): void {
    this.database.run("DELETE FROM events WHERE conversation_id = ? AND seq < ?", id, seq);
  }
}
