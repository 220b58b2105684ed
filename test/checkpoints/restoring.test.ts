import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isSettled, uncopied } from "../../src/host/broker/checkpoints/reader.ts";
import { CheckpointStorage } from "../../src/host/broker/checkpoints/storage.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { GIT, openPlace, treeOf } from "./place.ts";

const FILES = { "a.txt": "one\ntwo\n", "src/b.txt": "b\n", "src/deep/c.bin": new Uint8Array([0, 255, 1]) };

test.each([
  ["edits, additions and removals", "echo more >> a.txt; rm -r src; mkdir -p new/empty; echo x > new/x"],
  ["an edit that keeps size and time", "cp -p a.txt ../was; printf 'ONE\\nTWO\\n' > a.txt; touch -r ../was a.txt"],
  ["modes", "chmod 755 a.txt; chmod 500 src/deep; chmod 700 src"],
  ["links", "ln -s nowhere dangling; rm a.txt; ln -s src/b.txt a.txt; rm -r src/deep; ln -s .. src/deep"],
  ["a file that became a folder, and the reverse", "rm -r a.txt src; mkdir a.txt; echo x > a.txt/x; echo y > src"],
  ["odd names", `mv a.txt ./-rf; echo x > 'a\nb'; echo x > ' é 日本 *?\\"'; echo x > ..x; echo x > ${"n".repeat(255)}`],
  ["a file that became ignored", "echo a.txt > .gitignore; echo changed > a.txt"],
  ["a removed workspace", 'rm -r "$PWD"; mkdir "$PWD"'],
])("rewinds and undoes %s", async (_, command) => {
  await using place = openPlace(FILES);
  const before = place.tree();
  const turn = await place.turn(command);
  const after = place.tree();
  expect(after).not.toEqual(before);

  const rewind = await place.rewind(turn);
  expect([rewind.left, place.tree()]).toEqual([[], before]);
  await place.undo(rewind);
  expect(place.tree()).toEqual(after);
  place.sh("chmod -R u+w .");
});

test("a turn lists its net changes, with diffs", async () => {
  await using place = openPlace(FILES);
  const { id, changes } = await place.turn("echo three >> a.txt; echo x > gone", "rm -r gone src/deep; echo n > n");

  expect(changes).toEqual({
    total: 3,
    uncovered: [],
    files: [
      { path: "a.txt", kind: "modified", additions: 1, deletions: 0 },
      { path: "n", kind: "added", additions: 1, deletions: 0 },
      { path: "src/deep/c.bin", kind: "deleted" },
    ],
  });
  expect((await place.engine.diff("mine", id, "a.txt")).patch).toContain(" two\n+three");
  await expect(place.engine.diff("other", id, "a.txt")).rejects.toThrow("did not change");
});

test("a repository's own data and an agent's are never touched", async () => {
  await using place = openPlace({ ...FILES, ".aionrs/session": "1" });
  place.sh("git init -q; git init -q --bare remote.git");
  const turn = await place.turn(
    `echo 2 > .aionrs/session; echo x > a.txt; git add a.txt; ${GIT} commit -qm x; git push -q remote.git HEAD
     git init -q nested; echo x > nested/x`,
  );
  const own = () => [".git", "remote.git", "nested/.git", ".aionrs"].map((path) => treeOf(join(place.workspace, path)));
  const before = own();

  expect((await place.plan(turn)).uncovered).toEqual([
    { subject: place.workspace, why: expect.stringContaining("Their commits") },
    { subject: "nested", why: expect.stringContaining("It stays") },
  ]);
  expect((await place.rewind(turn)).restored).toEqual(["a.txt", "nested/x"]);
  expect(own()).toEqual(before);
});

