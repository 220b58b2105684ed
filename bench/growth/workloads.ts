import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { openHome } from "../../src/host/base/home.ts";
import { MAX_SAVED_BYTES } from "../../src/host/tools/output.ts";
import { reduce, reduceLive } from "../../src/protocol/reducer/snapshot.ts";
import { bash, gate, type Part, raw, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { openaiWire } from "../../src/testkit/model-server/wire.ts";
import { seedHome } from "../seed.ts";
import { MB, type Rig, type Seat } from "./rig.ts";

export interface Job {
  run(): Promise<void>;
  /** Throws unless the work was really done. */
  check(): Promise<void> | void;
}

export interface Workload {
  unit: string;
  sizes: [usual: number, tenfold: number];
  /** Starts the server, and does all that is not measured. */
  prepare(rig: Rig, size: number): Promise<Job>;
}

const DELTAS_EACH = 200;
const DELTA_GAP_MS = 20;
const LIST_PAGE = 200;

/** Each gets 50 deltas a second for four seconds, and has a window of its own. None starts until all have asked. */
async function conversations(rig: Rig, size: number): Promise<Job> {
  await rig.serve();
  const seats: Seat[] = [];
  while (seats.length < size) seats.push(await rig.seat());

  const words = wordsOf(DELTAS_EACH);
  const pause: Part = { ...gate(), pass: () => delay(DELTA_GAP_MS) };
  const together = gate();
  let asked = 0;
  rig.answer("Stream", () => {
    if (++asked === size) together.release();
    return reply(together, ...words.flatMap((word) => [say(word), pause]));
  });

  const checks = await Promise.all(seats.map((seat) => expectText(rig, seat, words.join(""))));
  return {
    run: async () => void (await Promise.all(seats.map((seat) => seat.turn("Stream")))),
    check: async () => void (await Promise.all(checks.map((check) => check()))),
  };
}

/** A read, a write and a command take turns. */
async function rounds(rig: Rig, size: number): Promise<Job> {
  rig.app.write({ "notes.txt": wordsOf(100).join(""), "count.txt": "" });
  await rig.serve();
  const seat = await rig.seat();
  rig.answer("Work", ({ toolResults: { length } }) => (length < size ? callFor(length) : say("Done.")));

  return {
    run: () => seat.turn("Work"),
    check() {
      assert.equal(countSuccesses(rig, seat), size);
      assert.equal(rig.app.read("count.txt").length, Math.floor(size / 3));
    },
  };
}

export function callFor(step: number): Part {
  if (step % 3 === 0) return read("notes.txt");
  return step % 3 === 1 ? write("step.txt", `Step ${step}\n`) : bash("printf . >> count.txt");
}

/** One reply whose calls each return 4 kB. */
async function calls(rig: Rig, size: number): Promise<Job> {
  rig.app.write({ "notes.txt": wordsOf(700).join("") });
  await rig.serve();
  const seat = await rig.seat();
  const reads = Array.from({ length: size }, () => read("notes.txt"));
  rig.answer("Read", ({ toolResults }) => (toolResults.length === 0 ? reply(...reads) : say("Done.")));

  return { run: () => seat.turn("Read"), check: () => assert.equal(countSuccesses(rig, seat), size) };
}

/** What a page asks for as it opens, then a search, and a turn in the oldest conversation. */
async function stored(rig: Rig, size: number): Promise<Job> {
  const { api, env, workspace } = rig.app;
  const [oldest] = await seedHome(openHome(env), { messages: size * 4, perConversation: 4, workspace });
  await rig.serve();
  const listed = new Set<string>();
  let hits = 0;

  return {
    async run() {
      await api.getStatus();
      for (let before: number | undefined, more = true; more; ) {
        const page = await api.listConversations({ query: { limit: LIST_PAGE, before } });
        for (const { id } of page) listed.add(id);
        before = page.at(-1)?.updatedAt;
        more = page.length >= LIST_PAGE;
      }
      hits = (await api.search({ query: { text: "(#1234)" } })).messages.length;
      await (await rig.seat(oldest)).turn("Hello");
    },
    check: () => assert.deepEqual({ listed: listed.size, hits }, { listed: size + 1, hits: 1 }),
  };
}

/** As fast as Belay takes them. They are encoded beforehand, so that the model server costs next to nothing. */
async function deltas(rig: Rig, size: number): Promise<Job> {
  await rig.serve();
  const seat = await rig.seat();
  const words = wordsOf(size);
  const wire = openaiWire("m1");
  const body = wire.start(1) + words.map((word) => wire.delta("text", word)).join("") + wire.end("stop", 1, size);
  rig.answer("Stream", () => inPieces(body));

  return { run: () => seat.turn("Stream"), check: await expectText(rig, seat, words.join("")) };
}

/** One `write`, whose arguments come as deltas. */
async function argumentDeltas(rig: Rig, size: number): Promise<Job> {
  await rig.serve();
  const seat = await rig.seat();
  const words = wordsOf(size);
  const piece = (call: object): string =>
    `data: ${JSON.stringify({ choices: [{ delta: { tool_calls: [{ index: 0, ...call }] } }] })}\n\n`;
  const opening = piece({ id: "long", function: { name: "write", arguments: '{"path":"long.txt","content":"' } });
  const rest = [...words, '"}'].map((word) => piece({ function: { arguments: word } }));
  const body = opening + rest.join("") + openaiWire("m1").end("calls", 1, size);
  rig.answer("Write", ({ toolResults }) => (toolResults.length === 0 ? inPieces(body) : say("Done.")));

  return { run: () => seat.turn("Write"), check: () => assert(rig.app.read("long.txt") === words.join("")) };
}

async function output(rig: Rig, megabytes: number): Promise<Job> {
  await rig.serve();
  const seat = await rig.seat();
  const line = "x".repeat(99);
  const command = bash(`yes ${line} | head -c ${megabytes * MB}`);
  rig.answer("Print", ({ toolResults }) => (toolResults.length === 0 ? command : say("Done.")));

  return {
    run: () => seat.turn("Print"),
    async check() {
      const { state, output, outputFile = "" } = await seat.window.waitForEvent("call.settled");
      assert.equal(state, "completed");
      assert.match(output, new RegExp(`of ${(megabytes * MB) / 100} lines in all`));
      assert.equal(statSync(outputFile).size, Math.min(megabytes * MB, MAX_SAVED_BYTES));
    },
  };
}

export const WORKLOADS: Record<string, Workload> = {
  conversations: { unit: "streaming at once", sizes: [10, 100], prepare: conversations },
  rounds: { unit: "in a turn", sizes: [50, 500], prepare: rounds },
  calls: { unit: "in a reply", sizes: [50, 500], prepare: calls },
  stored: { unit: "conversations", sizes: [1000, 10_000], prepare: stored },
  deltas: { unit: "of text", sizes: [20_000, 200_000], prepare: deltas },
  arguments: { unit: "deltas", sizes: [20_000, 200_000], prepare: argumentDeltas },
  output: { unit: "MB", sizes: [100, 1000], prepare: output },
};

/** About six characters each, and no two neighbours alike. */
export function wordsOf(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${((index * 2_654_435_761) % 36 ** 5).toString(36)} `);
}

/** The benchmark's own loop gets a turn between them, since it also times the small conversation. */
function inPieces(body: string): ReturnType<typeof reply> {
  const pause: Part = { ...gate(), pass: () => delay(0) };
  return reply(...(body.match(/.{1,262144}/gs) ?? []).flatMap((piece) => [raw(piece), pause]));
}

/** Call it before the turn. The check is that both the window and the database have all of the reply. */
async function expectText({ app }: Rig, { id, window }: Seat, text: string): Promise<() => void> {
  let shown = await app.snapshot(id);
  return () => {
    for (const frame of window.frames) {
      if (frame.kind === "event") shown = reduce(shown, frame.event);
      if (frame.kind === "delta") shown = reduceLive(shown, frame);
    }
    const sql = "SELECT content ->> 'content' AS text FROM messages WHERE conversation_id = ? AND position = 'left'";
    const last = shown.messages.at(-1);
    assert(last?.type === "text" && last.content.content === text, "The window lacks some of the reply.");
    assert(app.sql(sql, id)[0]?.text === text, "The database lacks some of the reply.");
  };
}

function countSuccesses(rig: Rig, { id }: Seat): number {
  const calls = `messages, json_each(content) AS call WHERE conversation_id = ? AND messages.type = 'tool_group'`;
  return rig.count(`${calls} AND call.value ->> 'status' = 'Success'`, id);
}
