import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { say } from "../../src/testkit/model-server/script.ts";
import { median } from "../figures.ts";
import { Rig, type Row, round } from "./rig.ts";
import { type Job, WORKLOADS, wordsOf } from "./workloads.ts";

const REST_MS = 50;
const IDLE_MS = 2000;
const STALLED_WINDOWS = 10;
const STALLED_TURNS = 40;
/** Unsummarised, their replies would make requests of millions of tokens, and those would be what is measured. */
const STALLED_CONTEXT_WINDOW = 200_000;

/** How long the turns of a small conversation take beside each workload at its larger size. */
export async function* neighbour(): AsyncGenerator<Row> {
  yield await beside("nothing", idle);
  for (const [name, { unit, sizes, prepare }] of Object.entries(WORKLOADS)) {
    yield await beside(`${name}: ${sizes[1]} ${unit}`, (rig) => prepare(rig, sizes[1]));
  }
}

export async function* slowClients(): AsyncGenerator<Row> {
  yield await beside("windows that read", (rig) => watched(rig, false), STALLED_CONTEXT_WINDOW);
  yield await beside("windows that have stopped reading", (rig) => watched(rig, true), STALLED_CONTEXT_WINDOW);
}

async function beside(name: string, prepare: (rig: Rig) => Promise<Job>, contextWindow?: number): Promise<Row> {
  await using rig = await Rig.create(contextWindow);
  const job = await prepare(rig);
  const small = await rig.seat(rig.small);
  const times: number[] = [];
  let busy = true;

  async function chat(): Promise<void> {
    while (busy) {
      const start = performance.now();
      await small.turn("Hello");
      times.push(performance.now() - start);
      await delay(REST_MS);
    }
  }

  const figures = await rig.measure(async () => {
    await Promise.all([chat(), job.run().finally(() => (busy = false))]);
  });
  await job.check();

  return {
    beside: name,
    turns: times.length,
    "median ms": round(median(times)),
    "slowest ms": round(Math.max(...times)),
    "loop p99 ms": figures["loop p99 ms"] ?? "",
    "peak MB": figures["peak MB"] ?? "",
  };
}

async function idle(rig: Rig): Promise<Job> {
  await rig.serve();
  return { run: () => delay(IDLE_MS), check() {} };
}

/** Several windows follow a conversation that sends each of them more than a client may fall behind. */
async function watched(rig: Rig, stalled: boolean): Promise<Job> {
  await rig.serve();
  const writer = await rig.seat();
  const windows = await Promise.all(Array.from({ length: STALLED_WINDOWS }, () => rig.seat(writer.id)));
  for (const { window } of windows) {
    window.socket.removeAllListeners("message");
    if (stalled) window.socket.pause();
  }

  // Spaces cost the search index nothing, so that the sockets are what is measured.
  const padded = wordsOf(10).map((word) => word.padEnd(30_000));
  rig.answer("Stream", () => say(padded));

  return {
    async run() {
      for (let turn = 0; turn < STALLED_TURNS; turn++) await writer.turn("Stream");
    },
    async check() {
      for (const { window } of windows) window.socket.resume();
      if (stalled) await Promise.all(windows.map(({ window }) => window.waitForClose()));
      else assert(windows.every(({ window }) => window.closeCode === undefined));

      const again = await rig.app.connect();
      await again.follow(writer.id);
      await again.waitForEvent("run.ended", ({ turn }) => turn === STALLED_TURNS);
    },
  };
}