test("what git ignores is covered and listed last, but for the folders that a tool rebuilds", async () => {
  const kept = { ".env": "KEY=1", "local.db": "rows", "data/deep/x.csv": "1", "target/notes": "mine" };
  const rebuilt = ["node_modules/a/b.js", "env/pyvenv.cfg", "app/target/A.class", "data/.tox/x"];
  await using place = openPlace({
    ...kept,
    ...Object.fromEntries(rebuilt.map((path) => [path, ""])),
    ".gitignore": "\ufeff.env\r\n*.db\r\ndata/\r\nenv\r\ntarget\r\n",
    "app/pom.xml": "",
  });
  place.sh("git init -q; git add .gitignore app");
  const turn = await place.turn("git clean -qfdx; echo x > z.txt");

  const listed = turn.changes.files.map(({ path, ignored }) => [path, ignored]);
  expect(listed).toEqual([
    ["z.txt", undefined],
    ...Object.keys(kept)
      .sort()
      .map((path) => [path, true]),
  ]);
  expect(turn.changes.uncovered).toEqual([
    { subject: "app/target, data/.tox, env, node_modules", why: expect.stringContaining("a tool rebuilds it") },
  ]);
  await place.rewind(turn);
  expect(Object.keys(kept).map(place.read)).toEqual(Object.values(kept));
});

test("a crowded folder costs only itself its copies, and ignored output crowds out nothing else", async () => {
  const many = (folder) => Array.from({ length: 50 }, (_, index) => [`${folder}/${index}`, "x"]);
  const output = ["a/1", "a/2", "a/3"].map((path) => [path, path.repeat(20_000)]);
  const files = { ".gitignore": "a/\nb/\nz.env\n", "z.env": "key".repeat(20_000), "z/z.txt": "text" };
  const all = { ...files, ...Object.fromEntries([...output, ...many("b"), ...many("c")]) };
  await using place = openPlace(all, { maxTotalMegabytes: 1 }, 40);
  const turn = await place.turn("rm -r b c z z.env");

  expect(turn.changes.uncovered).toEqual([{ subject: "b, c", why: expect.stringContaining("too many") }]);
  await place.rewind(turn);
  expect(Object.keys(files).map(place.read)).toEqual(Object.values(files));
});

test("a build's output leaves room for a later ignored folder, and for holding a large file", async () => {
  const output = Array.from({ length: 2200 }, (_, index) => [`dist/${index}`, `${index}`.padEnd(1000)]);
  const mine = { "storage/local.db": "rows".repeat(250), "video.mp4": "frame".repeat(1000) };
  const files = { ".gitignore": "dist\nstorage\n", ...Object.fromEntries(output), ...mine };
  await using place = openPlace(files, { maxTotalMegabytes: 1, maxFileMegabytes: 0.002 });

  await place.rewind(await place.turn("echo > storage/local.db; rm *.mp4"));
  expect(Object.keys(mine).map(place.read)).toEqual(Object.values(mine));
});

test("what has no copy is named beforehand, and is never deleted", async () => {
  await using place = openPlace(
    { "node_modules/x": "x", ".venv/only": "only", grows: "x".repeat(20_000) },
    { maxFileMegabytes: 0.001 },
  );
  const turn = await place.turn(
    `echo new > node_modules/x; mv .venv moved; mkdir -p made/__pycache__; echo x > made/plain
     head -c 5000 /dev/zero > big; mkfifo pipe; echo x >> grows`,
  );
  const listing = () => place.sh("find . | sort").split("\n");
  const before = listing();

  const said = (await place.plan(turn)).uncovered.flatMap(({ subject }) => subject.split(", "));
  const named = ["node_modules", ".venv", "moved", "made/__pycache__", "made", "big", "pipe", "grows"];
  expect(said).toEqual(expect.arrayContaining(named));
  await place.rewind(turn, named);
  expect(listing()).toEqual(before.filter((path) => path !== "./made/plain"));
});

test("a file past the size limit is copied after all when a command removes it, replaces it, or makes it so", async () => {
  const large = (name) => [name, name.repeat(2000)];
  const files = Object.fromEntries([
    ...["gone", "in/gone", "replaced", "wipe", "untouched"].map(large),
    ["grows", "small"],
  ]);
  await using place = openPlace(files, { maxFileMegabytes: 0.001 });
  const before = place.tree();
  const turn = await place.turn("rm -r gone in; sed -i s/r/R/g replaced; head -c 5000 /dev/zero > grows; : > wipe");
  const after = place.tree();

  expect(turn.changes).toMatchObject({ total: 5, uncovered: [] });
  expect(readdirSync(join(place.home, "checkpoints/large")).length).toBe(6);
  const rewind = await place.rewind(turn);
  expect([rewind.left, place.tree()]).toEqual([[], before]);
  await place.undo(rewind);
  expect(place.tree()).toEqual(after);
});

