import { rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";

const lastRequest = (app) => JSON.stringify(app.model.requests.at(-1).body);

test("files, the conversation or both are rewound and undone, and the person's commit is untouched", async () => {
  await using app = await startApp({
    files: { "a.txt": "old\n" },
    script: [
      ...[write("first.txt", "1"), say("Reply one")],
      ...[bash("echo new > a.txt; echo x > made.txt"), say("Reply two")],
      ...[say("Reply three"), bash("sleep 600", { background: true }), say("Reply four")],
    ],
  });
  shell(app.workspace, app.env, "git init -q");
  const id = await app.start("Task one", { mode: "yolo" });
  const params = { conversationId: id };
  async function turn(text, number) {
    await app.send(id, text);
    await app.waitForSnapshot(id, ({ conversation: { state } }) => state.turn === number && state.lastOutcome);
  }
  async function rewind(goal) {
    const { fingerprint } = await app.api.previewRewind({ params, body: goal });
    await app.api.rewind({ params, body: { goal, fingerprint } });
    const { conversation } = await app.snapshot(id);
    return [conversation.state.turn, app.read("a.txt"), app.exists("made.txt"), app.exists("first.txt")];
  }
  await app.waitForEnd(id);
  await turn("Task two", 2);
  shell(app.workspace, app.env, `git add -A; ${GIT} commit -qm Mine`);
  const repository = treeOf(join(app.workspace, ".git"));

  expect(await rewind({ turn: 1, what: "both" })).toEqual([0, "old\n", false, false]);
  expect(await rewind({ undo: true })).toEqual([2, "new\n", true, true]);
  expect(await rewind({ turn: 2, what: "files" })).toEqual([2, "old\n", false, true]);
  expect(treeOf(join(app.workspace, ".git"))).toEqual(repository);
  await turn("Task three", 3);
  expect(lastRequest(app)).toContain("Reply two");
  expect(lastRequest(app)).toContain("rewound your changes to these files: a.txt, made.txt");

  app.write({ "a.txt": "mine\n" });
  expect(await rewind({ turn: 2, what: "conversation" })).toEqual([1, "mine\n", false, true]);
  await turn("Task four", 2);
  expect(lastRequest(app)).toContain("Reply one");
  expect(lastRequest(app)).not.toMatch(/(Task|Reply) (two|three)/);

  rmSync(join(app.workspace, "first.txt"));
  const { uncovered, files } = await app.api.previewRewind({ params, body: { turn: 2, what: "files" } });
  expect(files).toEqual([expect.objectContaining({ path: "first.txt", action: "recreate", conflict: "background" })]);
  expect(uncovered[0]).toEqual({ subject: "sleep 600", why: expect.stringContaining("still running") });
  const { stdout } = await app.cli(["rewind", "--conversation", params.conversationId, "--files-only"]);
  expect(stdout).toMatch(/sleep 600.*still running/s);
});

test("the command previews, asks, and finishes or undoes a rewind that was killed", async () => {
  await using app = await startApp({
    files: { a: "0", b: "0", c: "0" },
    script: [bash("for f in a b c; do printf 1 > $f; done"), say("Done")],
  });
  await app.run(["--mode", "yolo", "Change them"]);
  app.write({ c: "P" });
  const contents = () =>
    Object.keys(treeOf(app.workspace))
      .map((name) => app.read(name))
      .join("");
  const dying = { env: { NODE_OPTIONS: `--import=${new URL("die-midway.js", import.meta.url)}` } };

  const unasked = await app.cli(["rewind"]);
  expect(unasked.stdout).toMatch(/turn 1: Change them\n {2}restore +a\n {2}restore +b\n {2}leave +c/);
  expect(unasked.stdout).toMatch(/perhaps by you: a, b\n[\s\S]*Overwriting c would do this:\n.*\n {2}-P\n/);
  expect(unasked.stdout).not.toContain("missing");
  expect([unasked.code, unasked.stderr, contents()]).toEqual([2, expect.stringContaining("--yes"), "11P"]);

  expect((await app.cli(["rewind", "--yes"], dying)).signal).toBe("SIGKILL");
  expect([app.read("a"), app.read("b")]).toEqual(["0", "1"]);
  const undone = await app.cli(["rewind", "--undo", "--yes", "--json"]);
  expect([JSON.parse(undone.stdout).result.restored, contents()]).toEqual([["a"], "11P"]);

  await app.cli(["rewind", "--yes", "--files-only"], dying);
  const asking = app.spawn(["rewind", "--overwrite", "c"], { terminal: true });
  await asking.waitForOutput("Go ahead?");
  expect(asking.text).toMatch(/was cut short[\s\S]*conversation stays/);
  asking.type("y\r");
  expect([(await asking.waitForExit()).code, contents()]).toEqual([0, "000"]);

  await app.cli(["rewind", "--undo", "--yes"]);
  expect(contents()).toBe("11P");

  // A rewind of the conversation alone does not take the place of one whose files are half done.
  await app.cli(["rewind", "--yes"], dying);
  await app.cli(["rewind", "--yes", "--conversation-only"]);
  for (const _ of ["the conversation", "the files"]) await app.cli(["rewind", "--undo", "--yes"]);
  expect(contents()).toBe("11P");

  rmSync(join(app.home, "checkpoints"), { recursive: true });
  expect((await app.cli(["rewind"])).stdout).toContain("checkpoints are missing");
});

test("rewinds are undone in order after later turns, and what an undo overwrites can be had back too", async () => {
  await using app = await startApp({
    script: [
      write("one", "1"),
      say("Reply one"),
      write("two", "2"),
      say("Reply two"),
      write("two", "later"),
      say("Reply three"),
    ],
  });
  const id = await app.start("Task one", { mode: "yolo" });
  const params = { conversationId: id };
  const ended = (turn) =>
    app.waitForSnapshot(id, ({ conversation: { state } }) => state.turn === turn && state.lastOutcome);
  async function rewind(goal, overwrite = []) {
    const preview = await app.api.previewRewind({ params, body: goal });
    await app.api.rewind({ params, body: { goal, fingerprint: preview.fingerprint, overwrite } });
    return preview;
  }
  const state = async () => [
    (await app.snapshot(id)).conversation.state.turn,
    ...["one", "two"].map((name) => app.exists(name) && app.read(name)),
  ];
  await ended(1);
  await app.send(id, "Task two");
  await ended(2);

  await rewind({ turn: 2, what: "both" });
  await rewind({ turn: 1, what: "both" });
  await app.api.runShell({ params, body: { command: "ls" } });
  await ended(1);
  await app.send(id, "Task three");
  expect((await ended(2)).conversation.state.undoable).toMatchObject({ turn: 1 });

  expect(await rewind({ undo: true })).toMatchObject({ turns: 1, laterTurns: 2 });
  expect(await state()).toEqual([1, "1", "later"]);
  const { files } = await rewind({ undo: true }, ["two"]);
  expect(files).toMatchObject([{ conflict: "later_turn", diff: { patch: expect.stringMatching(/-later.*\+2/s) } }]);
  expect(await state()).toEqual([2, "1", "2"]);
  await expect(rewind({ undo: true })).rejects.toThrow("no rewind to undo");

  const listed = JSON.parse((await app.cli(["rewind", "--list", "--json"])).stdout);
  expect(listed.map(({ kind, turn, undone }) => `${kind} ${turn} ${undone}`)).toEqual([
    ...["undo 2 false", "undo 1 false", "rewind 1 true", "rewind 2 true"],
  ]);
  expect((await app.cli(["rewind", "--undo", listed[0].id.slice(0, 8), "--files-only", "--yes"])).code).toBe(0);
  expect(await state()).toEqual([2, "1", "later"]);
});

test("a rewind that cannot write its files keeps the turn, says so, and is tried again from the same place", async () => {
  await using app = await startApp({
    files: { a: "first a", b: "first b" },
    script: [say("Hello"), bash("echo x > a; echo x > b"), say("Done")],
  });
  const id = await app.start("Hi", { mode: "yolo" });
  await app.waitForEnd(id);
  await app.send(id, "Change them");
  await app.waitForSnapshot(id, ({ conversation: { state } }) => state.turn === 2 && state.lastOutcome);
  using database = new DatabaseSync(join(app.home, "checkpoints/checkpoints.db"));
  const swap = database.prepare("UPDATE blobs SET data = CAST(?2 AS BLOB) WHERE data = CAST(?1 AS BLOB)");
  async function rewind(...flags) {
    const { code } = await app.cli(["rewind", "--yes", ...flags]);
    const { turn, lastRewind } = (await app.snapshot(id)).conversation.state;
    return [code, turn, lastRewind?.unfinished, app.read("a")];
  }

  swap.run("first a", "damaged a");
  swap.run("first b", "damaged b");
  expect(await rewind()).toEqual([1, 2, undefined, "x\n"]);
  swap.run("damaged a", "first a");
  expect(await rewind()).toEqual([1, 2, "rewind", "first a"]);
  expect(await rewind("--keep", "b")).toEqual([0, 1, undefined, "first a"]);

  const params = { conversationId: id };
  const audit = (await app.api.getAudit({ params })).filter(({ kind }) => kind === "rewind");
  expect(audit.map(({ restored, left, failed }) => [restored, left, failed])).toEqual([
    [0, 2, true],
    [1, 1, true],
    [0, 1, undefined],
  ]);
  expect(await app.api.listRewinds({ params })).toMatchObject([{ restored: 1, unfinished: false }]);
});
