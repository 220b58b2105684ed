import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { Conversation, Run } from "../../protocol/conversations.ts";
import { BelayError, type Failure, failureText } from "../../protocol/failure.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { builtinHistory } from "../agents/builtin/history.ts";
import type { Home } from "../base/home.ts";
import { lockForOpening, takeSoleUse } from "../base/locks.ts";
import type { Log } from "../base/log/log.ts";
import { realPath } from "../base/paths.ts";
import { noticeEvent } from "../run/handle.ts";
import { closeLeftWaits } from "../run/waits.ts";
import { copyChecked, listBackups, restoreAdvice, timeStamp } from "../store/backups.ts";
import { createPrivate, DATABASE_SUFFIXES, Database, mark, publish } from "../store/database.ts";
import { MIGRATIONS } from "../store/migrations.ts";
import { applyMigrations, readFormat } from "../store/open.ts";
import { type Origin, Store } from "../store/store.ts";
import { restoreFiles } from "../store/whole-backup.ts";
import { findUnfinished } from "./closing.ts";

const RESTORED: Failure = worded({
  layer: "store",
  code: "RESTORED",
  message: say("system.restored"),
  hint: say("system.checkAfterRestore"),
});

const UNKNOWN =
  "This call had not ended when the backup was taken that this conversation was restored from. " +
  "It may have run since. Do not repeat it before you have checked what happened.";

const NOTE =
  "This conversation was restored from a backup. Work may have gone on afterwards that is not shown here, " +
  "including calls that are reported above as not run. Check the present state before you change anything.";

export interface Restored {
  /** The time of the last thing that the backup recorded. Absent if it recorded nothing. */
  upTo?: number;
  /** How many conversations may have gone on after the backup. */
  unfinished: number;
  /** Where the database that was replaced is now. */
  keptAs?: string;
  /** Where the other things are that a backup of the whole home replaced. */
  alsoKept?: string[];
}

/** After a rollback, those that the newer release took in its own format are passed over. */
export function newestBackup(home: Home): string {
  const backups = listBackups(home);
  const newest = backups.find(({ file }) => !isFromNewerRelease(file)) ?? backups[0];
  if (newest) return newest.file;
  throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: restoreAdvice(home) });
}

function isFromNewerRelease(file: string): boolean {
  try {
    readFormat(file, MIGRATIONS.length, () => "");
    return false;
  } catch (error) {
    return error instanceof BelayError && error.failure.code === "DATABASE_TOO_NEW";
  }
}

/**
 * Replaces the database with a backup, or with an empty one, and takes all else from a backup that is a folder.
 * Nothing is touched until the new one is ready.
 */
export function restoreDatabase(home: Home, source: string | undefined, log: Log, onWait?: () => void): Restored {
  const folder = source && statSync(source, { throwIfNoEntry: false })?.isDirectory() ? source : undefined;
  const backup = folder ? join(folder, basename(home.databaseFile)) : source;
  if (backup && realPath(backup) === realPath(home.databaseFile)) {
    const message = `${backup} is the database itself, not a backup.`;
    throw new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint: restoreAdvice(home) });
  }

  const draft = home.draftDatabaseFile;
  const advise = (): string => adviseOlder(home, backup);
  const format = backup ? readFormat(backup, MIGRATIONS.length, advise) : 0;

  using _opening = lockForOpening(home);
  using _soleUse = takeSoleUse(home, "restored", onWait);

  if (backup) copyChecked(backup, draft, advise);
  else createPrivate(draft);
  applyMigrations(draft, MIGRATIONS, format);

  const found = backup ? catchUp(draft, log) : { unfinished: 0 };
  // The backup may come from a home in another place, which the next start then looks for.
  rmSync(home.locationFile, { force: true });
  const alsoKept = folder ? restoreFiles(home, folder) : undefined;
  mark(home.usedMarker);
  const keptAs = setAside(home);
  publish(draft, home.databaseFile);
  rmSync(home.suspectMarker, { force: true });
  return { ...found, keptAs, alsoKept };
}

