import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { listBackups } from "../../src/host/store/backups.ts";
import { MIGRATIONS } from "../../src/host/store/migrations.ts";
import { addConversation, failureOf, makeHome, namesIn, withStore } from "./home.ts";

const ADD_COLUMN = "ALTER TABLE conversations ADD COLUMN pinned INTEGER";

function shapeOf(file) {
  using database = new DatabaseSync(file, { readOnly: true });
  const row = database.prepare("SELECT * FROM conversations, pragma_user_version").get();
  return { name: row.name, extraMigrations: row.user_version - MIGRATIONS.length, hasColumn: "pinned" in row };
}

function usedHome() {
  const home = makeHome();
  withStore(home, (store) => addConversation(store, "Kept"));
  return home;
}

const BEFORE = { name: "Kept", extraMigrations: 0, hasColumn: false };

test("a migration is preceded by a backup, and the older release then leaves the file alone", () => {
  const home = usedHome();
  withStore(home, () => {}, [...MIGRATIONS, ADD_COLUMN]);

  expect(listBackups(home).map(({ kind, file }) => [kind, shapeOf(file)])).toEqual([["upgrade", BEFORE]]);
  expect(shapeOf(home.databaseFile)).toEqual({ name: "Kept", extraMigrations: 1, hasColumn: true });

  const bytes = readFileSync(home.databaseFile);
  expect(failureOf(() => namesIn(home)).code).toBe("DATABASE_TOO_NEW");
  expect(readFileSync(home.databaseFile).equals(bytes)).toBe(true);
});

test("a migration that fails changes nothing, nor do those before it", () => {
  const home = usedHome();
  const migrations = [...MIGRATIONS, ADD_COLUMN, "DELETE FROM conversations; DROP TABLE no_such_table"];

  expect(failureOf(() => withStore(home, () => {}, migrations)).code).toBe("MIGRATION_FAILED");
  expect(shapeOf(home.databaseFile)).toEqual(BEFORE);
  expect(namesIn(home)).toEqual(["Kept"]);
});

test("a migration waits until the other process has left", async () => {
  const home = usedHome();
  const source = (path) => JSON.stringify(new URL(`../../src/host/${path}`, import.meta.url));
  const program = `
    import { openDatabase } from ${source("store/open.ts")};
    import { tryLock } from ${source("base/locks.ts")};
    const home = ${JSON.stringify(home)};
    const database = openDatabase(home);
    console.log("open");
    const hasTurn = () => { using probe = tryLock(home.locks + "/opening.lock", "shared"); return !probe; };
    while (!hasTurn()) await new Promise((resolve) => setTimeout(resolve, 10));
    await new Promise((resolve) => setTimeout(resolve, 300));
    database.run("UPDATE conversations SET name = 'Written last'");
    database.close();`;
  const other = spawn(process.execPath, ["--input-type=module", "-e", program], { env: {} });
  onTestFinished(() => void other.kill());
  await once(other.stdout, "data");

  withStore(home, () => {}, [...MIGRATIONS, ADD_COLUMN]);

  expect(shapeOf(listBackups(home)[0].file)).toEqual({ ...BEFORE, name: "Written last" });
  expect(shapeOf(home.databaseFile).hasColumn).toBe(true);
});
