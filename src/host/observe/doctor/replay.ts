import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { EffectState } from "../../../protocol/effects.ts";
import { Event, EventBody } from "../../../protocol/events.ts";
import { BelayError, messageOf, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId, MessageId, RunId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import { replayAll } from "../../../protocol/reducer/replay.ts";
import type { Home } from "../../base/home.ts";
import { restoreAdvice } from "../../store/backups.ts";
import { Inspection } from "../../store/inspection.ts";
import { MIGRATIONS } from "../../store/migrations.ts";
import { applyMigrations, isUnused, readFormat } from "../../store/open.ts";
import { diagnose } from "../diagnostics/diagnose.ts";
import { makeTemporaryFolder } from "./check.ts";

const LISTED_DIFFERENCES = 10;
const UNREADABLE_HINT = "Check BELAY_HOME, and that you can read what is in it.";
const DIFFERS_HINT =
  "If you have just upgraded, stay with the earlier release and report this. The home has not been changed.";
const COPY_TRIES = 20;
const WAL_HEADER_BYTES = 32;
const EVENTS_AT_ONCE = 2000;
const KNOWN_TYPES = new Set<string>(EventBody.options.map(({ shape }) => shape.type.value));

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
  const advise = (): Text => restoreAdvice(home);
  try {
    // This throws for a home that cannot be looked into, which must not pass for an empty one.
    if (statSync(home.root, { throwIfNoEntry: false })) readdirSync(home.root);
    if (isUnused(home)) return report;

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
    const message = failure.message.replaceAll(copy, () => home.databaseFile);
    report.diagnostics.push(diagnose({ hint: UNREADABLE_HINT, ...failure, message }));
  }
  return { ...report, ok: report.diagnostics.length === 0 };
}

function replayOne(stored: Inspection, conversationId: ConversationId, report: ReplayReport): void {
  function fail(code: string, message: string, detail: string): void {
    const failure = { layer: "store", code, message, hint: DIFFERS_HINT } as const;
    report.diagnostics.push(diagnose(failure, { conversationId, detail }));
  }

  try {
    const { events, differences } = compareConversation(stored, conversationId);
    report.events += events;
    if (differences.length === 0) return;

    const message = `The conversation ${conversationId} differs from its replay in ${countOf(differences.length, "place")}.`;
    fail("REPLAY_DIFFERS", message, differences.slice(0, LISTED_DIFFERENCES).join("\n"));
  } catch (error) {
    fail("REPLAY_FAILED", `The conversation ${conversationId} cannot be replayed.`, messageOf(error));
  }
}

/**
 * Copies a database as plain files, because SQLite writes beside one even to read it. Others may write meanwhile: all
 * that a checkpoint puts in the main file is also in the log, which is copied after it, unless the log began afresh.
 * Never call it in a process that has the database open: closing a file drops that process's locks on it.
 */
function copyUntouched(source: string, target: string): void {
  for (let tries = 0; tries < COPY_TRIES; tries++) {
    const before = stampOf(source);
    for (const suffix of ["", "-wal", "-journal"]) copyIfThere(source + suffix, target + suffix);
    if (stampOf(source) === before) return;
  }

  const message = `${source} kept changing while it was copied.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Try again when no turn is running." });
}

/** The log's header changes when it begins afresh. With no log, the main file must stay as it is. */
function stampOf(source: string): string {
  const header = Buffer.alloc(WAL_HEADER_BYTES);
  const length = unlessMissing(`${source}-wal`, (file) => {
    const descriptor = openSync(file, "r");
    const read = readSync(descriptor, header);
    closeSync(descriptor);
    return read;
  });
  if (length === WAL_HEADER_BYTES) return header.toString("hex");
  return String(statSync(source, { bigint: true, throwIfNoEntry: false })?.mtimeNs);
}

function copyIfThere(source: string, target: string): void {
  rmSync(target, { force: true });
  unlessMissing(source, () => {
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    chmodSync(target, 0o600);
  });
}

function unlessMissing<Result>(file: string, read: (file: string) => Result): Result | undefined {
  try {
    return read(file);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;

    const message = `Cannot copy ${file} to a temporary folder: ${messageOf(cause)}.`;
    const hint = "Check that it can be read. If the disk is full, set TMPDIR to a folder with room for it.";
    throw new BelayError({ layer: "store", code: "COPY_FAILED", message, hint }, { cause });
  }
}

/**
 * Replays one conversation, and holds every branch's messages, the runs, the approvals and the ledger against it. Each
 * difference names a row and a field, and never a value.
 */
function compareConversation(stored: Inspection, id: ConversationId): { events: number; differences: string[] } {
  const differences: string[] = [];
  let events = 0;
  const effects = new Map<string, EffectState>();

  function* readEvents(): Iterable<Event> {
    for (let seq = 0, more = true; more; ) {
      const page = stored.events.after(id, seq, EVENTS_AT_ONCE);
      more = page.length === EVENTS_AT_ONCE;
      for (const event of page) {
        seq = event.seq;
        events++;
        // A later release may have added types, which every reader passes over.
        const issue = KNOWN_TYPES.has(event.type) && Event.safeParse(event).error?.issues[0];
        if (issue) differences.push(`event ${seq} (${event.type}): ${z.core.toDotPath(issue.path)} is not valid`);
        if ("operationId" in event && event.operationId) {
          effects.set(event.operationId, event.type === "call.started" ? "started" : event.state);
        }
        yield event;
      }
    }
  }

  function compare(row: string, replayed: unknown, kept: unknown): void {
    const path = findDifference(replayed, kept);
    if (!path) return;

    if (replayed === undefined) differences.push(`${row}: no event makes it`);
    else if (kept === undefined) differences.push(`${row}: its row is missing`);
    else differences.push(`${row}: ${z.core.toDotPath(path) || "its state"} differs`);
  }

  const replayed = replayAll(readEvents());
  compare("the conversation", replayed?.conversation, stored.conversations.get(id));
  if (!replayed) return { events, differences };

  const { messages, runs, approvals } = replayed;
  for (const key of new Set([...messages.keys(), ...stored.idsIn("messages", id)] as MessageId[])) {
    compare(`message ${key}`, messages.get(key), stored.messages.get(key));
  }
  for (const key of new Set([...runs.keys(), ...stored.idsIn("runs", id)] as RunId[])) {
    compare(`run ${key}`, runs.get(key), stored.runs.get(key));
  }
  compare("the waiting approvals", approvals, stored.approvals.waiting(id));

  const rows = stored.ledger.list({ conversationId: id });
  const ledger = new Map<string, EffectState>(rows.map((row) => [row.operationId, row.state]));
  for (const key of new Set([...effects.keys(), ...ledger.keys()]))
    compare(`effect ${key}`, effects.get(key), ledger.get(key));
  return { events, differences };
}

/** The path of the first. A field that is undefined is the same as none, as it is once stored. */
function findDifference(one: unknown, other: unknown): string[] | undefined {
  if (!isRecord(one) || !isRecord(other)) return one === other ? undefined : [];

  for (const key of new Set([...Object.keys(one), ...Object.keys(other)])) {
    const below = findDifference(one[key], other[key]);
    if (below) return [key, ...below];
  }
  return undefined;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
