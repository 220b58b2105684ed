import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Diagnostic } from "../../../../protocol/diagnostics.ts";
import { messageOf, toFailure } from "../../../../protocol/failure.ts";
import type { ConversationId } from "../../../../protocol/ids.ts";
import type { Home } from "../../../base/home.ts";
import { restoreAdvice } from "../../../store/backups.ts";
import { Inspection } from "../../../store/inspection.ts";
import { MIGRATIONS } from "../../../store/migrations.ts";
import { applyMigrations, isUnused, readFormat } from "../../../store/open.ts";
import { diagnose } from "../../diagnostics/diagnose.ts";
import { count } from "../check.ts";
import { makeTemporaryFolder } from "../temporary.ts";
import { compareConversation } from "./compare.ts";
import { copyUntouched } from "./copy.ts";

const LISTED_DIFFERENCES = 10;
const UNREADABLE_HINT = "Check BELAY_HOME, and that you can read what is in it.";
const HINT = "If you have just upgraded, stay with the earlier release and report this. The home has not been changed.";

export interface ReplayReport {
  ok: boolean;
  /** The home's, and this release's. The first is null if there is no database that can be read. */
  format: { stored: number | null; current: number };
  conversations: number;
  events: number;
  /** One for each conversation that differs, or one for a database that cannot be replayed. */
  diagnostics: Diagnostic[];
}

interface ReplayOptions {
  migrations?: readonly string[];
  onProgress?(done: number, all: number): void;
}

/** Works on a copy, which it upgrades as a start would. In the home it writes nothing, not even a log or a lock. */
export async function replayHome(
  home: Home,
  { migrations = MIGRATIONS, onProgress }: ReplayOptions = {},
): Promise<ReplayReport> {
  const format: ReplayReport["format"] = { stored: null, current: migrations.length };
  const report: ReplayReport = { ok: true, format, conversations: 0, events: 0, diagnostics: [] };

  using temporary = makeTemporaryFolder();
  const copy = join(temporary.path, "belay.db");
  const advise = (): string => restoreAdvice(home);
  try {
    if (hasNoDatabase(home)) return report;

    copyUntouched(home.databaseFile, copy);
    format.stored = readFormat(copy, migrations.length, advise);
    if (format.stored < migrations.length) applyMigrations(copy, migrations, format.stored);

    using stored = new Inspection(copy, advise);
    stored.checkWhole();
    const ids = stored.conversationIds();
    for (const id of ids) {
      replayOne(stored, id, report);
      report.conversations++;
      onProgress?.(report.conversations, ids.length);
      // Lets Ctrl-C through.
      await setImmediate();
    }
  } catch (error) {
    const failure = toFailure(error, "store");
    report.diagnostics.push(
      diagnose({
        hint: UNREADABLE_HINT,
        ...failure,
        message: failure.message.replaceAll(copy, () => home.databaseFile),
      }),
    );
  }
  return { ...report, ok: report.diagnostics.length === 0 };
}

/** Throws for a home that cannot be looked into, which must not pass for an empty one. */
function hasNoDatabase(home: Home): boolean {
  if (statSync(home.root, { throwIfNoEntry: false })) readdirSync(home.root);
  return isUnused(home);
}

function replayOne(stored: Inspection, conversationId: ConversationId, report: ReplayReport): void {
  function fail(code: string, message: string, detail: string): void {
    report.diagnostics.push(diagnose({ layer: "store", code, message, hint: HINT }, { conversationId, detail }));
  }

  try {
    const { events, differences } = compareConversation(stored, conversationId);
    report.events += events;
    if (differences.length === 0) return;

    const message = `The conversation ${conversationId} differs from its replay in ${count(differences.length, "place")}.`;
    fail("REPLAY_DIFFERS", message, differences.slice(0, LISTED_DIFFERENCES).join("\n"));
  } catch (error) {
    fail("REPLAY_FAILED", `The conversation ${conversationId} cannot be replayed.`, messageOf(error));
  }
}
