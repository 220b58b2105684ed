import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { applyDraft } from "../../src/host/broker/drafts/apply.ts";
import { Draft } from "../../src/host/broker/drafts/draft.ts";
import { runProcess } from "../../src/host/sandbox/processes.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { GIT, treeOf } from "../checkpoints/place.ts";
import { change, changed, hasOverlays, KINDS, numbered, openDraft, REPOSITORY, TEXT } from "./place.ts";

describe.each(KINDS)("a draft as %s", (kind) => {
  test("brings every kind of change to a folder without git, and takes it back", async () => {
    await using place = openDraft(
      kind,
      {
        ...{ "a.txt": TEXT, "old.txt": numbered(9), "run.sh": "x", "image.bin": "\0\x01", becomes: "file" },
        ...{ "gone/deep/one": "1", "gone/two": "2", "again/old": "old", "was/inner": "i", "crlf.txt": "a\r\nb\r\n" },
      },
      "ln -s a.txt link",
    );
    const before = place.tree();
    const { changes } = await place.turn(
      `${change(2, "agent")}; mkdir -p new/empty; mv old.txt new/moved.txt; chmod +x run.sh; printf '\\0\\2' > image.bin`,
      "rm -r gone again was becomes; mkdir again becomes; echo n > again/new; echo f > was; echo i > becomes/inner",
      "ln -sfn run.sh link; printf 'c\\r\\n' >> crlf.txt; echo t > temporary",
      "rm temporary",
    );
    const drafted = await place.draft.inside(() => treeOf(place.draft.place.shownAt));
    expect(place.draft.layers.made().kind).toBe(kind === "overlay" && hasOverlays(place.root) ? "overlay" : "copy");
    expect(place.tree()).toEqual(before);
    expect(changes.files).toContainEqual({ path: "a.txt", kind: "modified", additions: 1, deletions: 1 });
    expect(await place.listed()).toEqual(
      expect.arrayContaining(["old.txt to new/moved.txt clean", "deleted again/old clean", "added new/empty clean"]),
    );

    expect(await place.apply()).toMatchObject({ conflicts: [], left: [] });
    expect(place.tree()).toEqual(drafted);
    expect(await place.listed()).toEqual([]);

    // Also once the draft's files have been dropped.
    await place.draft.drop({ withWork: true });
    expect(await place.undo()).toMatchObject({ left: [] });
    expect(place.tree()).toEqual(before);
    expect(await place.draft.inside(() => treeOf(place.draft.place.shownAt))).toEqual(drafted);
  });

  test("merges with what the person does before, between and after its own changes", async () => {
    const files = Object.fromEntries(["after", "before", "read", "theirs", "moved"].map((name) => [name, TEXT]));
    await using place = openDraft(kind, { ...files, "dir/old": "x" }, `git init -q; git add -A; ${GIT} commit -qm 1`);
    const { changes } = await place.turn(
      `${change(2, "agent", "after")}; cat read; mv moved renamed; rm -r dir`,
      // An overlay goes on showing the old `read`, since it has looked that up before.
      () =>
        place.sh(["after", "before", "read", "theirs", "moved"].map((name) => change(20, "person", name)).join(";")),
      () => place.sh("echo mine > dir/new"),
      (call) => call(`${change(2, "agent", "before")}; ${change(2, "agent", "read")}`, () => place.sh("echo 1 > mine")),
    );
    expect(changes.files.map(({ path }) => path)).not.toEqual(expect.arrayContaining(["theirs"]));
    expect(changes.files.map(({ path }) => path)).not.toContain("mine");

    expect(await place.apply()).toMatchObject({ conflicts: [], left: [] });
    for (const name of ["after", "before", "read"])
      expect(place.read(name)).toBe(changed([2, "agent"], [20, "person"]));
    for (const name of ["theirs", "renamed"]) expect(place.read(name)).toBe(changed([20, "person"]));
    expect(place.sh("ls . dir")).toBe(".:\nafter\nbefore\ndir\nmine\nread\nrenamed\ntheirs\n\ndir:\nnew\n");
    expect(await place.listed()).toEqual([]);
  });

  test("can have a draft of its own, which is applied to it and not to the folder", async () => {
    await using place = openDraft(kind, { "a.txt": TEXT, "b.txt": "b" });
    await place.turn(`${change(2, "agent")}; echo new > new.txt`);
    const { shownAt: folder, root, ...rest } = place.draft.place;
    const inner = new Draft({
      place: { ...rest, folder, shownAt: kind === "elsewhere" ? `${folder}-inner` : folder, root: `${root}-inner` },
      locks: join(place.home, "locks"),
      limits: () => place.engine.limits(),
      runsElsewhere: () => false,
      outside: (work) => place.draft.inside(work),
    });

    await inner.inside(async () => {
      await inner.recorder.keepSeen();
      const script = `${change(9, "child")}; mv new.txt moved.txt; rm b.txt`;
      await runProcess("/bin/sh", ["-c", script], { cwd: inner.place.shownAt, env: cleanEnvironment(place) });
      await inner.recorder.catchUp();
    });
    await place.turn(change(20, "agent"));
    const to = { recorder: inner.recorder, folder, locks: join(place.home, "locks") };
    const { applied } = await inner.outside(() => applyDraft(to, { turn: 1, isGuarded: () => false }));
    await inner.drop({ withWork: true });
    await inner.close();
    expect([applied, place.sh("ls"), place.read("a.txt")]).toEqual([
      ["a.txt", "b.txt", "moved.txt"],
      "a.txt\nb.txt\n",
      TEXT,
    ]);

    await place.apply();
    expect(place.sh("ls; cat a.txt")).toBe(`a.txt\nmoved.txt\n${changed([2, "agent"], [9, "child"], [20, "agent"])}`);
  });

  test("loses nothing that the person saves while a command changes the same file", async () => {
    await using place = openDraft(kind, { "a.txt": TEXT });
    await place.turn((call) => call(change(2, "agent"), () => place.sh(change(20, "person"))));
    await place.apply();
    expect(place.read("a.txt")).toContain("person 20");
  });
});

