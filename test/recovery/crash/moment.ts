import { watch } from "node:fs";

/** What is going on after an event of each type. */
const PHASES = {
  "message.added": "the model's request or reply",
  "message.delta": "the model's request or reply",
  "message.ended": "the model's request or reply",
  "conversation.changed": "between a reply and what follows it",
  "call.settled": "between a call and what follows it",
  "run.started": "the start of a run",
  "run.ended": "between runs",
};

/**
 * Strikes a random time after the nth stored event, or after the nth change in the workspace: a write is over in a few
 * milliseconds, and a plain random delay would seldom land in one. Counting also keeps a busy machine from skewing it.
 */
export function aim(app, socket, random, strike) {
  const atFile = random() < 0.5;
  let left = 1 + Math.floor(random() * (atFile ? 10 : 30));
  const delayMs = random() ** 2 * (atFile ? 4 : 30);

  function count() {
    if (--left !== 0) return;
    // Finer than a timer. A longer wait must leave the thread free, since the model server shares it.
    if (atFile) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
    if (atFile || delayMs < 1) strike();
    else setTimeout(strike, delayMs);
  }

  const watcher = atFile ? watch(app.workspace, count) : undefined;
  if (!atFile) socket.socket.on("message", (data) => JSON.parse(data).kind === "event" && count());
  return () => watcher?.close();
}

/** The calls that the ledger had as started, and not yet settled, at that time. */
export function effectsInFlight(app, time) {
  const sql = `SELECT operation_id AS id, tool FROM effects WHERE created_at <= ?1 AND coalesce(settled_at > ?1, 1)`;
  return app.sql(sql, time);
}

export function phaseAt(app, time) {
  const [effect] = effectsInFlight(app, time);
  if (effect) return effect.tool === "bash" ? "inside a command" : "inside a write or an edit";

  const [last] = app.sql(
    `SELECT type, data ->> '$.body.type' AS body, data ->> 'position' AS position FROM events
     WHERE at <= ? AND type != 'queue.added' ORDER BY seq DESC LIMIT 1`,
    time,
  );
  if (last.body === "tool_group") return "before a call, with its checkpoint";
  return last.position === "right" ? PHASES["run.started"] : (PHASES[last.type] ?? PHASES["run.ended"]);
}