test("a database of 21 MB that a program writes over in place comes back, and is copied once for each content", async () => {
  const rows = Buffer.alloc(21 * 1024 * 1024, "rows");
  await using place = openPlace({ ".gitignore": "*.db\n", "local.db": rows, "migrate.sh": "printf gone 1<> local.db" });
  const turn = await place.turn("sh migrate.sh");
  expect(turn.changes).toMatchObject({ total: 1, uncovered: [] });

  await place.rewind(turn);
  expect(readFileSync(join(place.workspace, "local.db")).equals(rows)).toBe(true);
  expect(readdirSync(join(place.home, "checkpoints/large")).length).toBe(2);
});

test("what a checkpoint of the first release left out for being ignored is never taken for new", async () => {
  await using place = openPlace({ ".gitignore": ".env\nout\n", ".env": "KEY=1", "out/x": "x" });
  const run = place.newSet();
  await place.engine.beforeCall(run, "anywhere");
  await place.restart();

  const { database, sets, copies } = new CheckpointStorage(join(place.home, "checkpoints/checkpoints.db"));
  const { call, opening } = sets.openCalls(run.id).at(-1);
  const [[, root]] = opening.before;
  const entries = new Map(copies.treeOf(root).entries);
  for (const name of [".env", "out"]) entries.set(name, uncopied("ignored", lstatSync(join(place.workspace, name))));
  const tree = await copies.saveTree({ rules: "earlier", entries });
  copies.flush();
  sets.setOpening(call, { before: [[place.workspace, { ...root, tree }]] });
  database.close();

  expect(await place.engine.endRun(run)).toMatchObject({ total: 0, uncovered: [] });
  await place.turn("rm -r .env out");
  await place.rewind(run, [".env", "out", "out/x"]);
  expect([".env", "out/x"].map(place.read)).toEqual(["KEY=1", "x"]);
});

test("a file tool's write is covered even where scans do not look", async () => {
  await using place = openPlace({ ".venv/a": "old" });
  const before = place.tree();
  const run = place.newSet();
  const paths = [".venv/a", "x/y/z"].map((path) => join(place.workspace, path));
  await place.call(run, "echo new > .venv/a; mkdir -p x/y; echo z > x/y/z", paths);
  await place.engine.endRun(run);

  await place.rewind(run);
  expect(place.tree()).toEqual(before);
});

test("attached folders are covered, and a link does not lead a rewind out of a folder", async () => {
  await using place = openPlace(FILES);
  const attached = join(place.root, "attached");
  writeFiles(place.root, { "attached/n": "note", "outside/keep": "keep" });
  place.boundary.folders.push(attached);
  const before = [treeOf(attached), treeOf(join(place.root, "outside"))];
  const turn = await place.turn("echo x > ../attached/n; rm src/b.txt");
  place.sh("rm -r src; ln -s ../outside src");

  expect((await place.rewind(turn, ["src/b.txt"])).restored).toEqual([join(attached, "n")]);
  expect([treeOf(attached), treeOf(join(place.root, "outside"))]).toEqual(before);
});

test("a folder inside another is covered once, even where the outer scan does not look", async () => {
  await using place = openPlace({ "app/a": "a", "node_modules/patched/b": "b" });
  place.boundary.folders.push(...["app", "node_modules/patched"].map((path) => join(place.workspace, path)));
  const before = place.tree();
  const turn = await place.turn("echo x > app/a; echo x > node_modules/patched/b");

  expect((await place.rewind(turn)).restored).toEqual(["app/a", "node_modules/patched/b"]);
  expect(place.tree()).toEqual(before);
});

test("what is lent for writing is covered: a folder, a file, and a folder that the command makes", async () => {
  await using place = openPlace();
  writeFiles(place.root, { "lent/folder/a": "a", "lent/file": "b" });
  place.boundary.writable.push(...["folder", "file", "new"].map((name) => join(place.root, "lent", name)));
  const before = treeOf(join(place.root, "lent"));

  await place.rewind(await place.turn("cd ../lent; rm folder/a; echo x > file; mkdir new; echo x > new/x"));
  expect(treeOf(join(place.root, "lent"))).toEqual(before);
});