test("an apply that is finished after a kill and some edits is taken back by one undo", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT, "b.txt": TEXT, "c.txt": TEXT });
  await place.turn("sed -i '2c agent' *.txt");
  const around = async () => {
    place.sh("sed -i '2c agent' a.txt");
    throw new Error("Killed");
  };
  await expect(place.apply({ around })).rejects.toThrow("Killed");
  place.sh("sed -i '20c person' a.txt c.txt");

  expect((await place.apply()).applied).toEqual(["a.txt", "b.txt", "c.txt"]);
  expect(await place.undo()).toMatchObject({ restored: ["a.txt", "b.txt", "c.txt"], left: [] });
  const mine = TEXT.replace("line 20", "person");
  expect(["a.txt", "b.txt", "c.txt"].map(place.read)).toEqual([mine, TEXT, mine]);
});

test("some files and some hunks are applied, and the rest stays in the draft", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT });
  await place.turn(
    `${change(2, "agent")}; ${change(15, "agent")}; ${change(29, "agent")}; mkdir -p x/y; touch x/y/z other`,
  );
  place.sh(change(8, "person"));

  await expect(place.apply({ files: [{ path: "a.txt", hunks: [4] }] })).rejects.toThrow("has 3 hunks");
  await expect(place.apply({ files: [{ path: "b.txt" }] })).rejects.toThrow("no change to b.txt");
  await expect(place.apply({ fingerprint: "old" })).rejects.toThrow("changed since it was shown");
  const { applied } = await place.apply({ files: [{ path: "a.txt", hunks: [1, 3] }, { path: "x" }] });
  expect(applied).toEqual(["a.txt", "x/y/z"]);
  expect(place.read("a.txt")).toBe(changed([2, "agent"], [8, "person"], [29, "agent"]));
  expect((await place.review()).files).toMatchObject([
    { path: "a.txt", additions: 1, deletions: 1 },
    { path: "other" },
  ]);

  await place.apply();
  place.sh(change(22, "person"));
  await place.undo();
  expect(place.read("a.txt")).toBe(changed([2, "agent"], [8, "person"], [22, "person"], [29, "agent"]));
  await place.undo();
  expect(place.sh("ls; cat a.txt")).toBe(`a.txt\n${changed([8, "person"], [22, "person"])}`);
  await expect(place.undo()).rejects.toThrow("nothing to take back");
});

