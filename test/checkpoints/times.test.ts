import { lstatSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openPlace } from "./place.ts";

const FILES = { "photos/a.jpg": "a", "photos/b.jpg": "b", "main.c": "old", "main.o": "stale", ".gitignore": "*.o" };
const PATHS = ["main.c", "main.o", "photos", "photos/a.jpg", "photos/b.jpg", "photos/link"];

test.each([
  [["rm -r photos; touch gone; rm gone"], []],
  [["mv photos album; chmod 600 main.c"], []],
  [["echo new > main.c; sort -o main.o main.c"], ["main.c"]],
  [["echo edited > main.o"], ["main.o"]],
  [["echo new > main.c", "rm main.c"], ["main.c"]],
  [["mv photos/a.jpg main.c"], ["main.c", "photos"]],
])("after %j a rewind gives a new time only to %j", async (commands, renewed) => {
  await using place = openPlace(FILES);
  place.sh(`ln -s a.jpg photos/link; touch -hd 2001-02-03T04:05:06.5Z ${PATHS.join(" ")}`);
  const startMs = statSync(place.workspace).mtimeMs;
  await place.rewind(await place.turn(...commands));

  const timeOf = (path) => lstatSync(join(place.workspace, path)).mtimeMs;
  expect(PATHS.filter((path) => timeOf(path) !== Date.parse("2001-02-03T04:05:06.5Z"))).toEqual(renewed);
  expect(renewed.filter((path) => timeOf(path) < startMs)).toEqual([]);
});

test("undoing a rewind gives a file that it deleted its time back", async () => {
  await using place = openPlace();
  await place.undo(await place.rewind(await place.turn("touch -d 2001-02-03T04:05:06Z made")));

  expect(statSync(join(place.workspace, "made")).mtime).toEqual(new Date("2001-02-03T04:05:06Z"));
});

test("a deleted name gets no old time for a file that was changed under another", async () => {
  await using place = openPlace({ a: "old" });
  place.sh("ln a b; touch -d 2001-02-03T04:05:06Z a");
  await place.rewind(await place.turn("echo new > b; rm a"));

  expect(statSync(join(place.workspace, "b")).mtime.getFullYear()).toBeGreaterThan(2001);
});

test("a name that had another content gets a new time, also where it joins a file that has not changed", async () => {
  await using place = openPlace({ a: "old" });
  place.sh("ln a b; touch -d 2001-02-03T04:05:06Z a");
  await place.rewind(await place.turn("sed -i s/old/new/ a"));

  const { nlink, mtime } = statSync(join(place.workspace, "a"));
  expect([nlink, mtime.getFullYear() > 2001]).toEqual([2, true]);
});
