import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openCheckpointDatabase } from "../../src/host/broker/checkpoints/storage.ts";
import { MIGRATIONS } from "../../src/host/store/migrations.ts";
import { startApp } from "../../src/testkit/app.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { makeHome, withStore } from "../store/home.ts";
import { copyBuild } from "./copy.ts";
import { DATABASES, formatOf, HOMES, nameOfFormat, query, readFiles, unpackHome } from "./stored-home.ts";

const STORED = readdirSync(HOMES).sort((first, second) => first.localeCompare(second, "en", { numeric: true }));
const MAKE_ONE = "Store a home of this format: node test/release/make-home.ts";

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

// This build plays the previous release, and a copy of it with one more migration plays the next.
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

  // A restore adds its warning to the conversation that was unfinished, closes its card, drops the grants and pauses
  // the schedules. It loses no other row.
  const { conversations, approvals, grants, schedules, ...history } = before;
  const after = rowsOf(file);
  expect([approvals.length, after.approvals.length, grants.length, after.grants.length]).toEqual([1, 0, 1, 0]);
  expect(after.schedules).toEqual(schedules.map((row) => ({ ...row, paused: 1, next_at: null })));
  for (const [table, rows] of Object.entries(history))
    expect(after[table], table).toEqual(expect.arrayContaining(rows));
  expect(after.conversations.map(({ name }) => name)).toEqual(conversations.map(({ name }) => name));

  const { id } = conversations.find(({ name }) => name === "Branches");
  expect((await app.run(["--conversation", id, "Quinces"])).stdout).toBe("Still here.\n");
  expect(JSON.stringify(app.model.requests[0].messages)).toMatch(/Pears.*Quinces/);
});
