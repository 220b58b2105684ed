import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Event } from "../../../protocol/events.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Home } from "../../base/home.ts";
import { restoreAdvice } from "../../store/backups.ts";
import { Inspection } from "../../store/inspection.ts";
import { MIGRATIONS } from "../../store/migrations.ts";
import { readFormat } from "../../store/open.ts";
import { diagnose } from "./diagnose.ts";
import { diagnoseEvent } from "./events.ts";
import { readFaults } from "./journal.ts";

const MAX_LISTED = 500;

const MENDED_BY: Record<string, Event["type"]> = {
  OUTCOME_UNKNOWN: "effect.resolved",
  PROTECTED_FILES_CHANGED: "alert.restored",
};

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