test("an apply leaves out git's data and packages, and holds back what could run code", async () => {
  const files = { "a.txt": TEXT, "hooks/pre-commit": "true", "node_modules/p/index.js": "1" };
  await using place = openDraft("overlay", files, `${REPOSITORY}; git config core.hooksPath hooks`);
  const git = () => treeOf(join(place.workspace, ".git"));
  const before = git();
  await place.turn(
    `${change(2, "agent")}; git switch -qc other; ${GIT} commit -qam second; git config alias.x '!true'`,
    "echo x > .git/hooks/post-commit; echo x > hooks/pre-commit; mkdir -p .belay sub/.BELAY; touch .belay/a sub/.BELAY/b",
    "echo 2 | tee node_modules/p/index.js node_modules/new; git init -q nested; git init -q --bare --template= bare",
    "mkdir split; cp bare/HEAD split; echo ../settings > split/commondir",
  );

  const { applied, left } = await place.apply();
  expect(applied).toEqual(["a.txt", "nested"]);
  expect(left.map(({ subject }) => subject)).toEqual(
    expect.arrayContaining([".belay/a", "bare/config", "hooks/pre-commit", "split/HEAD", "sub/.BELAY/b"]),
  );
  expect(place.sh("ls -A . nested")).toBe(".:\n.git\na.txt\nhooks\nnested\nnode_modules\n\nnested:\n");
  expect((await place.review()).gaps.map(({ cause }) => cause)).toEqual(["draft_git", "draft_git", "draft_rebuilt"]);

  expect(await place.apply({ allowProtected: true })).toMatchObject({ left: [] });
  expect([place.read("hooks/pre-commit"), place.read("node_modules/p/index.js")]).toEqual(["x\n", "1"]);
  expect(git()).toEqual(before);
});

test("an apply that is cut short is finished by the next, and can be taken back whole", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT, "b.txt": TEXT, "old.txt": numbered(9) });
  await place.turn(`${change(2, "agent")}; ${change(2, "agent", "b.txt")}; mv old.txt new.txt`);
  place.sh(`${change(20, "person")}; echo person >> old.txt`);
  const before = place.tree();

  // It gets as far as one file.
  const around = async () => {
    place.sh(change(2, "agent"));
    throw new Error("killed");
  };
  await expect(place.apply({ around })).rejects.toThrow("killed");
  await place.draft.close();
  expect(await place.apply()).toEqual({ applied: ["a.txt", "b.txt", "new.txt"], conflicts: [], left: [] });
  expect(place.read("new.txt")).toBe(`${numbered(9)}person\n`);
  await place.undo();
  expect(place.tree()).toEqual(before);
});

test.each(["overlay", "copy"] as const)("files that a draft as %s moves or deletes keep their dates", async (kind) => {
  const files = { "photos/a.jpg": "a", "gone.txt": "gone", "main.c": "old" };
  await using place = openDraft(kind, files, "touch -t 200102030405 photos/a.jpg gone.txt main.c");
  const areOld = (...paths: string[]) =>
    paths.map((path) => statSync(join(place.workspace, path)).mtime.getFullYear() === 2001);
  await place.turn("mv photos album; rm gone.txt; echo new > main.c; touch -t 200102030405 new.h");

  await place.apply();
  expect(areOld("album/a.jpg", "main.c", "new.h")).toEqual([true, false, false]);
  await place.undo();
  expect(areOld("photos/a.jpg", "gone.txt", "main.c")).toEqual([true, true, false]);
});
