import type { Run } from "../../protocol/conversations.ts";
import type { Effect, EffectState, Evidence } from "../../protocol/effects.ts";
import type { Event } from "../../protocol/events.ts";
import type { ConversationId, MessageId, OperationId, RunId } from "../../protocol/ids.ts";
import type { Approval } from "../../protocol/permission.ts";
import { reduceRun, startRun } from "../../protocol/reducer/conversation.ts";
import type { Attempt, LaterCosts, Purpose, Spent, Tokens, UsageRow } from "../../protocol/usage.ts";
import { Queries, RowCache } from "./database.ts";

const INSERT_RUN = "INSERT INTO runs (id, conversation_id, seq, turn, asked_in, data) VALUES (?, ?, ?, ?, ?, ?)";
const ON_BRANCH = "(SELECT active FROM messages WHERE messages.id = asked_in)";

/** Of the conversation ?1 or of one of its subagents. */
const OF_TEAM = `conversation_id IN (SELECT ?1 UNION ALL
  SELECT value FROM conversations, json_each(state, '$.subagents') WHERE conversations.id = ?1)`;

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
    else this.database.run(INSERT_RUN, id, conversationId, seq, turn, askedIn, data);
    this.#cache.set(id, run);
  }

  #select(clause: string, ...values: (string | number)[]): Run[] {
    const rows = this.database.all<{ data: string }>(`SELECT data FROM runs ${clause}`, ...values);
    return rows.map(({ data }) => JSON.parse(data));
  }
}

/** The approvals that wait. Taking a row out is what makes an answer the only one. */
export class ApprovalRows extends Queries {
  /** With those of its subagents. */
  waiting(id: ConversationId): Approval[] {
    const sql = `SELECT data FROM approvals WHERE ${OF_TEAM} ORDER BY rowid`;
    return this.database.all<{ data: string }>(sql, id).map(({ data }) => JSON.parse(data));
  }

