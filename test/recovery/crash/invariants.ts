import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { findUnpairedCall } from "../../../src/testkit/model-server/requests.ts";
import { marksOnDisk, stepOf } from "./job.ts";

/** Holds whenever no run is going. */
export async function checkAtRest(app, { steps, acknowledged }, { conversation }) {
  const marks = marksOnDisk(app, steps);
  const doneSteps = marks.map(stepOf);
  assert.deepEqual(doneSteps, [...new Set(doneSteps)], "An effect happened twice");

  const ledger = new Map((await app.api.listEffects()).map(({ toolCallId, state }) => [toolCallId, state]));
  for (const id of new Set([...marks, ...ledger.keys()])) {
    const state = ledger.get(id) ?? "absent";
    const possible = marks.includes(id) ? ["completed", "indeterminate"] : ["not_started", "canceled", "indeterminate"];
    assert.ok(possible.includes(state), `${id} is ${state} in the ledger, and on disk: ${marks.includes(id)}`);
  }

  const stored = app.sql("SELECT msg_id FROM messages WHERE position = 'right'").map(({ msg_id }) => msg_id);
  const kept = [...stored, ...conversation.state.queue.map(({ id }) => id)];
  assert.deepEqual(kept, [...new Set(kept)], "A message is there twice");
  for (const id of acknowledged) assert.ok(kept.includes(id), `The acknowledged message "${id}" is lost`);

  assert.deepEqual(app.sql("SELECT id FROM messages WHERE status = 'work'"), [], "A message never ended");
  const litter = readdirSync(app.workspace).filter((name) => name.endsWith(".tmp"));
  assert.deepEqual(litter, [], "A write's temporary file is left");
}

/** Holds once the job has been continued, and one more message has been answered. */
export function checkFinished(app, { steps, acknowledged }) {
  const doneSteps = marksOnDisk(app, steps).map(stepOf);
  assert.deepEqual(doneSteps.sort(byValue), steps, "Not every step happened exactly once");

  const requests = app.model.requests.splice(0);
  for (const { messages } of requests) assert.equal(findUnpairedCall(messages), undefined);

  const heard = requests.at(-1).messages.filter(({ role }) => role === "user");
  for (const id of acknowledged) {
    assert.equal(heard.filter(({ text }) => text === id).length, 1, `The model must have "${id}" once in its history`);
  }
}

const byValue = (first, second) => first - second;