test.skipIf(process.platform !== "linux")("names that are not UTF-8 are rewound like any other", async () => {
  await using place = openPlace();
  const names = `a=$(printf 'caf\\351'); b=$(printf 'caf\\350'); marked=$(printf 'caf\\357\\277\\277e9');`;
  place.sh(`${names} mkdir $a; echo 1 > $a/$a; echo 2 > $b; echo 3 > $marked; ln -s $a/$a link; git init -q $a/repo`);
  const describe = () => place.sh("(find . -printf '%p %l\\n'; grep -r . caf*) | grep -av /.git/ | sort | base64");
  const before = describe();

  const turn = await place.turn(`${names} rm -r $a link $marked; echo changed > $b; mkdir $b.d; echo new > $b.d/$a`);
  const after = describe();
  expect(turn.changes.uncovered).toEqual([]);
  expect(turn.changes.files.map(({ path }) => path)).toEqual(expect.arrayContaining(["caf\\xe8", "caf\\xe9/caf\\xe9"]));

  const rewind = await place.rewind(turn);
  expect([rewind.failed, describe()]).toEqual([[], before]);
  place.sh(`${names} git -C $a/repo status; rm -r $a/repo/.git`);
  await place.undo(rewind);
  expect(describe()).toBe(after);
  place.sh("rm -r caf*");
});

const path = fc.array(fc.constantFrom("a", "b", "a b"), { minLength: 1, maxLength: 3 }).map((parts) => join(...parts));
const kind = fc.constantFrom("write", "write", "remove", "folder", "link", "mode", "move");
const changes = fc.array(fc.tuple(kind, path, path), { minLength: 1, maxLength: 6 });

function apply(root, list) {
  for (const [kind, name, other] of list) {
    const at = join(root, name);
    try {
      mkdirSync(dirname(at), { recursive: true });
      if (kind === "mode") chmodSync(at, other.length % 2 ? 0o700 : 0o751);
      else if (kind === "move") renameSync(join(root, other), at);
      else rmSync(at, { recursive: true, force: true });
      if (kind === "write") writeFileSync(at, other);
      if (kind === "folder") mkdirSync(at);
      if (kind === "link") symlinkSync(other, at);
    } catch (error) {
      if (!error.syscall && !error.code) throw error;
    }
  }
}

test("after any changes, a rewind to any turn gives that turn's tree, and its undo the last", async () => {
  const turns = fc.array(fc.array(changes, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(
    changes,
    turns,
    fc.array(fc.nat(), { minLength: 2, maxLength: 2 }),
    async (start, turns, picks) => {
      await using place = openPlace();
      apply(place.workspace, start);
      const past = [];
      for (const calls of turns) {
        const tree = place.tree();
        past.push({ tree, turn: await place.turn(...calls.map((list) => () => apply(place.workspace, list))) });
      }

      const last = place.tree();
      for (const pick of picks) {
        const { tree, turn } = past[pick % past.length];
        const rewind = await place.rewind(turn);
        expect([rewind.left, place.tree()]).toEqual([[], tree]);
        await place.undo(rewind);
        expect(place.tree()).toEqual(last);
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 20 });
});

test("changes are found in a folder whose names and statuses an earlier scan remembers", async () => {
  await using place = openPlace({ "a/kept": "one", "a/gone": "0", "b/same-size": "one" });
  const before = place.tree();
  const isOld = (path) => isSettled(lstatSync(join(place.workspace, path)));
  await waitFor("the files' times to be trusted", () => Object.keys(before).every(isOld));
  await place.turn("true");

  const keepingTimes = "touch -r b/same-size ../times; printf two > b/same-size; touch -r ../times b/same-size";
  const turn = await place.turn(`touch -r a ../then; rm a/gone; echo > a/new; touch -r ../then a; ${keepingTimes}`);
  expect(turn.changes.files.map(({ path }) => path)).toEqual(["a/gone", "a/new", "b/same-size"]);
  await place.rewind(turn);
  expect(place.tree()).toEqual(before);
});

test("changes that follow a scan within one tick of the clock are found", async () => {
  await using place = openPlace({ "a/file": "" });
  for (let round = 0; round < 100; round++) {
    const change = (step) => () => writeFiles(place.workspace, { "a/file": step, [`a/${round}-${step}`]: "" });
    change("x")();
    const { changes } = await place.turn(change("y"));
    expect(changes.files.map(({ path }) => path)).toEqual([`a/${round}-y`, "a/file"]);
  }
});
