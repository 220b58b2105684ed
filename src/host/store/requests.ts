import type { Event } from "../../protocol/events.ts";
import type { Spent, UsageRow } from "../../protocol/usage.ts";
import { Queries } from "./database.ts";

const TOKENS = "input + output + cache_read + cache_write";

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

  since(day: string): UsageRow[] {
    return this.database.all(
      `SELECT day, route, model, purpose, cause, count(*) AS requests, sum(input) AS input, sum(output) AS output,
         sum(cache_read) AS cacheRead, sum(cache_write) AS cacheWrite, total(cost) AS cost,
         sum(cost IS NULL AND ${TOKENS} > 0) AS unpriced, sum(estimated) AS estimated,
         total(waited_ms) AS waitedMs, total(duration_ms) AS durationMs
       FROM requests WHERE day >= ? GROUP BY day, route, model, purpose, cause`,
      day,
    );
  }

  apply(event: Event): void {
    if (event.type !== "llm/request") return;

    const { seq, at, conversationId, runId, purpose, attempt } = event;
    const { route, model, account, cause, outcome, input, output, cacheRead, cacheWrite, cost } = attempt;
    this.database.run(
      "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[seq, at, dayOf(at), conversationId, runId ?? null, route, model, account ?? null, purpose, cause, outcome],
      ...[input, output, cacheRead, cacheWrite, cost, Number(attempt.estimated), attempt.waitedMs, attempt.durationMs],
    );
  }
}
