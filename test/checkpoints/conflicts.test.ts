import { expect, test } from "vitest";
import { GIT, openPlace } from "./place.ts";

const conflictsOf = ({ files }) => Object.fromEntries(files.map(({ path, conflict }) => [path, conflict ?? "none"]));

test("someone else's changes are flagged, left alone unless named, and come back with an undo", async () => {
  await using place = openPlace({ since: "0", between: "0", other: "0", mine: "0", theirs: "0" });
  const run = place.newSet();
  await place.call(run, "for f in since between other mine; do printf 1 >> $f; done");
  place.sh("printf P >> between; printf P >> theirs");
  await place.call(run, "printf 2 >> between");
  await place.engine.endRun(run);
  await place.call(place.newSet("another"), "printf O >> other");
  place.sh("printf P >> since");
  const before = place.tree();

  expect(conflictsOf(await place.plan(run))).toEqual({
    since: "changed_since",
    between: "changed_between_calls",
    other: "other_run",
    mine: "none",
  });
  const rewind = await place.rewind(run, ["since"]);
  expect(rewind.left.map(({ subject }) => subject)).toEqual(["between", "other"]);
  expect(["since", "between", "other", "mine", "theirs"].map(place.read)).toEqual(["0", "01P2", "01O", "0", "0P"]);

  await place.undo(rewind);
  expect(place.tree()).toEqual(before);
  expect(conflictsOf(await place.plan(run)).since).toBe("changed_since");
});

test("what another run writes during a command is not taken for the command's own", async () => {
  await using place = openPlace();
  const turn = await place.turn(() => place.call(place.newSet("another"), "echo x > theirs"), "echo x > mine");

  expect(conflictsOf(await place.plan(turn))).toEqual({ theirs: "other_run", mine: "none" });
});

test("what is found only after a crash may be anyone's", async () => {
  await using place = openPlace({ a: "0" });
  const run = place.newSet();
  await place.engine.beforeCall(run, "anywhere");
  place.sh("echo 1 > a");
  await place.restart();

  expect((await place.engine.endRun(run)).total).toBe(1);
  expect(conflictsOf(await place.plan(run))).toEqual({ a: "interrupted" });
});

test("nothing changes after a stale preview, or if the rewind cannot be put on record", async () => {
  await using place = openPlace({ a: "0", b: "0" });
  const turn = await place.turn("printf 1 > a; printf 1 > b");
  function onStart() {
    throw new Error("The disk is full");
  }
  const { fingerprint } = await place.plan(turn);
  const rewind = () => place.engine.rewind(place.newSet(), { fromSeq: 0 }, { fingerprint, overwrite: [], onStart });

  await expect(rewind()).rejects.toThrow("The disk is full");
  place.sh("printf 2 > b");
  await expect(rewind()).rejects.toThrow("changed since the preview");
  expect(place.read("a")).toBe("1");
});

test("a file that a command deleted is not marked as perhaps the person's, since bringing it back loses nothing", async () => {
  await using place = openPlace({ gone: "0", changed: "0" });
  const run = place.newSet();
  const command = 'f=gone; rm "$f"; echo x > changed';
  await place.call(run, command, "anywhere", command);
  await place.engine.endRun(run);

  const { files } = await place.plan(run);
  expect(files.map(({ path, uncertain }) => [path, uncertain])).toEqual([
    ["changed", true],
    ["gone", undefined],
  ]);
});

test.each([
  ["sleep 0; echo x > made/out", "changed_between_calls"],
  ["until [ -e a ]; do sleep 1; done; cp a 'made/out' 2> /dev/null", "changed_between_calls"],
  ["echo x > link", "changed_between_calls"],
  ["cd made; echo x > out", "uncertain"],
  ["echo x | tee made/o*", "uncertain"],
  ['f=made/out; echo x > "$f"', "uncertain"],
  ["sed -i s/0/x/ made/out", "uncertain"],
])("a file that the person saves during `%s` is shown as %s", async (command, verdict) => {
  await using place = openPlace({ a: "a", "made/out": "0" });
  place.sh("ln -s made/out link");
  const run = place.newSet();
  await place.call(run, `mkdir drafts; echo Mine > drafts/thesis.md; ${command}`, "anywhere", command);
  const { files } = await place.engine.endRun(run);

  const isKnown = verdict !== "uncertain";
  const shown = (await place.plan(run)).files;
  const verdicts = shown.map(({ path, conflict, uncertain }) => [path, conflict ?? (uncertain && "uncertain")]);
  expect(Object.fromEntries(verdicts)).toMatchObject({
    "drafts/thesis.md": verdict,
    "made/out": isKnown ? undefined : verdict,
  });
  expect(files.length).toBe(isKnown ? 1 : 2);

  const rewind = await place.rewind(run, [], isKnown ? [] : ["drafts/thesis.md"]);
  expect([rewind.failed, place.read("drafts/thesis.md"), place.read("made/out")]).toEqual([[], "Mine\n", "0"]);
});

test("what changes between calls while a background job runs can be had back, and only then", async () => {
  await using place = openPlace({ early: "0", late: "0", redone: "0", edited: "0", afterwards: "0" });
  place.sh(`git init -q; git add .; ${GIT} commit -qm one`);
  const first = place.newSet();
  await place.call(first, () => place.engine.noteJobs("mine", true));
  place.sh("rm -rf early redone .git");
  await place.call(first, "printf 1 > redone; printf 1 > edited");
  expect((await place.engine.endRun(first)).files.map(({ path }) => path)).toEqual([".git", "edited", "redone"]);

  const second = await place.turn("true");
  expect((await place.plan(second)).files).toEqual([]);
  place.sh("rm late");
  await place.restart();
  place.sh("rm afterwards");

  expect(conflictsOf(await place.plan(second))).toEqual({ late: "background" });
  const conflicts = { early: "background", late: "background", redone: "background" };
  expect(conflictsOf(await place.plan(first))).toEqual({ ...conflicts, ".git": "none", edited: "none" });
  await place.rewind(first, Object.keys(conflicts));
  expect(place.sh("git status --short")).toBe(" D afterwards\n");
});
