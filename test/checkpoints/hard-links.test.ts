import { renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openPlace } from "./place.ts";

const FILES = { a: "old", "deep/other": "other", twin: "old" };
const LINKS = "ln a b; ln a deep/c";

/** The contents, and the names that each file has. */
function stateOf(place) {
  const tree = place.tree();
  const byFile = Map.groupBy(Object.keys(tree).sort(), (path) => statSync(join(place.workspace, path)).ino);
  return { tree, names: [...byFile.values()].map(String) };
}

test.each([
  [["echo new >> a"]],
  [["rm b"]],
  [["rm -r a b deep"]],
  [["rm a", "rm b deep/c"]],
  [["mv b moved; chmod 600 a"]],
  [["rm b deep/c", "echo new > a"]],
  [["echo new > made; mv made a"]],
  [["cp b copy; mv copy b"]],
  [["ln -f a twin"]],
])("after %j a rewind and its undoing give each file the names that it had", async (commands) => {
  await using place = openPlace(FILES);
  place.sh(LINKS);
  const before = stateOf(place);
  const turn = await place.turn(...commands);
  const after = stateOf(place);

  const rewind = await place.rewind(turn);
  expect([stateOf(place), rewind.left, (await place.plan(turn)).files]).toEqual([before, [], []]);
  await place.undo(rewind);
  expect(stateOf(place)).toEqual(after);
});

test("a name that an edit parted from the others joins them again, also one turn at a time", async () => {
  await using place = openPlace(FILES);
  place.sh(LINKS);
  const [before, path, run] = [stateOf(place), join(place.workspace, "a"), place.newSet()];
  function edit() {
    writeFileSync(`${path}.new`, "new");
    renameSync(`${path}.new`, path);
  }
  await place.call(run, edit, [path]);
  await place.engine.endRun(run);

  await place.rewind(await place.turn("echo later >> b"));
  await place.rewind(run);
  expect(stateOf(place)).toEqual(before);
});

test("a name comes back by itself if the person has since changed the file under its others", async () => {
  await using place = openPlace(FILES);
  place.sh(LINKS);
  const turn = await place.turn("rm b");
  place.sh("printf mine > a");

  await place.rewind(turn);
  expect(["a", "b", "deep/c"].map(place.read)).toEqual(["mine", "old", "mine"]);
});