  askerOf(id: string): ConversationId | undefined {
    return this.database.get<{ id: ConversationId }>("SELECT conversation_id AS id FROM approvals WHERE id = ?", id)
      ?.id;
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

const EFFECT_COLUMNS = `operation_id AS operationId, conversation_id AS conversationId, run_id AS runId,
  tool_call_id AS toolCallId, tool, target, state, created_at AS createdAt, settled_at AS settledAt`;
const SETTLE = "ON CONFLICT (operation_id) DO UPDATE SET state = excluded.state, settled_at = excluded.settled_at";

export interface LedgerRow extends Effect {
  messageId: MessageId;
  index: number;
  evidence?: Evidence;
}

/** One row for each call that can change something. The table's unique key refuses to start a call twice. */
export class Ledger extends Queries {
  /** A conversation's are listed with those of its subagents. */
  list({ conversationId, state }: { conversationId?: ConversationId; state?: EffectState } = {}): Effect[] {
    const ofConversation = conversationId ? OF_TEAM : "?1 IS NULL";
    const sql = `SELECT ${EFFECT_COLUMNS} FROM effects WHERE ${ofConversation} AND (?2 IS NULL OR state = ?2) ORDER BY rowid`;
    return this.database.all(sql, conversationId ?? null, state ?? null);
  }

  /** Whether the first that the conversation's file tools did to this file was to make it. */
  hasCreated(id: ConversationId, path: string): boolean {
    const sql = `SELECT evidence ->> 'before' AS before FROM effects
      WHERE conversation_id = ? AND state = 'completed' AND evidence ->> 'path' = ? ORDER BY rowid LIMIT 1`;
    return this.database.get<{ before: string | null }>(sql, id, path)?.before === null;
  }

  get(id: OperationId): LedgerRow | undefined {
    const sql = `SELECT ${EFFECT_COLUMNS}, message_id AS messageId, call_index AS "index", evidence FROM effects WHERE operation_id = ?`;
    const row = this.database.get<Omit<LedgerRow, "evidence"> & { evidence: string | null }>(sql, id);
    return row && { ...row, evidence: row.evidence ? JSON.parse(row.evidence) : undefined };
  }

  apply(event: Event): void {
    if (event.type === "effect.resolved") {
      this.database.run("UPDATE effects SET state = ? WHERE operation_id = ?", event.state, event.operationId);
    }
    if (event.type !== "call.started" && event.type !== "call.settled") return;

    const { operationId, conversationId, runId, messageId, index, toolCallId, tool, target, at } = event;
    if (!operationId || !runId) return;

    const started = event.type === "call.started";
    const evidence = started && event.evidence ? JSON.stringify(event.evidence) : null;
    this.database.run(
      `INSERT INTO effects (operation_id, conversation_id, run_id, message_id, call_index, tool_call_id, tool, target,
         state, evidence, created_at, settled_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ${started ? "" : SETTLE}`,
      ...[operationId, conversationId, runId, messageId, index, toolCallId, tool, target ?? ""],
      ...[started ? "started" : event.state, evidence, at, started ? null : at],
    );
  }
}

const TOKENS = "input + output + cache_read + cache_write";
const UNPRICED = `cost IS NULL AND ${TOKENS} > 0`;

interface UnpricedRequest extends Tokens {
  seq: number;
  conversationId: ConversationId;
  runId: RunId | null;
}

interface MadeRequest {
  seq: number;
  at: number;
  conversationId: string;
  runId?: RunId;
  purpose: Purpose;
  attempt: Attempt;
}

/** YYYY-MM-DD, in this machine's time zone. */
export function dayOf(at: number): string {
  return new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** One row for each request to a provider, for sums across conversations. */
export class RequestRows extends Queries {
  spentOn(day: string): Spent {
    const sql = `SELECT total(cost) AS dollars, total(${TOKENS}) AS tokens FROM requests WHERE day = ?`;
    return this.database.get<Spent>(sql, day) as Spent;
  }

  hasAnswered(route: string): boolean {
    const sql = "SELECT 1 FROM requests WHERE route = ? AND outcome = 'ok' ORDER BY seq DESC LIMIT 1";
    return this.database.get(sql, route) !== undefined;
  }

  since(day: string): UsageRow[] {
    return this.database.all(
      `SELECT day, route, model, purpose, cause, count(*) AS requests, sum(input) AS input, sum(output) AS output,
         sum(cache_read) AS cacheRead, sum(cache_write) AS cacheWrite, total(cost) AS cost,
         sum(${UNPRICED}) AS unpriced, sum(estimated) AS estimated,
         total(waited_ms) AS waitedMs, total(duration_ms) AS durationMs
       FROM requests WHERE day >= ? GROUP BY day, route, model, purpose, cause`,
      day,
    );
  }

  unpricedModels(): { route: string; model: string }[] {
    return this.database.all(`SELECT DISTINCT route, model FROM requests WHERE ${UNPRICED}`);
  }

  unpriced(route: string, model: string): UnpricedRequest[] {
    const sql = `SELECT seq, conversation_id AS conversationId, run_id AS runId, input, output, cache_read AS cacheRead,
      cache_write AS cacheWrite FROM requests WHERE route = ? AND model = ? AND ${UNPRICED}`;
    return this.database.all(sql, route, model);
  }

  setCosts(costs: LaterCosts): void {
    for (const { seq, cost } of costs) this.database.run("UPDATE requests SET cost = ? WHERE seq = ?", cost, seq);
  }

  apply(event: Event, isOfSubagent: boolean): void {
    if (event.type === "usage.priced") this.setCosts(event.costs);
    if (event.type === "llm/request") this.#add(isOfSubagent ? { ...event, purpose: "subagent" } : event);
  }

  /** A test has no conversation and no event, so its number lies below those of all events. */
  addTest(attempt: Attempt): void {
    this.database.transaction(() => {
      const lowest = this.database.get<{ seq: number | null }>("SELECT min(seq) AS seq FROM requests")?.seq ?? 0;
      this.#add({ seq: Math.min(lowest, 0) - 1, at: Date.now(), conversationId: "", purpose: "test", attempt });
    });
  }

  #add({ seq, at, conversationId, runId, purpose, attempt }: MadeRequest): void {
    const { route, model, account, cause, outcome, input, output, cacheRead, cacheWrite, cost } = attempt;
    this.database.run(
      "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[seq, at, dayOf(at), conversationId, runId ?? null, route, model, account ?? null, purpose, cause, outcome],
      ...[input, output, cacheRead, cacheWrite, cost, Number(attempt.estimated), attempt.waitedMs, attempt.durationMs],
    );
  }
}
