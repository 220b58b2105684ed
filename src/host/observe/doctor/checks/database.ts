import { accessSync, constants, statSync } from "node:fs";
import type { Home } from "../../../base/home.ts";
import { attempt } from "../../../sandbox/inspect.ts";
import { listBackups, restoreAdvice } from "../../../store/backups.ts";
import { Inspection } from "../../../store/inspection.ts";
import { MIGRATIONS } from "../../../store/migrations.ts";
import { isUnused, readFormat } from "../../../store/open.ts";
import { count, type Findings } from "../check.ts";
import { formatBytes } from "./machine.ts";

const BACKUP_OVERDUE_MS = 3 * 24 * 60 * 60 * 1000;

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

  for (const { tool, operationId, conversationId, runId, toolCallId } of inspection.effects({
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
