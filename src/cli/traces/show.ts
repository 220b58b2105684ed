import { type Home, openHome } from "../../host/base/home.ts";
import { CaptureFolder } from "../../host/base/log/capture.ts";
import { readLog } from "../../host/base/log/files.ts";
import { openLog } from "../../host/base/log/log.ts";
import { findTarget, listRuns, readProblems, readTrace } from "../../host/observe/traces/reader.ts";
import { openDatabase } from "../../host/store/open.ts";
import { Store } from "../../host/store/store.ts";
import type { RunId } from "../../protocol/ids.ts";
import type { LogRecord, Trace, TraceTarget } from "../../protocol/traces.ts";
import { type Build, usageError, withHost } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import { formatRecords } from "./records.ts";
import { drawWaterfall } from "./waterfall.ts";

export interface ShowFlags {
  last: number;
  log?: boolean;
  content?: boolean;
  json?: boolean;
}

export async function show(build: Build, typed: string | undefined, flags: ShowFlags): Promise<void> {
  const home = openHome(process.env);
  let store: Store;
  try {
    store = new Store(openDatabase(home), openLog(home));
  } catch (error) {
    return showWithoutStore(home, typed, flags, error);
  }

  try {
    // A run that is open may be a dead process's, which a host closes as it starts.
    if (store.owners.all().length > 0) await withHost(build, { attended: false }, async () => {});
    const target = typed === undefined ? findLatest(store) : findTarget(home, store, typed);
    if (!target) return print([], [], flags);
    if (flags.content || flags.log || target.kind === "log") return showRecords(home, target, flags);

    const runIds = pickRuns(store, target, flags);
    const traces = runIds.map((runId) => readTrace(store, runId));
    print(
      traces,
      runIds.flatMap((runId) => readProblems(home, runId)),
      flags,
    );
  } finally {
    store.close();
  }
}

/** The log is most needed when the database does not open. */
function showWithoutStore(home: Home, typed: string | undefined, flags: ShowFlags, storeError: unknown): void {
  let target: TraceTarget;
  try {
    target = findTarget(home, undefined, typed ?? "");
  } catch {
    throw storeError;
  }
  printNotice("The database cannot be opened, so only the log is shown. See belay doctor.");
  showRecords(home, target, flags);
}

function findLatest(store: Store): TraceTarget | undefined {
  const [run] = store.runs.startingWith("", 1);
  return run && { kind: "run", conversationId: run.conversationId, runId: run.id };
}

function pickRuns(store: Store, target: Exclude<TraceTarget, { kind: "log" }>, { last }: ShowFlags): RunId[] {
  if (target.kind === "run") return [target.runId];

  const runs = listRuns(store, target.conversationId);
  if (runs.length > last) printNotice(`The last ${last} of ${runs.length} runs. --last shows more.`);
  return runs.slice(-last).map(({ runId }) => runId);
}

function showRecords(home: Home, target: TraceTarget, flags: ShowFlags): void {
  const id = target.kind === "log" ? target.id : target.kind === "run" ? target.runId : target.conversationId;
  if (flags.content) printContent(home, id);
  else print([], readLog(home, { id, limit: Number.POSITIVE_INFINITY }), flags);
}

function printContent(home: Home, id: string): void {
  const captured = new CaptureFolder(home).read(id);
  if (captured.length === 0) {
    throw usageError("No content is kept for it.", '"belay trace capture on" captures what runs from then on.');
  }
  for (const record of captured) process.stdout.write(jsonLine(record));
}

function print(traces: Trace[], records: LogRecord[], { json, log }: ShowFlags): void {
  const parts = traces.map((trace) => drawWaterfall(trace, process.stdout.columns || 100));
  if (records.length > 0) parts.push(formatRecords(records));

  if (json) process.stdout.write(jsonLine({ traces, records }));
  else if (parts.length > 0) process.stdout.write(parts.join("\n"));
  else printNotice(log ? "The log has no records of it." : "Nothing has run yet.");
}
