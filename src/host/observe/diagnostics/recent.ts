import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Event } from "../../../protocol/events.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Home } from "../../base/home.ts";
import type { RotationLimits } from "../../base/log/files.ts";
import { appendRotating, listRotated } from "../../base/log/files.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { restoreAdvice } from "../../store/backups.ts";
import { Inspection } from "../../store/inspection.ts";
import { MIGRATIONS } from "../../store/migrations.ts";
import { readFormat } from "../../store/open.ts";
import { diagnose, diagnoseEvent } from "./diagnose.ts";

const MAX_LISTED = 500;

const MENDED_BY: Record<string, Event["type"]> = {
  OUTCOME_UNKNOWN: "effect.resolved",
  PROTECTED_FILES_CHANGED: "alert.restored",
};

const FAULT_FILE_LIMITS: RotationLimits = { fileBytes: 256 * 1024, keptBytes: 256 * 1024 };

interface Sources {
  conversationId?: ConversationId;
  /** Faults that are not on any disk yet. */
  unwritten?: Diagnostic[];
  /** Hears that the database could not be read. The rest is listed all the same. */
  onUnreadable?(diagnostic: Diagnostic): void;
}

/** The latest first. Those of conversations are derived from their events, and so go when the conversation does. */
export function listRecent(home: Home, { conversationId, unwritten = [], onUnreadable }: Sources = {}): Diagnostic[] {
  let stored: Diagnostic[] = [];
  try {
    // First, because merely opening a file that has been emptied would delete its write-ahead log.
    const advise = (): string => restoreAdvice(home);
    readFormat(home.databaseFile, MIGRATIONS.length, advise);
    using inspection = new Inspection(home.databaseFile, advise);
    stored = diagnoseAll(inspection.troubles(MAX_LISTED, conversationId));
  } catch (error) {
    onUnreadable?.(diagnose(toFailure(error, "store")));
  }

  // A store that works again is told what ended the run.
  const keyOf = ({ correlationId, layer, code }: Diagnostic): string => `${correlationId} ${layer} ${code}`;
  const known = new Set(stored.map(keyOf));
  const faults = [...readFaults(home), ...unwritten]
    .filter((fault) => !known.has(keyOf(fault)))
    .filter((fault) => !conversationId || fault.conversationId === conversationId);

  return [...stored, ...faults].sort((one, other) => other.at - one.at).slice(0, MAX_LISTED);
}

function diagnoseAll(events: Event[]): Diagnostic[] {
  const keyOf = (type: string | undefined, event: Event): string =>
    "index" in event && "messageId" in event ? `${type} ${event.messageId} ${event.index}` : "";
  const happened = new Set(events.map((event) => keyOf(event.type, event)).filter(Boolean));

  return events.flatMap((event) =>
    diagnoseEvent(event).map((diagnostic) =>
      happened.has(keyOf(MENDED_BY[diagnostic.code], event)) ? { ...diagnostic, resolved: true } : diagnostic,
    ),
  );
}

/** It holds the faults that have no event: those of the store itself, and those outside any conversation. */
function faultFile(home: Home): string {
  return join(home.root, "faults.jsonl");
}

/** False if it could not be written, as on a full disk. */
export function appendFault(home: Home, diagnostic: Diagnostic): boolean {
  try {
    // The line break comes first, so that a line which a full disk cut short does not spoil the next.
    appendRotating(faultFile(home), `\n${JSON.stringify(diagnostic)}`, FAULT_FILE_LIMITS);
    return true;
  } catch {
    return false;
  }
}

function readFaults(home: Home): Diagnostic[] {
  const earlier = attempt(() => listRotated(faultFile(home)).reverse()) ?? [];
  return [...earlier, faultFile(home)]
    .flatMap((file) => attempt(() => readFileSync(file, "utf8").split("\n")) ?? [])
    .flatMap((line) => attempt(() => Diagnostic.parse(JSON.parse(line))) ?? []);
}
