import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { limitFunction } from "p-limit";
import { BelayError, conflict } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Home } from "../base/home.ts";
import { tryLock } from "../base/locks.ts";
import type { Log } from "../base/log/log.ts";
import { createPrivate, Database, damaged, explain, FIND_DAMAGE, isDamage, mark, publish } from "./database.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const LOOK_EVERY_MS = 60_000;
const KEPT: Record<BackupKind, number> = { daily: 3, upgrade: 3, manual: Number.POSITIVE_INFINITY };

const COPY_THREAD = `
  const { parentPort, workerData: { source, target, findDamage } } = process.getBuiltinModule("node:worker_threads");
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  function query(file, sql, ...values) {
    using database = new DatabaseSync(file, { readOnly: true, timeout: 10000 });
    return database.prepare(sql).get(...values);
  }
  query(source, "VACUUM INTO ?", target);
  parentPort.postMessage(query(target, findDamage));`;

/** Below this, starting a thread takes longer than the copy. */
const SMALL_BYTES = 2 ** 21;

type BackupKind = "daily" | "manual" | "upgrade";

interface Backup {
  file: string;
  kind: BackupKind;
  takenAt: number;
}

const NAME = /^(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d\.\d{3})Z-(daily|manual|upgrade)\.db$/;

/** The present time, in a form that sorts and that every file system takes. */
export function timeStamp(): string {
  return new Date().toISOString().replaceAll(":", "-");
}

function newBackupFile(home: Home, kind: BackupKind): string {
  return join(home.backups, `${timeStamp()}-${kind}.db`);
}

/** The newest first. The time is in the name, because copying a home changes its files' dates. */
export function listBackups(home: Home): Backup[] {
  const names = existsSync(home.backups) ? readdirSync(home.backups).sort().reverse() : [];
  return names.flatMap((name) => {
    const [, day, hour, minute, second, kind] = NAME.exec(name) ?? [];
    const takenAt = Date.parse(`${day}T${hour}:${minute}:${second}Z`);
    return kind ? [{ file: join(home.backups, name), kind: kind as BackupKind, takenAt }] : [];
  });
}

/** What to do about a database that cannot be used. */
export function restoreAdvice(home: Home): Text {
  const [newest] = listBackups(home);
  const afresh = say("system.afresh");
  return newest
    ? say("system.restoreNewest", { file: newest.file, afresh })
    : say("system.noBackup", { backups: home.backups, afresh });
}

/** Returns the backup's path. It blocks the thread, and other processes may go on writing meanwhile. */
export function takeBackup(home: Home, kind: BackupKind, file = newBackupFile(home, kind)): string {
  if (existsSync(file)) throw conflict(`${file} exists.`, "Name a new file.");

  mkdirSync(home.backups, { recursive: true, mode: 0o700 });
  const draft = `${file}.partial`;
  copyChecked(home.databaseFile, draft, () => restoreAdvice(home));
  keep(home, kind, draft, file);
  return file;
}

/** Looks every minute, and once more on `close`, so that a person who only ever runs short commands has backups too. */
export function keepDailyBackups(home: Home, log: Log, hasContent: () => boolean): { close(): Promise<void> } {
  let retryAt = 0;

  async function backUpIfDue(): Promise<void> {
    try {
      if (Date.now() >= retryAt && isDue(home) && hasContent()) await takeDailyBackup(home);
    } catch (error) {
      retryAt = Date.now() + DAY_MS / 24;
      log.error({ err: error }, "could not take the daily backup");
    }
  }

  const look = limitFunction(backUpIfDue, { concurrency: 1 });
  const timer = setInterval(look, LOOK_EVERY_MS).unref();
  return {
    close() {
      clearInterval(timer);
      return look();
    },
  };
}

/** A backup from the future, after the clock was set back, must not put off all others until then. */
function isDue(home: Home): boolean {
  return !listBackups(home).some(({ takenAt }) => Math.abs(Date.now() - takenAt) < DAY_MS);
}

async function takeDailyBackup(home: Home): Promise<void> {
  using lock = tryLock(join(home.locks, "backup.lock"), "exclusive");
  if (!lock || !isDue(home)) return;

  mkdirSync(home.backups, { recursive: true, mode: 0o700 });
  const draft = join(home.backups, "daily.partial");
  const file = newBackupFile(home, "daily");
  try {
    await copyCheckedInThread(home.databaseFile, draft, () => restoreAdvice(home));
  } catch (error) {
    if (isDamage(error)) mark(home.suspectMarker);
    throw error;
  }
  keep(home, "daily", draft, file);
}

/** Gives a finished copy its name, and removes the oldest of its kind. */
function keep(home: Home, kind: BackupKind, draft: string, file: string): void {
  publish(draft, file);
  const ofKind = listBackups(home).filter((backup) => backup.kind === kind);
  for (const old of ofKind.slice(KEPT[kind])) rmSync(old.file, { force: true });
}

/** Makes a private, checked copy of `source` as it stands at one moment. A copy that fails is removed. */
export function copyChecked(source: string, target: string, advise: () => Text): void {
  try {
    createPrivate(target);
    using original = new Database(source, { readOnly: true, advise });
    original.run("VACUUM INTO ?", target);

    using copy = new Database(target, { readOnly: true, advise });
    copy.checkWhole();
  } catch (error) {
    throw giveUp(error, source, target, advise);
  }
}

/** As `copyChecked`, on another thread: SQLite's calls block, and a large database would hold up every turn. */
async function copyCheckedInThread(source: string, target: string, advise: () => Text): Promise<void> {
  const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (sizeOf(source) + sizeOf(`${source}-wal`) < SMALL_BYTES) return copyChecked(source, target, advise);

  try {
    createPrivate(target);
    const { Worker } = await import("node:worker_threads");
    const workerData = { source, target, findDamage: FIND_DAMAGE };
    const thread = new Worker(COPY_THREAD, { eval: true, execArgv: ["--no-warnings"], workerData });
    const [finding] = await once(thread, "message");
    if (finding) throw damaged(source, say("system.damagedBy", { problem: finding.problem }), advise());
  } catch (error) {
    throw giveUp(explain(error, source), source, target, advise);
  }
}

/** Damage is the source's, wherever it showed. Any other trouble is with writing the copy. */
function giveUp(error: unknown, source: string, target: string, advise: () => Text): BelayError {
  rmSync(target, { force: true });
  if (isDamage(error)) return damaged(source, say("system.damaged"), advise(), error);

  const { message } = ((error as Error).cause ?? error) as Error;
  const failure = { code: "COPY_FAILED", message: say("system.notCopied", { source, target, message }) };
  const hint = say("system.checkFolder");
  return new BelayError({ layer: "store", ...failure, hint }, { cause: error });
}
