import { dirname, join } from "node:path";
import type { Diagnostic, DoctorReport } from "../../../protocol/diagnostics.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { runProcess } from "../../sandbox/processes.ts";
import type { Store } from "../../store/store.ts";
import { diagnose, diagnoseEvent, logDiagnostic } from "./diagnose.ts";
import { appendFault, listRecent } from "./recent.ts";

const DOCTOR_TIMEOUT_MS = 10 * 60_000;
const MAX_UNWRITTEN = 100;
/** A fault that lasts is met again every second. */
const REPEAT_MS = 10 * 60_000;

export interface Diagnostics {
  list(conversationId?: ConversationId): Promise<Diagnostic[]>;
  /** For a fault that no event records. It never throws. */
  report(failure: Failure, conversationId?: ConversationId): void;
  runDoctor(): Promise<DoctorReport>;
  makeBundle(): Promise<Record<string, unknown>>;
  close(): void;
}

interface DiagnosticsParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  distFolder: string;
  store: Store;
  log: Log;
}

/** Only listens, until something goes wrong or somebody asks. */
export function openDiagnostics({ home, env, distFolder, store, log }: DiagnosticsParts): Diagnostics {
  const closing = new AbortController();
  const reportedAt = new Map<string, number>();
  let unwritten: Diagnostic[] = [];

  function write(): void {
    unwritten = unwritten.filter((fault) => !appendFault(home, fault)).slice(-MAX_UNWRITTEN);
  }

  function isRepeat(key: string): boolean {
    for (const [known, at] of reportedAt) if (Date.now() - at > REPEAT_MS) reportedAt.delete(known);
    if (reportedAt.has(key)) return true;
    reportedAt.set(key, Date.now());
    return false;
  }

  function report(failure: Failure, conversationId?: ConversationId): void {
    const run = conversationId && attempt(() => store.runs.last(conversationId));
    const runId = run?.outcome === null ? run.id : undefined;
    if (isRepeat(JSON.stringify([failure, conversationId, runId]))) return;

    const diagnostic = diagnose(failure, { conversationId, runId });
    logDiagnostic(log, diagnostic);
    unwritten.push(diagnostic);
    write();
  }

  /** Reading the whole database in the server's process would hold up every turn. */
  async function askDoctor<Reply>(...words: string[]): Promise<Reply> {
    const program = join(dirname(distFolder), "bin", "belay.js");
    const { output, failure } = await runProcess(process.execPath, [program, "doctor", ...words], {
      env,
      signal: AbortSignal.any([closing.signal, AbortSignal.timeout(DOCTOR_TIMEOUT_MS)]),
      // It has temporary folders to remove.
      killSignal: "SIGTERM",
    });

    // It exits with 1 when a check finds an error, so only its output says whether it ran.
    const reply = attempt(() => JSON.parse(output));
    if (reply) return reply;

    const message = `The checks could not be run: ${failure.slice(-500)}`;
    throw new BelayError({ layer: "host", code: "DOCTOR_FAILED", message, hint: 'Run "belay doctor" in a terminal.' });
  }

  store.feed.onOwnEvent((event) => {
    for (const diagnostic of diagnoseEvent(event)) {
      // A fork or an import copies notices with their times.
      if (event.at >= store.conversation(event.conversationId).createdAt) logDiagnostic(log, diagnostic);
    }
  });
  store.feed.onLive((live) => live.kind === "fault" && report(live.failure, live.conversationId));

  return {
    report,
    async list(conversationId) {
      const now: Diagnostic[] = [];
      write();

      const onUnreadable = (diagnostic: Diagnostic): void => {
        logDiagnostic(log, diagnostic);
        now.push(diagnostic);
      };
      const recent = listRecent(home, { conversationId, unwritten, onUnreadable });
      return [...now, ...recent];
    },
    runDoctor: () => askDoctor("--json"),
    makeBundle: () => askDoctor("--bundle", "-"),
    close() {
      closing.abort();
      write();
    },
  };
}
