import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openCheckpointDatabase } from "../../src/host/store/checkpoint-database.ts";
import { MIGRATIONS } from "../../src/host/store/migrations.ts";
import { startApp } from "../../src/testkit/app.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { notices, turn } from "../extensions/bench.ts";
import { resume, statesOf } from "../recovery/steps.ts";
import { makeHome, withStore } from "../store/home.ts";
import { copyBuild } from "./copy.ts";
import { DATABASES, formatOf, HOMES, nameOfFormat, query, readFiles, unpackHome } from "./stored-home.ts";

const STORED = readdirSync(HOMES).sort((first, second) => first.localeCompare(second, "en", { numeric: true }));
const MAKE_ONE = "Store a home of this format: node test/release/make-home.ts";

const beginnings = ({ messages }) =>
  messages.filter(({ position }) => position === "right").map(({ content }) => content.content.split(" ")[0]);

function schemasOf(root) {
  const sql = "SELECT name, sql FROM sqlite_schema ORDER BY name";
  return DATABASES.map((path) => query(join(root, path), sql));
}

function rowsOf(file) {
  const tables = query(file, "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'");
  return Object.fromEntries(tables.map(({ name }) => [name, query(file, `SELECT * FROM ${name}`)]));
}

/** The folder round a home that has been opened by this source. */
function openedHome(fill = (_root) => {}) {
  const home = makeHome();
  const root = join(home.root, "..");
  fill(root);
  withStore(home, () => {});
  openCheckpointDatabase(join(root, DATABASES[1])).close();
  return root;
}

test("every format has a stored home, which an upgrade gives the very schema of a new one", () => {
  const fresh = openedHome();
  expect(STORED, MAKE_ONE).toContain(nameOfFormat(fresh));
  expect([...new Set(STORED.map((name) => Number(name.split("-")[1])))]).toEqual(MIGRATIONS.map((_, at) => at + 1));

  for (const name of STORED) {
    const upgraded = openedHome((root) => unpackHome(name, root));
    expect(schemasOf(upgraded), `A schema has changed without a migration from ${name}`).toEqual(schemasOf(fresh));
  }
});

test.each(STORED)("the home of %s replays with no effect, and can be read, rewound and continued", async (name) => {
  await using app = await startApp({ script: () => say("Welcome back.") });
  unpackHome(name, app.root);
  const files = readFiles(app.workspace);

  const replay = await app.cli(["doctor", "--replay", "--json"]);
  expect([replay.code, JSON.parse(replay.stdout)]).toMatchObject([0, { conversations: 4, diagnostics: [] }]);

  await app.serve();
  const ids = Object.fromEntries((await app.api.listConversations()).map(({ name, id }) => [name, id]));
  expect(beginnings(await app.snapshot(ids.Branches))).toEqual(["Orchard", "Plums", "Pears"]);
  expect(beginnings(await app.snapshot(ids["Branches (fork)"]))).toEqual(["Orchard"]);
  expect(await app.api.listJunctions({ params: { conversationId: ids.Branches } })).toMatchObject([
    { ways: [{ text: "Apples", active: false }, { active: true }] },
  ]);
  expect(JSON.stringify(await app.api.search({ query: { text: "果园" } }))).toContain(ids.Branches);
  expect(statesOf(await app.snapshot(ids.Tools))).toEqual(Array(4).fill("completed"));
  expect(statesOf(await app.waitForEnd(ids.Interrupted))).toEqual(["indeterminate", "not_started"]);
  expect([app.model.requests, readFiles(app.workspace)]).toEqual([[], files]);

  expect(notices(await turn(app, ids.Tools, "/pins"))).toContain("pins: Pinned: port 8080");
  const params = { conversationId: ids.Tools };
  const goal = { turn: 1, what: "files" };
  const { fingerprint } = await app.api.previewRewind({ params, body: goal });
  await app.api.rewind({ params, body: { goal, fingerprint } });
  expect([app.read("service.conf"), app.exists("check.log")]).toEqual(["workers = 4\n", false]);

  await turn(app, ids.Branches, "Quinces");
  expect(JSON.stringify(app.model.requests[0].messages)).toMatch(/talked about fruit.*Pears.*Quinces/);
  await resume(app, ids.Interrupted);
  await app.waitForEnd(ids.Interrupted);
  expect(app.model.requests[1].toolResults[0]).toContain("Do not repeat it");
  expect(app.read("log.txt")).toBe("once\n");
});

// No format has been released before this one. So this build plays the previous release, and a copy of it with one
// more migration plays the next.
test("after an upgrade the previous release refuses the home, and has all of it again after a restore", async () => {
  await using app = await startApp({ script: [say("Still here.")] });
  unpackHome(STORED.at(-1), app.root);
  const file = join(app.home, "belay.db");
  await app.cli(["effects"]);
  const before = rowsOf(file);

  const next = copyBuild(app);
  const migration = "ALTER TABLE conversations RENAME COLUMN name TO title; DELETE FROM agent_entries";
  const [chunk] = Object.entries(readFiles(next.path("dist/host"))).find(([, code]) =>
    code.includes("TABLE agent_leaves"),
  );
  next.change(`dist/host/${chunk}`, (code) => code.replace(/\}\)\s*$/, `;MIGRATIONS.push("${migration}")})`));

  const newerBackup = await next.cli(["backup"]);
  expect([newerBackup.code, formatOf(file)]).toEqual([0, MIGRATIONS.length + 1]);

  const bytes = readFileSync(file);
  const refusal = { code: 1, stderr: expect.stringMatching(/newer release.*belay restore/) };
  expect(await app.run(["Hi"])).toMatchObject(refusal);
  expect(readFileSync(file).equals(bytes)).toBe(true);

  const { stdout } = await app.cli(["restore"]);
  expect(stdout).toMatch(/^Restored .*-upgrade\.db/);
  expect(formatOf(/kept as (.+)\.\n/.exec(stdout)[1])).toBe(MIGRATIONS.length + 1);

  // A restore adds its warning to the conversation that was unfinished, and loses no row.
  const { conversations, ...history } = before;
  const after = rowsOf(file);
  for (const [table, rows] of Object.entries(history))
    expect(after[table], table).toEqual(expect.arrayContaining(rows));
  expect(after.conversations.map(({ name }) => name)).toEqual(conversations.map(({ name }) => name));

  const { id } = conversations.find(({ name }) => name === "Branches");
  expect((await app.run(["--conversation", id, "Quinces"])).stdout).toBe("Still here.\n");
  expect(JSON.stringify(app.model.requests[0].messages)).toMatch(/Pears.*Quinces/);
});
