import { randomBytes } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { writeFiles } from "../../src/testkit/folders.ts";
import { openPlace } from "./place.ts";

const databaseOf = ({ home }) => join(home, "checkpoints/checkpoints.db");

async function storedBytes(place) {
  await place.restart();
  return statSync(databaseOf(place)).size;
}

test("a turn that changes nothing takes no checkpoint", async () => {
  await using place = openPlace({ a: "0" });

  expect((await place.turn()).changes).toBeUndefined();
  expect(existsSync(databaseOf(place))).toBe(false);
});

test("equal contents are stored once, and go with their conversation", async () => {
  await using place = openPlace({ a: randomBytes(600_000) });
  for (const name of ["b", "c", "d"]) await place.turn(`cp a ${name}`);
  expect(await storedBytes(place)).toBeLessThan(1_100_000);

  await place.engine.forget("mine");
  expect(await storedBytes(place)).toBeLessThan(500_000);
});

test("past the cap the oldest checkpoints go, which a preview says, and the newest still work", async () => {
  await using place = openPlace({}, { maxTotalMegabytes: 1 });
  const turns = [];
  for (let count = 0; count < 15; count++) turns.push(await place.turn("head -c 150000 /dev/urandom > a"));
  const before = place.tree();
  const last = await place.turn("rm a");

  expect(await storedBytes(place)).toBeLessThan(1.1 * 2 ** 20);
  expect(JSON.stringify((await place.plan(turns[0])).uncovered)).toContain("were dropped");
  await place.rewind(last);
  expect(place.tree()).toEqual(before);
});

test("a turn that writes several times the cap keeps within it, and can still be rewound", async () => {
  const files = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`f${index}`, `${index}`]));
  await using place = openPlace(files, { maxTotalMegabytes: 2 });
  const before = place.tree();
  const fill = "for f in f*; do head -c 150000 /dev/urandom > $f; done";
  const turn = await place.turn(fill, fill);

  expect(await storedBytes(place)).toBeLessThanOrEqual(2 * 2 ** 20);
  await place.rewind(turn);
  expect(place.tree()).toEqual(before);
});

test("what a rewind replaced outlasts newer turns' checkpoints", async () => {
  await using place = openPlace({}, { maxTotalMegabytes: 1 });
  const rewind = await place.rewind(await place.turn("echo Mine > thesis.md"));
  for (let count = 0; count < 8; count++) await place.turn("head -c 150000 /dev/urandom > a");

  await place.undo(rewind);
  expect(place.read("thesis.md")).toBe("Mine\n");
});

test("a long collection lets other work in, and keeps what a checkpoint has come to need meanwhile", async () => {
  const files = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`f${index}`, randomBytes(5000)]));
  await using place = openPlace(files);
  const other = place.newSet("another");
  await place.call(other, "true");
  await place.engine.endRun(other);
  const before = place.tree();

  // A clock on which each deletion takes long.
  let now = performance.now();
  using _clock = vi.spyOn(performance, "now").mockImplementation(() => {
    now += 3;
    return now;
  });
  const forgetting = place.engine.forget("another");
  await setImmediate();
  using database = new DatabaseSync(databaseOf(place));
  expect(database.prepare("SELECT count(*) AS count FROM blobs").get().count).toBeGreaterThan(50);

  const [turn] = await Promise.all([place.turn("rm f*"), forgetting]);
  await place.rewind(turn);
  expect(place.tree()).toEqual(before);
});

test("a checkpoint that cannot be taken refuses the call", async () => {
  await using place = openPlace();
  writeFiles(place.home, { "checkpoints/checkpoints.db": "not a database, by any means" });

  await expect(place.turn("echo x > a")).rejects.toMatchObject({ failure: { code: "CHECKPOINT_FAILED" } });
  expect(place.tree()).toEqual({});
});

test("a damaged copy is reported, and never written", async () => {
  await using place = openPlace({ a: "first" });
  const turn = await place.turn("printf second > a");
  using database = new DatabaseSync(databaseOf(place));
  database.exec("UPDATE blobs SET data = x'00' WHERE data = CAST('first' AS BLOB)");

  expect((await place.rewind(turn)).left).toEqual([{ subject: "a", why: expect.stringContaining("damaged") }]);
  expect(Object.values(place.tree())).toEqual([expect.stringContaining("second")]);
  expect((await place.engine.endRun(turn)).failure.code).toBe("CHECKPOINT_FAILED");
});

test.each([
  ["were off", { enabled: false }, undefined],
  ["too many files", {}, 1],
])("a turn with no checkpoint says why: %s", async (why, limits, maxEntries) => {
  await using place = openPlace({ a: "0", b: "0" }, limits, maxEntries);
  const turn = await place.turn("echo x > c");

  expect(turn.changes.uncovered).toEqual([{ subject: place.workspace, why: expect.stringContaining(why) }]);
  expect((await place.plan(turn)).files).toEqual([]);
});

test("an abort ends a scan, and the next checkpoint is whole", async () => {
  await using place = openPlace({ a: "0", "b/c": "0" });
  const before = place.tree();
  const run = place.newSet();
  const stop = new AbortController();
  const scanning = place.engine.beforeCall(run, "anywhere", stop.signal);
  stop.abort();

  await expect(scanning).rejects.toThrow("aborted");
  expect((await place.engine.endRun(run)).total).toBe(0);
  await place.rewind(await place.turn("rm -r a b"));
  expect(place.tree()).toEqual(before);
});
