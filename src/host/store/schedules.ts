import type { Text } from "../../protocol/phrases/fill.ts";
import { worded } from "../../protocol/phrases/say.ts";
import type { Firing, Schedule } from "../../protocol/schedules.ts";
import { Queries } from "./database.ts";
import { packPhrases, unpackPhrases } from "./phrases.ts";

const SELECT = "SELECT id, data, paused, next_at AS nextAt, failures AS failuresInRow FROM schedules";
const OPEN = "state IN ('waiting', 'running')";

/** A signature with no date is good for ever, so the key of such a delivery is never forgotten. */
export const UNDATED = "body ";

/** A firing is forgotten once it is both this old and this far back. */
const KEPT_MS = 30 * 86_400_000;
const KEPT_FIRINGS = 100;
const SHOWN_DATA_CHARS = 2000;

/** By path: each file's size and time of change. */
export type Stamps = Record<string, string>;

export class ScheduleRows extends Queries {
  exist(): boolean {
    return this.database.get("SELECT 1 FROM schedules LIMIT 1") !== undefined;
  }

  /** Whether one is yet to fire, or has fired and waits for its run. */
  mayFire(): boolean {
    const isLive = ({ paused, trigger, nextAt }: Schedule): boolean =>
      !paused && (nextAt !== null || trigger.kind === "watch" || trigger.kind === "webhook");
    return this.list().some(isLive) || this.database.get(`SELECT 1 FROM firings WHERE ${OPEN}`) !== undefined;
  }

  list(): Schedule[] {
    return this.#select("ORDER BY rowid");
  }

  get(id: string): Schedule | undefined {
    return this.#select("WHERE id = ?", id)[0];
  }

  due(now: number): Schedule[] {
    return this.#select("WHERE next_at <= ? ORDER BY next_at", now);
  }

  /** Those whose next time was worked out at a moment that has yet to come. */
  alignedAfter(now: number): Schedule[] {
    return this.#select("WHERE aligned_at > ?", now);
  }

  watching(): Schedule[] {
    return this.#select("WHERE seen IS NOT NULL AND NOT paused");
  }

  save({ id, paused, nextAt, failuresInRow, ...data }: Schedule, alignedAt?: number): void {
    const sql = `INSERT INTO schedules (id, data, paused, next_at, failures, aligned_at)
      VALUES (?1, ?2, ?3, ?4, ?5, coalesce(?6, 0))
      ON CONFLICT DO UPDATE SET data = ?2, paused = ?3, next_at = ?4, failures = ?5, aligned_at = coalesce(?6, aligned_at)`;
    this.database.run(sql, id, JSON.stringify(data), Number(paused), nextAt, failuresInRow, alignedAt ?? null);
  }

  remove(id: string): void {
    this.database.run("DELETE FROM schedules WHERE id = ?", id);
  }

  /** With what waited to run. Says whether there are any. */
  pauseAll(): boolean {
    this.database.run("UPDATE schedules SET paused = 1, next_at = NULL");
    this.database.run("UPDATE firings SET state = 'skipped', conversation_id = NULL WHERE state = 'waiting'");
    return this.exist();
  }

  secret(id: string): string | undefined {
    return (
      this.database.get<{ secret: string | null }>("SELECT secret FROM schedules WHERE id = ?", id)?.secret ?? undefined
    );
  }

  setSecret(id: string, secret: string | undefined): void {
    this.database.run("UPDATE schedules SET secret = ? WHERE id = ?", secret ?? null, id);
  }

  seen(id: string): Stamps | undefined {
    const seen = this.database.get<{ seen: string | null }>("SELECT seen FROM schedules WHERE id = ?", id)?.seen;
    return seen ? JSON.parse(seen) : undefined;
  }

  setSeen(id: string, stamps: Stamps | undefined): void {
    this.database.run("UPDATE schedules SET seen = ? WHERE id = ?", stamps ? JSON.stringify(stamps) : null, id);
  }

  #select(clause: string, ...values: (string | number)[]): Schedule[] {
    const rows = this.database.all<{ data: string; paused: number }>(`${SELECT} ${clause}`, ...values);
    return rows.map(({ data, paused, ...columns }) => ({ ...JSON.parse(data), ...columns, paused: paused === 1 }));
  }
}

export type StoredFiring = Firing & { scheduleId: string };

const FIRING = `id, cause, due_at AS dueAt, state, conversation_id AS conversationId, detail, phrases,
  substr(data, 1, ${SHOWN_DATA_CHARS}) AS data`;

/** The table's unique key is what keeps a due time, or a webhook's delivery, from firing twice. */
export class FiringRows extends Queries {
  has(scheduleId: string, key: string): boolean {
    return this.database.get("SELECT 1 FROM firings WHERE schedule_id = ? AND key = ?", scheduleId, key) !== undefined;
  }

  add(scheduleId: string, key: string, firing: Omit<Firing, "id" | "detail">): number {
    const { cause, dueAt, state, conversationId, data } = firing;
    const old = `schedule_id = ?1 AND due_at < ?2 AND NOT ${OPEN}
      AND id < (SELECT id FROM firings WHERE schedule_id = ?1 ORDER BY id DESC LIMIT 1 OFFSET ${KEPT_FIRINGS})`;
    for (const forget of [
      `DELETE FROM firings WHERE key NOT GLOB '${UNDATED}*'`,
      "UPDATE firings SET data = NULL, detail = NULL, phrases = NULL WHERE data IS NOT NULL",
    ]) {
      this.database.run(`${forget} AND ${old}`, scheduleId, dueAt - KEPT_MS);
    }

    const sql =
      "INSERT INTO firings (schedule_id, key, cause, due_at, state, conversation_id, data) VALUES (?, ?, ?, ?, ?, ?, ?)";
    return this.database.run(sql, scheduleId, key, cause, dueAt, state, conversationId, data);
  }

  /** Once it has started, its conversation holds what the trigger brought. */
  setState(id: number, state: Firing["state"], detail: Text | null = null): void {
    const row = worded({ detail });
    const sql = `UPDATE firings SET state = ?, detail = ?, phrases = ?, data = substr(data, 1, ${SHOWN_DATA_CHARS})
      WHERE id = ?`;
    this.database.run(sql, state, row.detail, packPhrases(row), id);
  }

  wholeData(id: number): string | undefined {
    return this.database.get<{ data: string | null }>("SELECT data FROM firings WHERE id = ?", id)?.data ?? undefined;
  }

  /** Those that wait or run, the oldest first. */
  open(scheduleId?: string): StoredFiring[] {
    const select = `SELECT schedule_id AS scheduleId, ${FIRING} FROM firings INDEXED BY open_firings WHERE ${OPEN}`;
    if (!scheduleId) return this.#read(`${select} ORDER BY id`);
    return this.#read(`${select} AND schedule_id = ? ORDER BY id`, scheduleId);
  }

  history(scheduleId: string): Firing[] {
    const sql = `SELECT ${FIRING} FROM firings WHERE schedule_id = ? ORDER BY id DESC LIMIT ${KEPT_FIRINGS}`;
    return this.#read(sql, scheduleId);
  }

  lastRun(scheduleId: string): Firing | undefined {
    const sql = `SELECT ${FIRING} FROM firings WHERE schedule_id = ? AND state != 'skipped' ORDER BY id DESC LIMIT 1`;
    return this.#read(sql, scheduleId)[0];
  }

  #read<Row extends Firing>(sql: string, ...values: string[]): Row[] {
    return this.database.all<Row>(sql, ...values).map(unpackPhrases);
  }
}
