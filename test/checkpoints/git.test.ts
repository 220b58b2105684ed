import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { LargeCopies } from "../../src/host/broker/checkpoints/large.ts";
import { isSettled } from "../../src/host/broker/checkpoints/reader.ts";
import { GIT, openPlace, treeOf } from "./place.ts";

const HISTORY = `git init -qb main; git add .; ${GIT} commit -qm one; ${GIT} tag -am v1 v1; git gc -q
  git switch -qc side; echo side > a; ${GIT} commit -qam side; git switch -q main
  echo two > a; ${GIT} commit -qam two; for n in 1 2; do echo $n > a; ${GIT} stash -q; done`;
const PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now";
const STATE = "git fsck --no-dangling; git for-each-ref; git stash list; git status -sb; git log --all --format=%H";

test.each([
  "rm -rf .git",
  "rm -rf .git/objects/*",
  "rm -rf .git/refs .git/packed-refs .git/index",
  "chmod -R u+w .git; find .git -type f ! -name commit-graph ! -name '*.rev' -exec truncate -s 0 {} +",
  "chmod -R u+w .git; find .git/objects -type f ! -name commit-graph ! -name '*.rev' -exec truncate -s 1 {} +",
  `git branch -D side; git tag -d v1; git stash clear; git gc -q --prune=now`,
])("a rewind brings back the history after `%s`", async (command) => {
  await using place = openPlace({ a: "one" });
  place.sh(HISTORY);
  const before = place.sh(STATE);
  const turn = await place.turn(command);

  expect((await place.plan(turn)).files).toMatchObject([{ path: ".git", action: "recreate" }]);
  expect(await place.rewind(turn)).toMatchObject({ restored: [".git"], left: [] });
  expect(place.sh(STATE)).toBe(before);
  expect((await place.plan(turn)).files).toEqual([]);
});

test.each([
  [`git reset -q --hard HEAD~; ${PRUNE}`, "main", "two"],
  [`rm -rf .git; git init -qb main; git add .; ${GIT} commit -qm anew`, "main", "two"],
  ["git stash drop -q 'stash@{1}'; git gc -q --prune=now", "stash", "WIP"],
])("after `%s` no ref is moved, and what was lost gets a branch", async (command, ref, subject) => {
  await using place = openPlace({ a: "one" });
  place.sh(HISTORY);
  const turn = await place.turn(command);
  const tip = place.sh("git rev-parse HEAD");

  expect(turn.changes.files[0]).toMatchObject({ path: ".git", kind: "modified" });
  expect((await place.engine.diff("mine", turn.id, ".git")).note).toContain(`recovered/${ref}-`);
  await place.rewind(turn);
  expect(place.sh("git fsck --no-dangling; git rev-parse HEAD")).toBe(tip);
  expect(place.sh(`git log -1 --format=%s --branches='recovered/${ref}-*'`)).toContain(subject);
});

test("everyday work in git leaves a rewind nothing to add, and what the person removes stays away", async () => {
  await using place = openPlace({ a: "one" });
  place.sh(HISTORY);
  const turn = await place.turn(
    `echo x > a; ${GIT} stash -q; git branch temporary; echo : > .git/hooks/pre-push; git clone -q . clone`,
    `git stash pop -q; git branch -d temporary; rm -rf .git/hooks/pre-push clone; ${GIT} commit -qam three`,
    `${GIT} commit -q --amend -m better; git pack-refs --all`,
  );
  place.sh("git branch -D side");
  const repository = treeOf(join(place.workspace, ".git"));

  expect(turn.changes.files.map(({ path }) => path)).toEqual(["a"]);
  expect((await place.rewind(turn)).restored).toEqual(["a"]);
  expect(treeOf(join(place.workspace, ".git"))).toEqual(repository);
});

test("what a quick look round a call passes over is found when the turn ends", async () => {
  await using place = openPlace({ a: "one" });
  place.sh(`git init -q; git add .; ${GIT} commit -qm one; git branch deep/name`);
  const before = place.sh(STATE);
  await expect.poll(() => isSettled(statSync(join(place.workspace, ".git/refs/heads"))), { timeout: 5000 }).toBe(true);
  const turn = await place.turn("true", "rm .git/objects/??/* .git/refs/heads/deep/name", "touch .git/x");

  expect(turn.changes.files).toMatchObject([{ path: ".git" }]);
  await place.rewind(turn);
  expect(place.sh(STATE)).toBe(before);
});

