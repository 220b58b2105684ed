import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { installProgram } from "../../src/testkit/programs.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { openPlace } from "./place.ts";

const program = await installProgram("git", "git", "git>=2.45");

describe.each(["sha1", "sha256"])("in a reftable of %s", (format) => {
  const git = (script) => `git() { command ${program} -c user.name=T -c user.email=t@example.com "$@"; }; ${script}`;
  // Enough refs and log entries for several blocks of each.
  const history = `git init -qb main --ref-format=reftable --object-format=${format}; git add .; git commit -qm one
    git tag -am v1 v1; seq 400 | sed 's|.*|create refs/heads/many/& HEAD|' | git update-ref --stdin
    git switch -qc 旁支/${"x".repeat(200)}; echo side > a; git commit -qam side; git switch -q main
    echo two > a; git commit -qam two; git pack-refs; for n in 1 2; do echo $n > a; git stash -q; done`;
  const state = "git fsck --no-dangling; git for-each-ref; git stash list; git status -sb";
  const prune = "git reflog expire --expire=now --all; git gc -q --prune=now";

  test.each([
    "rm -rf .git",
    "rm -rf .git/reftable",
    "git tag -d v1",
    "git branch --format='%(refname:short)' | grep / | while read name; do git branch -qD $name; done; git gc -q --prune=now",
  ])("a rewind brings back the history after `%s`", async (command) => {
    await using place = openPlace({ a: "one" });
    place.sh(git(history));
    const before = place.sh(git(state));
    const turn = await place.turn(git(command));

    expect(await place.rewind(turn)).toMatchObject({ restored: [".git"], left: [] });
    expect(place.sh(git(state))).toBe(before);
    expect((await place.plan(turn)).files).toEqual([]);
    expect(place.sh(git("git branch later; git pack-refs; git branch -qD later"))).toBe("");
    expect(place.sh(git(state))).toBe(before);
  });

  test.each([
    [`git reset -q --hard HEAD~; ${prune}`, "main", ["two"]],
    ["git stash drop -q 'stash@{1}'; git gc -q --prune=now", "stash", ["WIP"]],
    ["git stash clear", "stash", ["WIP", "WIP"]],
  ])("after `%s` no ref is moved, and what was lost gets a branch", async (command, ref, subjects) => {
    await using place = openPlace({ a: "one" });
    place.sh(git(history));
    const turn = await place.turn(git(command));
    const tip = place.sh(git("git rev-parse HEAD"));

    await place.rewind(turn);
    expect(place.sh(git("git fsck --no-dangling; git rev-parse HEAD"))).toBe(tip);
    const found = place.sh(git(`git branch --list --format='%(subject)' 'recovered/${ref}-*'`));
    expect(found.match(/^\w+/gm)).toEqual(subjects);
  });

  test("a table that is too large for the database gives its refs back, and keeps later ones", async () => {
    await using place = openPlace({ a: "one" }, { maxFileMegabytes: 0.005 });
    place.sh(git(`${history}; git branch newest; git pack-refs`));
    const before = place.sh(git("git branch mine; git for-each-ref; git branch -qD mine"));
    const turn = await place.turn(git("git branch -qD newest"));
    place.sh(git("git branch mine"));

    await place.rewind(turn);
    expect(place.sh(git("git for-each-ref"))).toBe(before);
  });

  test("a rewind fails while git holds the list of tables, and then succeeds", async () => {
    await using place = openPlace({ a: "one" });
    place.sh(git(history));
    const before = place.sh(git(state));
    const turn = await place.turn(git("git tag -d v1"));

    const update = spawn(program, ["update-ref", "--stdin"], { cwd: place.workspace, env: cleanEnvironment(place) });
    const ended = once(update, "exit");
    try {
      update.stdin.write("start\ncreate refs/heads/mine HEAD\nprepare\n");
      await waitFor("git's lock", () => existsSync(join(place.workspace, ".git/reftable/tables.list.lock")));
      const why = expect.stringContaining("tables.list.lock");
      expect(await place.rewind(turn)).toMatchObject({ failed: [".git"], left: [{ why }] });
    } finally {
      update.stdin.end("commit\n");
      await ended;
    }

    expect(await place.rewind(turn)).toMatchObject({ restored: [".git"], failed: [] });
    expect(place.sh(git(`git branch -qD mine; ${state}`))).toBe(before);
  });

  test("everyday work leaves a rewind nothing to add", async () => {
    await using place = openPlace({ a: "one" });
    place.sh(git(history));
    const turn = await place.turn(
      git("echo x > a; git stash -q; git branch temporary"),
      git("git stash pop -q; git branch -d temporary; git commit -qam three"),
      git("git commit -q --amend -m better; git pack-refs --all"),
    );
    place.sh(git("git branch -D many/1"));

    expect((await place.rewind(turn)).restored).toEqual(["a"]);
  });
});
