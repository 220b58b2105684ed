import { watch } from "node:fs";

const LAST_EVENTS = `SELECT 1 FROM owners JOIN events
  ON seq = (SELECT max(seq) FROM events WHERE conversation_id = owners.conversation_id) WHERE seq > ?1`;
const HALF_STARTED =
  "SELECT 1 FROM firings JOIN conversations c ON c.id = conversation_id WHERE firings.state = 'waiting'";

/**
 * What can be going on, each with the query that finds it in the store. `?1` is the last event from before this
 * server. `door` is how work must come in for it to happen, and `early` that it happens as the server starts.
 */
export const MOMENTS = {
  "a write or an edit": {
    door: "api",
    atFile: true,
    sql: "SELECT 1 FROM effects WHERE settled_at IS NULL AND tool != 'bash'",
  },
  "a command": { door: "api", withinMs: 150, sql: "SELECT 1 FROM effects WHERE settled_at IS NULL AND tool = 'bash'" },
  "a model's request or reply": {
    door: "api",
    sql: `${LAST_EVENTS} AND type LIKE 'message.%' AND data ->> '$.body.type' IS NOT 'tool_group'`,
  },
  "a card that waits": { door: "chat", sql: `${LAST_EVENTS} AND type = 'approval.requested'` },
  "an answer whose call has not started": { door: "chat", sql: `${LAST_EVENTS} AND type = 'approval.ended'` },
  "a recovered turn that has not gone on yet": {
    early: true,
    sql: `SELECT 1 FROM conversations c JOIN events ON conversation_id = c.id AND seq > ?1 AND events.type = 'run.ended'
      WHERE state ->> 'resumesAt' IS NOT NULL AND state ->> 'lastOutcome' = 'interrupted'`,
  },
  "a run that the server has resumed": {
    early: true,
    sql: `SELECT 1 FROM events JOIN runs USING (conversation_id) WHERE events.seq > ?1 AND type = 'run.ended'
      AND events.data ->> 'outcome' = 'interrupted' AND events.data ->> 'resumesAt' IS NOT NULL
      AND runs.turn = events.data ->> 'turn' AND runs.data ->> 'outcome' IS NULL`,
  },
  "an interval's firing, half started": { door: "interval", early: true, sql: `${HALF_STARTED} AND cause = 'time'` },
  "a webhook's firing, half started": { door: "webhook", early: true, sql: `${HALF_STARTED} AND cause = 'webhook'` },
  "a message from the chat, half taken": { door: "chat", sql: "SELECT 1 FROM incoming WHERE data IS NOT NULL" },
  "a notice on its way": { door: "chat", sql: "SELECT 1 FROM deliveries WHERE state = 'waiting' AND may_repeat" },
};

/** Any moment will do for this one. */
export const ANY_EVENT = { door: "api", times: 30, sql: "SELECT max(seq) FROM events WHERE seq > ?1" };

/**
 * Strikes a random time after the store shows the moment, or after the nth change in the workspace. Most of these are
 * over in a few milliseconds, and a plain random delay would seldom land in one. It gives the function that ends it.
 */
export function aim({ app, reader }, moment, since, random, strike) {
  const { sql, atFile, times = atFile ? 6 : 1, withinMs = atFile ? 4 : 12 } = moment;
  let left = 1 + Math.floor(random() * times);
  const delayMs = random() ** 3 * withinMs;

  function count() {
    if (--left !== 0) return;
    // Finer than a timer. A longer wait must leave the thread free, since the model server shares it.
    if (delayMs > 4) return void setTimeout(strike, delayMs);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
    strike();
  }

  if (atFile) {
    const watcher = watch(app.workspace, count);
    return () => watcher.close();
  }

  const query = `SELECT (${sql}) AS found, ?1`;
  let before = null;
  const timer = setInterval(() => {
    const [{ found }] = reader.all(query, since);
    if (found !== null && found !== before) count();
    before = found;
  }, 2);
  return () => clearInterval(timer);
}

/** Call it while no process writes to the store. Several conversations are at work, so several may hold. */
export function momentsNow(reader, since) {
  const columns = Object.entries(MOMENTS).map(([name, { sql }]) => `(${sql}) AS "${name}"`);
  const [found] = reader.all(`SELECT ${columns.join(", ")}`, since);
  return Object.keys(MOMENTS).filter((name) => found[name]);
}
