import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Diagnostic, type DoctorReport } from "../../../protocol/diagnostics.ts";
import type { Event } from "../../../protocol/events.ts";
import { BelayError, type Failure, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { appendRotating, listRotated } from "../../base/log/files.ts";
import type { Log } from "../../base/log/log.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { runProcess } from "../../sandbox/processes.ts";
import { restoreAdvice } from "../../store/backups.ts";
import { Inspection } from "../../store/inspection.ts";
import { MIGRATIONS } from "../../store/migrations.ts";
import { readFormat } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";
import { diagnose, diagnoseEvent, logDiagnostic } from "./diagnose.ts";

const DOCTOR_TIMEOUT_MS = 10 * 60_000;
const MAX_UNWRITTEN = 100;
/** A fault that lasts is met again every second. */
const REPEAT_MS = 10 * 60_000;
const MAX_LISTED = 500;

const MENDED_BY: Record<string, Event["type"]> = {
  OUTCOME_UNKNOWN: "effect.resolved",
  PROTECTED_FILES_CHANGED: "alert.restored",
};

const FAULT_FILE_LIMITS = { fileBytes: 256 * 1024, keptBytes: 256 * 1024 };

interface DiagnosticsParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  distFolder: string;
  store: Store;
  log: Log;
}

/** Only listens, until something goes wrong or somebody asks. */
export class Diagnostics {
  readonly #parts: DiagnosticsParts;
  readonly #closing = new AbortController();
  readonly #reportedAt = new Map<string, number>();
  #unwritten: Diagnostic[] = [];

  constructor(parts: DiagnosticsParts) {
    const { store, log } = parts;
    this.#parts = parts;

    store.feed.onOwnEvent((event) => {
      for (const diagnostic of event.subagent ? [] : diagnoseEvent(event)) {
        // A fork or an import copies notices with their times.
        if (event.at >= store.conversation(event.conversationId).createdAt) logDiagnostic(log, diagnostic);
      }
    });
    store.feed.onLive((live) => live.kind === "fault" && this.report(live.failure, live.conversationId));
  }

  /** For a fault that no event records. It never throws. */
  report(failure: Failure, conversationId?: ConversationId): void {
    const { store, log } = this.#parts;
    const run = conversationId && attempt(() => store.runs.last(conversationId));
    const runId = run?.outcome === null ? run.id : undefined;

    const key = JSON.stringify([failure, conversationId, runId]);
    for (const [known, at] of this.#reportedAt) if (Date.now() - at > REPEAT_MS) this.#reportedAt.delete(known);
    if (this.#reportedAt.has(key)) return;
    this.#reportedAt.set(key, Date.now());

    const diagnostic = diagnose(failure, { conversationId, runId });
    logDiagnostic(log, diagnostic);
    this.#unwritten.push(diagnostic);
    this.#write();
  }

  async list(conversationId?: ConversationId): Promise<Diagnostic[]> {
    this.#write();

    const unreadable: Diagnostic[] = [];
    const recent = listRecent(this.#parts.home, { conversationId, unwritten: this.#unwritten, unreadable });
    for (const diagnostic of unreadable) logDiagnostic(this.#parts.log, diagnostic);
    return [...unreadable, ...recent];
  }

  runDoctor(): Promise<DoctorReport> {
    return this.#askDoctor("--json");
  }

  makeBundle(): Promise<Record<string, unknown>> {
    return this.#askDoctor("--bundle", "-");
  }

  close(): void {
    this.#closing.abort();
    this.#write();
  }

  #write(): void {
    this.#unwritten = this.#unwritten.filter((fault) => !appendFault(this.#parts.home, fault)).slice(-MAX_UNWRITTEN);
  }

  /** Reading the whole database in the server's process would hold up every turn. */
  async #askDoctor<Reply>(...words: string[]): Promise<Reply> {
    const program = join(dirname(this.#parts.distFolder), "bin", "belay.js");
    const { output, failure } = await runProcess(process.execPath, [program, "doctor", ...words], {
      env: this.#parts.env,
      signal: AbortSignal.any([this.#closing.signal, AbortSignal.timeout(DOCTOR_TIMEOUT_MS)]),
      // It has temporary folders to remove.
      killSignal: "SIGTERM",
    });

    // It exits with 1 when a check finds an error, so only its output says whether it ran.
    const reply = attempt(() => JSON.parse(output));
    if (reply) return reply;

    const message = say("diagnostics.checksNotRun", { failure: failure.slice(-500) });
    throw new BelayError({ layer: "host", code: "DOCTOR_FAILED", message, hint: say("diagnostics.runDoctor") });
  }
}

interface Sources {
  conversationId?: ConversationId;
  /** Faults that are not on any disk yet. */
  unwritten?: Diagnostic[];
  /** Gets the reason, if the database cannot be read. The rest is listed all the same. */
  unreadable?: Diagnostic[];
}

/** The latest first. Those of conversations are derived from their events, and so go when the conversation does. */
export function listRecent(home: Home, { conversationId, unwritten = [], unreadable }: Sources = {}): Diagnostic[] {
  let stored: Diagnostic[] = [];
  try {
    // First, because merely opening a file that has been emptied would delete its write-ahead log.
    const advise = (): Text => restoreAdvice(home);
    readFormat(home.databaseFile, MIGRATIONS.length, advise);
    using inspection = new Inspection(home.databaseFile, advise);
    stored = diagnoseAll(inspection.troubles(MAX_LISTED, conversationId));
  } catch (error) {
    unreadable?.push(diagnose(toFailure(error, "store")));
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
function appendFault(home: Home, diagnostic: Diagnostic): boolean {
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
