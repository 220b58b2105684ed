import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { findUnpairedCall } from "../../../src/testkit/model-server/requests.ts";
import { marksOnDisk, stepOf } from "./job.ts";
import { TICK } from "./person.ts";

const MAY_BE_REPEAT = " (may be a repeat)";

/** Holds at any moment. Call it while nothing writes: after a kill, or at rest. */
export function checkAlways(person) {
  const { reader } = person;
  checkEffects(person);
  checkCards(person);

  const tasks = storedTasks(reader).filter((text) => text.startsWith("Do steps"));
  assert.deepEqual(repeatsIn(tasks), [], "A message is there twice");
  for (const text of person.given.api) assert.ok(tasks.includes(text), `The acknowledged message "${text}" is lost`);

  const bodies = reader.all("SELECT data FROM firings WHERE cause = 'webhook'").map(({ data }) => data);
  assert.deepEqual(repeatsIn(bodies), [], "A webhook fired twice");
  for (const text of person.given.webhook) assert.ok(bodies.includes(text), `The webhook "${text}" is dropped`);
}

/** Holds once all work has finished. */
export async function checkAtRest(person) {
  const { app, reader } = person;
  checkAlways(person);
  checkFirings(person);
  if (person.chat) checkChat(person, await app.api.listInbox());

  const doneSteps = marksOnDisk(app, person.steps).map(stepOf);
  assert.deepEqual(doneSteps.sort(byValue), person.steps, "Not every step happened exactly once");
  assert.deepEqual(reader.all("SELECT tool_call_id FROM effects WHERE settled_at IS NULL"), [], "A call never ended");
  assert.deepEqual(reader.all("SELECT id FROM messages WHERE status = 'work'"), [], "A message never ended");
  const litter = readdirSync(app.workspace).filter((name) => name.endsWith(".tmp"));
  assert.deepEqual(litter, [], "A write's temporary file is left");

  const { requests } = app.model;
  for (const { messages } of requests) assert.equal(findUnpairedCall(messages), undefined);

  for (const task of Object.values(person.given).flatMap((texts) => [...texts])) {
    const timesIn = ({ messages }) =>
      messages.filter(({ role, text }) => role === "user" && text.includes(task)).length;
    const last = requests.findLast(timesIn);
    assert.equal(last && timesIn(last), 1, `The model must have "${task}" once in its history`);
  }
}

function checkEffects({ app, reader, steps }) {
  const marks = marksOnDisk(app, steps);
  const effects = reader.all("SELECT tool_call_id AS id, iif(settled_at, state, 'open') AS state FROM effects");
  // A second write of the same text leaves no second mark.
  const completed = effects.filter(({ state }) => state === "completed").map(({ id }) => id);
  for (const ids of [marks, completed]) assert.deepEqual(repeatsIn(ids.map(stepOf)), [], "An effect happened twice");

  const ledger = new Map(effects.map(({ id, state }) => [id, state]));
  for (const id of new Set([...marks, ...ledger.keys()])) {
    const state = ledger.get(id) ?? "absent";
    const possible = marks.includes(id) ? ["completed"] : ["not_started", "canceled", "denied"];
    assert.ok(
      [...possible, "open", "indeterminate"].includes(state),
      `${id} is ${state} in the ledger, and on disk: ${marks.includes(id)}`,
    );
  }
}

/** A card rightly ends with the extensions' process, but never with the host. */
function checkCards({ reader, cards }) {
  const open = reader.all("SELECT id FROM approvals").map(({ id }) => id);
  const ends = reader.all(`SELECT data ->> 'approvalId' AS id, data ->> 'lapse' AS lapse,
    (SELECT data ->> '$.failure.layer' FROM runs WHERE id = events.data ->> 'runId') AS layer
    FROM events WHERE type = 'approval.ended'`);
  assert.deepEqual(repeatsIn(ends.map(({ id }) => id)), [], "A card took two answers");
  const lost = ends.filter(({ lapse, layer }) => lapse && (layer ?? "recovery") === "recovery");
  assert.deepEqual(lost, [], "A wait is lost");

  for (const [id, { accepted }] of cards) {
    const end = ends.find((ended) => ended.id === id);
    assert.ok(accepted <= 1, "A card took two answers");
    assert.ok(end || open.includes(id), `A wait is lost: the card ${id} is neither open nor answered`);
    assert.ok(accepted === 0 || end?.lapse === null, `The answer to the card ${id} is lost`);
  }
}

function checkFirings({ reader, dueTimes }) {
  const firings = reader.all(`SELECT cause, due_at AS dueAt, state,
    (SELECT count(*) FROM messages WHERE conversation_id = firings.conversation_id AND position = 'right'
      AND content ->> 'content' != 'Go on.') AS tasks FROM firings`);
  for (const { state, tasks, dueAt } of firings) {
    assert.equal(tasks, state === "skipped" ? 0 : 1, `The firing of ${dueAt} is ${state}, and ran ${tasks} times`);
  }

  const ticks = firings.filter(({ cause }) => cause === "time");
  const times = ticks.map(({ dueAt }) => dueAt);
  assert.deepEqual(repeatsIn(times), [], "A time fired twice");
  for (const time of dueTimes) assert.ok(times.includes(time), `The firing of ${time} is dropped`);

  const ran = storedTasks(reader).filter((text) => text === TICK).length;
  assert.equal(ran, ticks.filter(({ state }) => state !== "skipped").length, "Not every firing ran exactly once");
}

/** Nobody can know whether a send that was cut short has arrived, so it is made again, and says so. */
function checkChat({ reader, chat, given, chatCount, cards }, inbox) {
  const tasks = storedTasks(reader);
  for (const text of given.chat) assert.ok(tasks.includes(text), `The chat's message "${text}" is dropped`);

  const identityOf = ({ text, buttons }) => Object.values(buttons)[0] ?? /report \S+/.exec(text)?.[0];
  const isUnmarked = ({ text }) => !text.includes(MAY_BE_REPEAT);
  const notices = chat.posted.filter(identityOf);
  assert.deepEqual(
    repeatsIn(notices.filter(isUnmarked).map(identityOf)),
    [],
    "A notice came twice, and did not say so",
  );
  for (const { summary } of inbox) {
    assert.ok(
      notices.some(({ text }) => text.includes(summary)),
      `The notice "${summary}" is dropped`,
    );
  }

  const replies = chat.posted.filter(({ text }) => /^(Started|Sent|Queued|Passed on|Allowed once|That )/.test(text));
  assert.ok(replies.length >= chatCount, `${chatCount} messages in the chat got ${replies.length} replies`);
  assert.ok(replies.filter(isUnmarked).length <= chatCount, "A message in the chat was answered twice");

  const raced = [...cards.values()].filter(({ way, buttonWon }) => way === "by the button and the API" && !buttonWon);
  const refusals = replies.filter(isUnmarked).filter(({ text }) => text.startsWith("That was not done"));
  assert.ok(refusals.length <= raced.length, "What was done was called not done");
}

/** The words of the person's messages in all conversations, queued ones included. */
function storedTasks(reader) {
  const sql = `SELECT content ->> 'content' AS text FROM messages WHERE position = 'right'
    UNION ALL SELECT value ->> 'text' FROM conversations, json_each(state, '$.queue')`;
  return reader.all(sql).map(({ text }) => text);
}

const repeatsIn = (values) => values.filter((value, index) => values.indexOf(value) !== index);
const byValue = (first, second) => first - second;
