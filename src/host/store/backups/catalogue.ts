import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../base/home.ts";

export type BackupKind = "daily" | "manual" | "upgrade";

export interface Backup {
  file: string;
  kind: BackupKind;
  takenAt: number;
}

const NAME = /^(\d{4}-\d\d-\d\d)T(\d\d)-(\d\d)-(\d\d\.\d{3})Z-(daily|manual|upgrade)\.db$/;

/** The present time, in a form that sorts and that every file system takes. */
export function timeStamp(): string {
  return new Date().toISOString().replaceAll(":", "-");
}

export function newBackupFile(home: Home, kind: BackupKind): string {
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
export function restoreAdvice(home: Home): string {
  const [newest] = listBackups(home);
  const afresh = '"belay restore --fresh" starts with no conversations.';
  return newest
    ? `The newest backup is ${newest.file}. Run "belay restore" to go back to it; ${afresh}`
    : `There is no backup in ${home.backups}. "belay restore FILE" takes one from elsewhere; ${afresh}`;
}