function catchUp(file: string, log: Log): Omit<Restored, "keptAs"> {
  const database = new Database(file);
  const store = new Store(database, log);
  try {
    const upTo = database.get<{ at: number }>("SELECT at FROM events ORDER BY seq DESC LIMIT 1")?.at;
    // Checkpoints and open windows still hold numbers from the lost period. The clock is safely beyond all of them.
    database.run("UPDATE sqlite_sequence SET seq = max(seq, CAST(? AS INTEGER)) WHERE name = 'events'", Date.now());
    return { upTo, unfinished: store.transaction(() => distrustUnfinished(store)) };
  } finally {
    store.close();
  }
}

/** The side files follow the database's new name, so that SQLite's own tools still find its last transactions. */
function setAside({ databaseFile }: Home): string | undefined {
  const keptAs = `${databaseFile}.replaced-${timeStamp()}`;
  const present = DATABASE_SUFFIXES.filter((suffix) => existsSync(databaseFile + suffix));
  for (const suffix of present) renameSync(databaseFile + suffix, keptAs + suffix);
  return present[0] === undefined ? undefined : keptAs + present[0];
}

function adviseOlder(home: Home, refused: string | undefined): string {
  const files = listBackups(home).map(({ file }) => file);
  const other = files[files.indexOf(refused ?? "") + 1];
  const way = other ? `Try another backup: belay restore "${other}"` : '"belay restore --fresh" starts with no backup.';
  return `Nothing was restored. ${way}`;
}

/**
 * Ordinary recovery trusts the ledger to be complete. In a backup it is not: whatever could still go on may have done
 * so. Returns how many conversations that is true of.
 */
function distrustUnfinished(store: Store): number {
  const awaitedJobs = store.jobs.cancelWaking();
  const unfinished = store.conversations
    .list({ withSubagents: true })
    .filter((conversation) => couldGoOn(conversation) || awaitedJobs.includes(conversation.id))
    .reverse();

  for (const { id: conversationId, type, state } of unfinished) {
    const origin = { conversationId };
    const run = store.runs.last(conversationId);
    if (run?.outcome === null) endRun(store, run, type);
    closeLeftWaits(store, conversationId, "restart");

    store.append(origin, { type: "conversation.changed", extra: { sessionMode: "default", allow: [] } });
    store.append(origin, { type: "note.added", text: NOTE });
    store.append(origin, { type: "resume.canceled" });

    // The conversation can go back only to a message of a run, so the notice joins the run that it follows.
    const runId = state.lastMessageId && store.messages.get(state.lastMessageId)?.runId;
    const content = failureText(RESTORED);
    if (runId) store.append({ ...origin, runId }, noticeEvent({ level: "warning", content }));
  }

  for (const { conversationId } of store.owners.all()) store.owners.delete(conversationId);
  // Any of them may have been revoked since.
  store.grants.deleteAll();
  resetChannels(store);
  // Any of them may have fired, or been removed, since.
  if (store.schedules.pauseAll()) {
    store.problems.set("restored schedules", say("away.schedules"), say("away.restoredPaused"));
  }
  return unfinished.length;
}

/** What waited may have been sent or taken since, and a pairing may have been ended. Each channel starts as a new one. */
function resetChannels(store: Store): void {
  for (const name of store.channels.names()) {
    const summary = say("away.pairAfterRestore", { name });
    if (store.channels.get(name)?.person)
      store.problems.set(`channel ${name} restored`, say("away.channel", { channel: name }), summary);
    store.channels.remove(name, "unknown");
  }
}

function couldGoOn({ status, state }: Conversation): boolean {
  return state.queue.length > 0 || (status !== "pending" && state.lastOutcome !== "finished");
}

function endRun(store: Store, { conversationId, id: runId, turn }: Run, agent: string): void {
  const origin: Origin = { conversationId, runId, turn };

  const { events, calls } = findUnfinished(store, conversationId, { outcome: "interrupted" });

  for (const event of events) store.append(origin, event);
  for (const { event } of calls) {
    if (event.operationId) store.append(origin, { ...event, state: "indeterminate", output: UNKNOWN });
    else store.append(origin, { ...event, state: "canceled", output: "The result was lost." });
  }

  if (agent === "builtin") builtinHistory(store).mend(conversationId);
  const end = { lastOutcome: "interrupted", agentPosition: store.entries.leaf(conversationId) } as const;
  store.append(origin, { type: "run.ended", outcome: "interrupted", end, failure: RESTORED });
}
