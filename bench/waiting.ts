// Measures what 1,000 schedules and 100 runs at an approval cost a server that is left alone: npm run bench -- waiting
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { type App, startApp } from "../src/testkit/app.ts";
import type { LoggedRequest } from "../src/testkit/model-server/requests.ts";
import { type Answer, bash, read, reply, say } from "../src/testkit/model-server/script.ts";
import { descendantsOf } from "../src/testkit/processes.ts";
import { anonymousMegabytes, describeMachine } from "./figures.ts";

const SCHEDULES = 1000;
const RUNS = 100;
const SETTLE_MS = 60_000;
const WATCH_MS = 30_000;
const MOST_MEGABYTES = 30;
const MOST_PERCENT = 1;
const TERMS = {
  allow: [
    { tool: "read", decision: "allow" as const },
    { tool: "bash", match: "wc notes.txt", decision: "allow" as const },
  ],
};

/** A run has some history, and a sandbox, by the time that it asks. */
function script({ messages }: LoggedRequest): Answer {
  const steps = [reply(read("notes.txt"), bash("wc notes.txt")), bash("echo ran >> log.txt"), say("Done")];
  return steps[messages.filter(({ role }) => role === "assistant").length] as Answer;
}

/** One turn, so that both servers have loaded the same code. */
async function warmUp(app: App): Promise<void> {
  const id = await app.start("Go", TERMS);
  await app.answer(await app.waitForApproval(id), "once");
  await app.waitForEnd(id);
}

async function load(app: App): Promise<void> {
  // None is due while it is measured.
  const hour = (new Date().getUTCHours() + 12) % 24;
  for (let index = 0; index < SCHEDULES; index++) {
    const trigger = index % 2 ? { every: `${index + 60}m` } : { cron: `${index % 60} ${hour} * * *`, timeZone: "UTC" };
    await app.api.addSchedule({ body: { prompt: `Task ${index}`, workspace: app.workspace, trigger } });
  }
  for (let index = 0; index < RUNS; index++) await app.waitForApproval(await app.start(`Run ${index}`, TERMS));
}

/** Of the server and its descendants. */
function sample({ server }: App): { megabytes: number; cpuMs: number } {
  const pid = server?.pid as number;
  const pids = [pid, ...descendantsOf(pid).map((descendant) => descendant.pid)];
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  const figure = (file: string, pattern: RegExp): number => Number(pattern.exec(readFileSync(file, "utf8"))?.[1]);

  const threads = pids.flatMap((one) => readdirSync(`/proc/${one}/task`).map((task) => `/proc/${one}/task/${task}`));
  return {
    megabytes: anonymousMegabytes(pids),
    cpuMs: sum(threads.map((thread) => figure(`${thread}/schedstat`, /^(\d+)/))) / 1e6,
  };
}

async function watch(app: App): Promise<{ megabytes: number; percent: number }> {
  await setTimeout(SETTLE_MS);
  const before = sample(app);
  const startedAt = performance.now();
  await setTimeout(WATCH_MS);
  const { megabytes, cpuMs } = sample(app);
  return { megabytes, percent: (100 * (cpuMs - before.cpuMs)) / (performance.now() - startedAt) };
}

async function checkThatAllStillWaits(app: App): Promise<void> {
  const schedules = await app.api.listSchedules();
  assert.equal(schedules.filter(({ nextAt }) => nextAt !== null).length, SCHEDULES);

  const cards = (await app.api.listInbox()).flatMap(({ approval }) => approval ?? []);
  assert.equal(cards.length, RUNS);
  for (const card of cards) {
    await app.answer(card, "once");
    await app.waitForEnd(card.conversationId);
  }
  assert.equal(app.read("log.txt"), "ran\n".repeat(RUNS + 1));
}

const options = { script, files: { "notes.txt": "A line of the notes, of some length.\n".repeat(800) } };
await using idleApp = await startApp(options);
await using loadedApp = await startApp(options);
await warmUp(idleApp);
await warmUp(loadedApp);
await load(loadedApp);
const [idle, loaded] = await Promise.all([watch(idleApp), watch(loadedApp)]);

console.log(describeMachine());
for (const [name, { megabytes, percent }] of [
  ["An idle server", idle],
  [`With ${SCHEDULES} schedules and ${RUNS} waiting runs`, loaded],
] as const) {
  console.log(`${name}: ${megabytes.toFixed(1)} MB, ${percent.toFixed(2)}% of a core`);
}
await checkThatAllStillWaits(loadedApp);

const more = loaded.megabytes - idle.megabytes;
const isMet = more < MOST_MEGABYTES && loaded.percent < MOST_PERCENT;
console.log(
  `${more.toFixed(1)} MB more. Target: under ${MOST_MEGABYTES} MB and ${MOST_PERCENT}%, ${isMet ? "met" : "missed"}.`,
);
process.exitCode = isMet ? 0 : 1;
