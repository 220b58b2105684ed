import { cpSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { movePaths } from "../../src/host/base/paths.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { shell } from "../checkpoints/place.ts";

const ownFile = (home, id, name) => join(home, "conversations", id, "workspace", name);

/** One finished turn that wrote a.txt in a folder of the conversation's own. */
async function startWithOwnFolder() {
  const app = await startApp({ script: [write("a.txt", "A"), say("Done"), write("b.txt", "B"), say("Done")] });
  const id = await app.start("Go", { mode: "yolo", workspace: undefined });
  await app.waitForEnd(id);
  await app.stop();
  return { app, id };
}

test.each([
  ["/a/belay/x", "/b/a/belay/x"],
  ["/b/a/belay/x", "/b/a/belay/x"],
  ["see\n/a/belay/x and /a/belay", "see\n/b/a/belay/x and /b/a/belay"],
  ["/a/belay notes/x", "/a/belay notes/x"],
  ["/c/a/belay/x", "/c/a/belay/x"],
])("after a move, %j reads %j", (before, after) => {
  expect(movePaths(before, { from: ["/a/belay"], to: "/b/a/belay" })).toBe(after);
});

test("a short home's move leaves alone what only reads like a path into it", () => {
  const move = { from: ["/data"], to: "/srv/belay", only: ["conversations"] };
  const text = 'fetch("/data/items.json"); cat /data/conversations/1/a /data/conversations.csv "/data"';
  expect(movePaths(text, move)).toBe(text.replace("/data/conversations/", "/srv/belay/conversations/"));
});

test("a subfolder's conversation takes its repository along", async () => {
  await using app = await startApp({ script: [bash("rm ../top.txt"), say("Done")] });
  app.write({ "repo/top.txt": "top", "repo/pkg/a": "" });
  shell(app.workspace, app.env, "git init -q repo");
  await app.run(["--cwd", "repo/pkg", "--mode", "yolo", "Go"]);
  const [{ id }] = app.sql("SELECT id FROM conversations");
  renameSync(join(app.workspace, "repo"), join(app.workspace, "repo2"));

  expect((await app.cli(["conversations", "move", id, "repo2/pkg"])).code).toBe(0);
  expect(await app.cli(["rewind", "--conversation", id, "--yes"])).toMatchObject({ code: 0 });
  expect([app.exists("repo"), app.read("repo2/top.txt")]).toEqual([false, "top"]);
});

test("a copied home with no note of its place runs, rewinds and deletes without touching the old one", async () => {
  const started = await startWithOwnFolder();
  await using app = started.app;
  const { id } = started;
  const copy = `${app.home} "copy" $&`;
  cpSync(app.home, copy, { recursive: true });
  rmSync(join(copy, ".location"));
  const inCopy = (...args) => app.cli(args, { env: { BELAY_HOME: copy } });
  const present = (home) => ["a.txt", "b.txt"].filter((name) => existsSync(ownFile(home, id, name)));

  expect(await inCopy("run", "--conversation", id, "--mode", "yolo", "More")).toMatchObject({ code: 0 });
  expect([present(app.home), present(copy)]).toEqual([["a.txt"], ["a.txt", "b.txt"]]);
  expect(JSON.stringify(app.model.requests.at(-1))).not.toContain(`${app.home}/`);

  const refusal = { code: 2, stderr: expect.stringContaining("--yes") };
  expect(await inCopy("conversations", "delete", id)).toMatchObject(refusal);
  expect(await inCopy("rewind", "--conversation", id, "--turns", "2", "--yes")).toMatchObject({ code: 0 });
  expect([present(app.home), present(copy)]).toEqual([["a.txt"], []]);

  expect(await inCopy("conversations", "delete", id, "--yes")).toMatchObject({ code: 0 });
  expect([present(app.home), existsSync(join(copy, "conversations", id))]).toEqual([["a.txt"], false]);
});

test("a backup of all brings settings, keys, own files and checkpoints to a new home", async () => {
  const started = await startWithOwnFolder();
  await using app = started.app;
  const { id } = started;
  const [backup, other] = ["backup", "other"].map((name) => join(app.root, name));
  const inOther = (...args) => app.cli(args, { env: { BELAY_HOME: other } });
  app.write({ "../belay/credentials.json": '{"routes":{}}', "../other/config.json": "{}" });

  expect((await app.cli(["backup", "--all", backup])).stdout).toBe(`${backup}\n`);
  expect((await inOther("restore", backup)).stdout).toContain("config.json.replaced-");
  for (const name of ["config.json", "credentials.json"]) {
    expect(readFileSync(join(other, name))).toEqual(readFileSync(join(app.home, name)));
  }
  expect(readFileSync(ownFile(other, id, "a.txt"), "utf8")).toBe("A");

  expect(await inOther("rewind", "--conversation", id, "--yes")).toMatchObject({ code: 0 });
  expect([app.home, other].map((home) => existsSync(ownFile(home, id, "a.txt")))).toEqual([true, false]);
});

test("a conversation goes on in its renamed folder, and rewinds there", async () => {
  await using app = await startApp({ script: [write("a.txt", "A"), say("Done"), write("b.txt", "B"), say("Done")] });
  app.write({ "old/keep.txt": "" });
  await app.run(["--cwd", "old", "--mode", "yolo", "Go"]);
  const [{ id }] = app.sql("SELECT id FROM conversations");
  renameSync(join(app.workspace, "old"), join(app.workspace, "new"));

  expect((await app.run(["--conversation", id, "More"])).stderr).toContain("belay conversations move");
  expect((await app.cli(["conversations", "move", id, "nowhere"])).code).toBe(2);
  expect((await app.cli(["conversations", "move", id, "new", "--all"])).code).toBe(0);
  await app.run(["--cwd", "new", "--continue", "--mode", "yolo", "More"]);
  expect(app.read("new/b.txt")).toBe("B");
  expect(JSON.stringify(app.model.requests.at(-1))).toContain("The working folder has moved");

  expect(await app.cli(["rewind", "--conversation", id, "--turns", "3", "--yes"])).toMatchObject({ code: 0 });
  expect(["old", "new/a.txt", "new/b.txt", "new/keep.txt"].filter((path) => app.exists(path))).toEqual([
    "new/keep.txt",
  ]);
});
