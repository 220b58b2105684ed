import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lookAhead } from "../../src/host/broker/checkpoints/look-ahead.ts";
import { isSettled } from "../../src/host/broker/checkpoints/reader.ts";
import { CheckpointStorage } from "../../src/host/broker/checkpoints/storage.ts";
import { openPlace } from "./place.ts";

const FOLDERS = 500;

test("in a folder so large that a second thread helps, no change is missed at either end", async () => {
  const names = Array.from({ length: FOLDERS * 21 }, (_, index) => `${index % FOLDERS}/${Math.floor(index / FOLDERS)}`);
  await using place = openPlace(Object.fromEntries(names.map((name) => [name, "old"])));
  await expect.poll(() => isSettled(statSync(join(place.workspace, names.at(-1))))).toBe(true);
  await place.turn("true");

  const storage = new CheckpointStorage(join(place.home, "checkpoints/checkpoints.db"));
  using _database = storage.database;
  const scanned = storage.copies.latestScan(place.workspace);
  place.sh("printf new > 99/3");
  using ahead = await lookAhead(storage.copies, place.workspace, scanned);
  // The thread comes from the far end, where this folder is the last.
  const nearEnd = Array.from({ length: FOLDERS }, (_, index) => String(index)).sort();
  await expect.poll(() => ahead.take(join(place.workspace, nearEnd.shift()))).toBe(true);
  expect(ahead.take(join(place.workspace, "99"))).toBe(false);

  const run = await place.turn(
    "cp -p 98/1 ../times; printf new > 98/1; touch -r ../times 98/1; rm 97/2 0/2; : > 96/new",
  );
  expect(run.changes.files.map(({ path }) => path).sort()).toEqual(["0/2", "96/new", "97/2", "98/1"]);
  await place.rewind(run);
  expect(["0/2", "97/2", "98/1", "99/3"].map(place.read)).toEqual(["old", "old", "old", "new"]);
});
