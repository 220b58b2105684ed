import type { Effect, EffectState, Evidence } from "../../protocol/effects.ts";
import type { Event, EventOf } from "../../protocol/events.ts";
import type { ConversationId, MessageId, OperationId } from "../../protocol/ids.ts";
import { Queries } from "./database.ts";

const COLUMNS = `operation_id AS operationId, conversation_id AS conversationId, run_id AS runId,
  tool_call_id AS toolCallId, tool, target, state, created_at AS createdAt, settled_at AS settledAt`;

export interface LedgerRow extends Effect {
  messageId: MessageId;
  index: number;
  evidence?: Evidence;
}

/** One row for each call that can change something. The table's unique key refuses to start a call twice. */
export class Ledger extends Queries {
  list({ conversationId, state }: { conversationId?: ConversationId; state?: EffectState } = {}): Effect[] {
    const ofConversation = conversationId ? "conversation_id = ?1" : "?1 IS NULL";
    const sql = `SELECT ${COLUMNS} FROM effects WHERE ${ofConversation} AND (?2 IS NULL OR state = ?2) ORDER BY rowid`;
    return this.database.all(sql, conversationId ?? null, state ?? null);
  }

  get(id: OperationId): LedgerRow | undefined {
    const sql = `SELECT ${COLUMNS}, message_id AS messageId, call_index AS "index", evidence FROM effects WHERE operation_id = ?`;
    const row = this.database.get<Omit<LedgerRow, "evidence"> & { evidence: string | null }>(sql, id);
    return row && { ...row, evidence: row.evidence ? JSON.parse(row.evidence) : undefined };
  }

  apply(event: Event): void {
    if (event.type === "call.started") {
      this.#insert(event, "");
    } else if (event.type === "call.settled") {
      this.#insert(
        event,
        "ON CONFLICT (operation_id) DO UPDATE SET state = excluded.state, settled_at = excluded.settled_at",
      );
    } else if (event.type === "effect.resolved") {
      this.database.run("UPDATE effects SET state = ? WHERE operation_id = ?", event.state, event.operationId);
    }
  }

  #insert(event: EventOf<"call.started" | "call.settled">, onConflict: string): void {
    const { operationId, conversationId, runId, messageId, index, toolCallId, tool, target, at } = event;
    if (!operationId || !runId) return;

    const started = event.type === "call.started";
    const evidence = started && event.evidence ? JSON.stringify(event.evidence) : null;
    this.database.run(
      `INSERT INTO effects (operation_id, conversation_id, run_id, message_id, call_index, tool_call_id, tool, target,
         state, evidence, created_at, settled_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ${onConflict}`,
      ...[operationId, conversationId, runId, messageId, index, toolCallId, tool, target ?? ""],
      ...[started ? "started" : event.state, evidence, at, started ? null : at],
    );
  }
}