test("an object that the person has repaired is not spoilt again, and its good copy is the one that is kept", async () => {
  await using place = openPlace({ a: "one" });
  place.sh(`git init -q; git add .; ${GIT} commit -qm one`);
  const object = `.git/objects/${place.sh("git rev-parse HEAD:a").trim().replace(/../, "$&/")}`;
  place.sh(`rm ${object}; : > ${object}`);
  const first = await place.turn("true");
  place.sh(`rm ${object}; git hash-object -w a`);

  expect((await place.plan(first)).files).toEqual([]);
  await place.rewind(await place.turn("rm -rf .git"));
  expect(place.sh("git fsck; git show HEAD:a")).toBe("one");
});

test("packs that cannot be linked are copied only up to a total, and the rest is named when it goes", async () => {
  await using place = openPlace({}, { maxTotalMegabytes: 1, maxFileMegabytes: 0.05 });
  place.sh(
    `git init -q; for n in 1 2 3 4; do head -c 200000 /dev/urandom > a; git add a; ${GIT} commit -qm $n; git repack -qd; done; rm a`,
  );
  // As when Belay's home is on another disk.
  using _link = vi.spyOn(LargeCopies.prototype, "link").mockReturnValue(undefined);
  await place.turn("true");
  const turn = await place.turn("rm -rf .git");

  expect(readdirSync(join(place.home, "checkpoints/large")).length).toBe(1);
  expect(turn.changes.uncovered[0].subject.match(/\.pack/g).length).toBe(3);
});

test("nested and bare repositories, submodules and a worktree's own repository are covered too", async () => {
  await using place = openPlace({ "inner/a": "one" });
  place.sh(`cd inner; ${HISTORY}; cd ..; git clone -q --bare inner bare.git; git clone -q inner ../main
    git -C ../main worktree add -q "$PWD/tree"; git init -q outer
    git -C outer -c protocol.file.allow=always submodule -q add "$PWD/inner" module`);
  place.boundary.folders.push(join(place.workspace, "tree"));
  const logs = () => ["inner", "bare.git", "tree", "outer/module"].map((path) => place.sh(`git -C ${path} log --all`));
  const before = logs();

  const rewind = await place.rewind(await place.turn("rm -rf inner bare.git outer ../main/.git/objects"));
  expect([rewind.left, logs()]).toEqual([[], before]);
});

test("a pack that is too large to copy is linked, and outlives a crash", async () => {
  await using place = openPlace({ big: randomBytes(300_000) }, { maxTotalMegabytes: 1, maxFileMegabytes: 0.1 });
  place.sh(`git init -q; git add .; ${GIT} commit -qm one; git gc -q; rm big`);
  const run = place.newSet();
  await place.engine.beforeCall(run, "anywhere");
  expect(readdirSync(join(place.home, "checkpoints/large"))).toEqual([expect.stringMatching(/^linked/)]);
  place.sh("rm -rf .git");
  await place.restart();

  await place.engine.endRun(run);
  await place.rewind(run);
  expect(place.sh("git fsck; git cat-file -s HEAD:big")).toBe("300000\n");
  expect((await place.plan(run)).files).toEqual([]);
});

test.each([
  ["git tag -d v1", "refs/tags/v1.lock"],
  ["git branch -qD side", "refs/heads/side.lock"],
  ["rm .git/index", "index.lock"],
])("after `%s` a rewind fails while git holds %s, and then succeeds", async (command, lock) => {
  await using place = openPlace({ a: "one" });
  place.sh(HISTORY);
  const before = place.sh(STATE);
  const turn = await place.turn(command);
  place.sh(`: > .git/${lock}`);
  const locked = treeOf(join(place.workspace, ".git"));

  const why = expect.stringContaining(lock);
  expect(await place.rewind(turn)).toMatchObject({ failed: [".git"], left: [{ subject: ".git", why }] });
  expect(treeOf(join(place.workspace, ".git"))).toEqual(locked);

  place.sh(`rm .git/${lock}`);
  expect(await place.rewind(turn)).toMatchObject({ restored: [".git"], failed: [] });
  expect(place.sh(`${STATE}; find .git -name '*.lock'`)).toBe(before);
});

test("a branch that the person makes and packs while a rewind runs is not moved", async () => {
  await using place = openPlace({ a: "one" });
  place.sh(HISTORY);
  const reversal = { fromSeq: (await place.turn("git branch -qD side")).seq };
  const { fingerprint } = await place.engine.plan("mine", place.boundary, reversal);
  const onStart = () => place.sh("git branch side; git pack-refs --all");

  const result = await place.engine.rewind(place.newSet(), reversal, { fingerprint, overwrite: [], onStart });
  expect(place.sh("git rev-parse side")).toBe(place.sh("git rev-parse main"));
  expect(result.failed).toEqual([".git"]);
});
