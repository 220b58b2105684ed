import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { newestBackup, restoreDatabase } from "../../src/host/conversations/restore.ts";
import { keepDailyBackups, listBackups, takeBackup } from "../../src/host/store/backups.ts";
import { addConversation, failureOf, log, makeHome, namesIn, withStore } from "./home.ts";

const bytesOf = (file) => (existsSync(file) ? readFileSync(file).toString("base64") : undefined);
const dailyBackup = (home) => keepDailyBackups(home, log, () => true).close();

function usedHome() {
  const home = makeHome();
  withStore(home, (store) => addConversation(store, "Before"));
  const backup = takeBackup(home, "manual");
  withStore(home, (store) => addConversation(store, "After"));
  return { home, backup };
}

function spoilTable(file, table) {
  const database = new DatabaseSync(file);
  const { rootpage } = database.prepare("SELECT rootpage FROM sqlite_schema WHERE name = ?").get(table);
  database.close();
  writeFileSync(file, readFileSync(file).fill(0xab, (rootpage - 1) * 4096, rootpage * 4096));
}

function makeForeign(file, version) {
  rmSync(file);
  using database = new DatabaseSync(file);
  database.exec(`CREATE TABLE recipes (name); PRAGMA user_version = ${version}`);
}

test.each([
  ["garbage", (file) => writeFileSync(file, "not a database ".repeat(999))],
  ["an empty file", (file) => truncateSync(file, 0)],
  ["a file of one byte", (file) => truncateSync(file, 1)],
  ["half a file", (file) => truncateSync(file, 8 * 4096)],
  ["a file without its last bytes", (file) => truncateSync(file, statSync(file).size - 100)],
  ["a missing file", (file) => rmSync(file)],
  ["another program's database", (file) => makeForeign(file, 0)],
  ["another program's database with a version of its own", (file) => makeForeign(file, 77)],
])("%s is kept, explained and restored", (_, spoil) => {
  const { home, backup } = usedHome();
  spoil(home.databaseFile);
  const spoilt = bytesOf(home.databaseFile);

  const failure = failureOf(() => namesIn(home));
  expect(failure).toMatchObject({ code: "DATABASE_DAMAGED", hint: expect.stringContaining(backup) });
  expect(failure.hint).toContain('"belay restore"');
  expect(bytesOf(home.databaseFile)).toBe(spoilt);

  const { keptAs } = restoreDatabase(home, newestBackup(home), log);
  expect(keptAs && bytesOf(keptAs)).toBe(spoilt);
  expect(namesIn(home)).toEqual(["Before"]);
});

test("with no backup, only an explicit fresh start replaces the database, and its log is kept", () => {
  const home = makeHome();
  withStore(home, (store) => addConversation(store, "Lost"));
  rmSync(home.databaseFile);
  expect(failureOf(() => namesIn(home)).hint).toMatch(/no backup.*--fresh/);
  expect(failureOf(() => newestBackup(home)).code).toBe("NOT_FOUND");

  writeFileSync(home.databaseFile, "");
  writeFileSync(`${home.databaseFile}-wal`, "the last transactions");
  expect(failureOf(() => namesIn(home)).code).toBe("DATABASE_DAMAGED");

  const { keptAs } = restoreDatabase(home, undefined, log);
  expect(readFileSync(`${keptAs}-wal`, "utf8")).toBe("the last transactions");
  expect(namesIn(home)).toEqual([]);
});

test("damage deep inside is explained when it is met, and stops the next start", () => {
  const { home, backup } = usedHome();
  spoilTable(home.databaseFile, "effects");

  const failure = withStore(home, (store) => failureOf(() => store.ledger.list()));
  expect(failure).toMatchObject({ code: "DATABASE_DAMAGED", hint: expect.stringContaining(backup) });
  expect(failureOf(() => namesIn(home)).code).toBe("DATABASE_DAMAGED");

  restoreDatabase(home, backup, log);
  expect(namesIn(home)).toEqual(["Before"]);
});

test("a damaged backup is refused, with an older one named, and nothing changes", () => {
  const { home, backup } = usedHome();
  const newer = takeBackup(home, "manual");
  spoilTable(newer, "messages");

  expect(failureOf(() => restoreDatabase(home, newer, log)).hint).toContain(backup);
  expect(namesIn(home).sort()).toEqual(["After", "Before"]);
});

test("a daily backup is taken once a day, and the last three are kept", async () => {
  const { home, backup } = usedHome();
  rmSync(backup);
  for (const day of [1, 2, 3]) writeFileSync(join(home.backups, `2020-01-0${day}T00-00-00.000Z-daily.db`), "old");

  await Promise.all([dailyBackup(home), dailyBackup(home)]);
  await dailyBackup(home);

  const days = listBackups(home).map(({ takenAt }) => new Date(takenAt).toISOString().slice(0, 10));
  expect(days).toEqual([expect.not.stringContaining("2020"), "2020-01-03", "2020-01-02"]);
  restoreDatabase(home, newestBackup(home), log);
  expect(namesIn(home).sort()).toEqual(["After", "Before"]);
});

test.each([
  ["a spoilt page", (file) => spoilTable(file, "effects")],
  ["spoilt text", (file) => writeFileSync(file, readFileSync(file, "latin1").replaceAll('{"work', "??????"), "latin1")],
])("a daily backup that finds %s replaces no older one, and the next start says so", async (_, spoil) => {
  const { home, backup } = usedHome();
  rmSync(backup);
  const old = [1, 2, 3].map((day) => `2020-01-0${day}T00-00-00.000Z-daily.db`);
  for (const name of old) writeFileSync(join(home.backups, name), "old");
  spoil(home.databaseFile);

  await dailyBackup(home);

  expect(readdirSync(home.backups).sort()).toEqual(old);
  expect(failureOf(() => namesIn(home)).code).toBe("DATABASE_DAMAGED");
});

test.each([
  ["copied whole", () => {}, ["daily"]],
  ["refused if its text is spoilt", (database) => database.exec("UPDATE events SET data = '{'"), []],
  ["refused if a table is spoilt", (_, file) => spoilTable(file, "events"), []],
])("a database that is large enough for a thread of its own is %s", async (_, spoil, kinds) => {
  const home = makeHome();
  withStore(home, (store) => addConversation(store, "x".repeat(2 ** 21)));
  {
    using database = new DatabaseSync(home.databaseFile);
    spoil(database, home.databaseFile);
  }

  await dailyBackup(home);

  expect(listBackups(home).map(({ kind }) => kind)).toEqual(kinds);
  expect(readdirSync(home.backups)).toHaveLength(kinds.length);
  expect(existsSync(home.suspectMarker)).toBe(kinds.length === 0);
  for (const { file } of listBackups(home)) expect(statSync(file).size).toBeGreaterThan(2 ** 21);
});

test("the database, its side files and its backups are private", () => {
  const { home, backup } = usedHome();
  const files = ["", "-wal", "-shm"].map((suffix) => home.databaseFile + suffix);
  const openToOthers = (paths) => paths.filter((path) => statSync(path).mode & 0o077);
  expect(openToOthers([home.databaseFile, home.backups, backup])).toEqual([]);

  chmodSync(home.databaseFile, 0o644);
  expect(withStore(home, () => openToOthers(files))).toEqual([]);
});
