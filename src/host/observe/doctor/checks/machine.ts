import { accessSync, constants, statfsSync, statSync } from "node:fs";
import { messageOf } from "../../../../protocol/failure.ts";
import type { Home } from "../../../base/home.ts";
import { attempt } from "../../../sandbox/inspect.ts";
import { listBackups, restoreAdvice } from "../../../store/backups.ts";
import { Inspection, sqliteVersion } from "../../../store/inspection.ts";
import { MIGRATIONS } from "../../../store/migrations.ts";
import { isUnused, readFormat } from "../../../store/open.ts";
import type { Findings } from "../check.ts";
import { count } from "../check.ts";

const LOW_BYTES = 200 * 2 ** 20;
const FULL_BYTES = 2 ** 20;
const BACKUP_OVERDUE_MS = 3 * 24 * 60 * 60 * 1000;

/** The launcher has refused a Node that is too old, so what is left to go wrong is how this one was built. */
export function checkNode(findings: Findings): string {
  const node = `Node ${process.versions.node} on ${process.platform} ${process.arch}`;
  try {
    return `${node}, SQLite ${sqliteVersion()}`;
  } catch (error) {
    const message = `The SQLite of ${process.execPath} lacks full-text search (${messageOf(error)}).`;
    findings.add("error", { layer: "host", code: "BAD_NODE", message, hint: "Use a build of Node from nodejs.org." });
    return node;
  }
}

export function checkHome(findings: Findings, home: Home): string {
  try {
    accessSync(home.root, constants.R_OK | constants.W_OK);
  } catch (error) {
    const message = `Cannot write to ${home.root}: ${messageOf(error)}.`;
    findings.add("error", { layer: "store", code: "HOME_UNUSABLE", message, hint: "Check its owner and permissions." });
  }

  const { bavail, bsize } = statfsSync(home.root);
  const freeBytes = bavail * bsize;
  if (freeBytes < LOW_BYTES) {
    const [severity, code] =
      freeBytes < FULL_BYTES ? (["error", "DISK_FULL"] as const) : (["warning", "DISK_LOW"] as const);
    const message = `The disk that holds ${home.root} has ${formatBytes(freeBytes)} left.`;
    findings.add(severity, { layer: "store", code, message, hint: "Free some space." });
  }

  for (const file of [home.credentialsFile, home.mcpCredentialsFile]) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
    if (process.platform === "win32" || !(mode & 0o077)) continue;

    const message = `${file} is open to other users of this machine.`;
    findings.add("warning", { layer: "config", code: "KEYS_EXPOSED", message, hint: "Run chmod 600 on it." });
  }
  return `${home.root}, ${formatBytes(freeBytes)} free`;
}

function formatBytes(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MB` : `${(bytes / 2 ** 30).toFixed(1)} GB`;
}

/** Reads all of it, and neither upgrades nor recovers anything. */
export function checkDatabase(findings: Findings, home: Home): string {
  if (isUnused(home)) return "None yet. It is made at the first start";

  const file = home.databaseFile;
  const advise = (): string => restoreAdvice(home);
  const format = readFormat(file, MIGRATIONS.length, advise);
  using inspection = new Inspection(file, advise);
  inspection.checkWhole();

  if (!attempt(() => accessSync(file, constants.W_OK) ?? true)) {
    const message = `Cannot write to ${file}.`;
    findings.add("error", {
      layer: "store",
      code: "DATABASE_UNWRITABLE",
      message,
      hint: "Check its owner and permissions.",
    });
  }
  if (format < MIGRATIONS.length) {
    const message = `The next start upgrades the database from format ${format} to ${MIGRATIONS.length}, after a backup.`;
    const hint = '"belay doctor --replay" tries that on a copy.';
    findings.add("info", { layer: "store", code: "UPGRADE_DUE", message, hint });
  }

  for (const { tool, operationId, conversationId, runId, toolCallId } of inspection.ledger.list({
    state: "indeterminate",
  })) {
    const message = `Nobody can tell whether a call of ${tool} took effect, so every change in its conversation asks.`;
    const hint = `Check, then run: belay effects resolve ${operationId} done|not-done`;
    const failure = { layer: "recovery", code: "OUTCOME_UNKNOWN", message, hint } as const;
    findings.add("warning", failure, { conversationId, runId, toolCallId });
  }

  const [backup] = listBackups(home);
  const { size, mtimeMs } = statSync(file);
  const conversations = inspection.conversationIds().length;
  const since = backup?.takenAt ?? statSync(home.usedMarker, { throwIfNoEntry: false })?.mtimeMs ?? mtimeMs;
  if (conversations > 0 && mtimeMs - since > BACKUP_OVERDUE_MS) {
    const message = "The database has changed for days without a backup, although one is due each day.";
    findings.add("warning", {
      layer: "store",
      code: "BACKUP_OVERDUE",
      message,
      hint: '"belay backup" takes one, or says why not.',
    });
  }

  return [
    `Whole, format ${format}`,
    count(conversations, "conversation"),
    formatBytes(size),
    backup ? `last backup on ${new Date(backup.takenAt).toISOString().slice(0, 10)}` : "no backup yet",
  ].join(", ");
}
