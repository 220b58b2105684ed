import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { limitFunction } from "p-limit";
import { BelayError } from "../../../protocol/failure.ts";
import type { Home } from "../../base/home.ts";
import { tryLock } from "../../base/locks.ts";
import type { Log } from "../../base/log/log.ts";
import { isDamage } from "../errors.ts";
import { mark, publish } from "../files.ts";
import { type BackupKind, listBackups, newBackupFile, restoreAdvice } from "./catalogue.ts";
import { copyChecked, copyCheckedAside } from "./copy.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const LOOK_EVERY_MS = 60_000;
const KEPT: Record<BackupKind, number> = { daily: 3, upgrade: 3, manual: Number.POSITIVE_INFINITY };

/** Returns the backup's path. It blocks the thread, and other processes may go on writing meanwhile. */
export function takeBackup(home: Home, kind: BackupKind, file = newBackupFile(home, kind)): string {
  if (existsSync(file)) {
    throw new BelayError({ layer: "usage", code: "CONFLICT", message: `${file} exists.`, hint: "Name a new file." });
  }

  mkdirSync(home.backups, { recursive: true, mode: 0o700 });
  const draft = `${file}.partial`;
  copyChecked(home.databaseFile, draft, () => restoreAdvice(home));
  publish(draft, file);
  removeOldest(home, kind);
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
    await copyCheckedAside(home.databaseFile, draft, () => restoreAdvice(home));
  } catch (error) {
    if (isDamage(error)) mark(home.suspectMarker);
    throw error;
  }
  publish(draft, file);
  removeOldest(home, "daily");
}

function removeOldest(home: Home, kind: BackupKind): void {
  const ofKind = listBackups(home).filter((backup) => backup.kind === kind);
  for (const { file } of ofKind.slice(KEPT[kind])) rmSync(file, { force: true });
}
