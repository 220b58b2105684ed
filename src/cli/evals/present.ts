import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { mergeShards, readRun, writeReport } from "../../evals/report/files.ts";
import {
  type Columns,
  DIFFERENCE_COLUMNS,
  type Report,
  SUMMARY_COLUMNS,
  TASK_COLUMNS,
  toReport,
} from "../../evals/report/report.ts";
import type { Run } from "../../evals/results.ts";
import { openHome } from "../../host/base/home.ts";
import { messageOf } from "../../protocol/failure.ts";
import { usageError } from "../command.ts";
import { EXIT } from "../exit.ts";
import { printList } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";

export interface ReportFlags {
  baseline?: string;
  out?: string;
  json?: boolean;
}

export async function report(paths: string[], flags: ReportFlags): Promise<void> {
  const run = mergeShards(await Promise.all(paths.map(readRun)));
  process.exitCode = await present(run, await prepareReport(flags), flags);
}

/** Finds what would spoil the report before any trial is paid for. Returns the baseline. */
export async function prepareReport({ baseline, out }: ReportFlags): Promise<Run | undefined> {
  const earlier = baseline === undefined ? undefined : await readRun(baseline);
  if (out === undefined) return earlier;

  if (baseline !== undefined && [resolve(out), resolve(out, "report.json")].includes(resolve(baseline))) {
    throw usageError("--out would overwrite the baseline.", "Give it another folder.");
  }
  await mkdir(out, { recursive: true }).catch((error) => {
    throw usageError(`Cannot use ${out} for the report: ${messageOf(error)}.`);
  });
  return earlier;
}

/** Returns the exit code. */
export async function present(run: Run, baseline: Run | undefined, { out, json }: ReportFlags): Promise<number> {
  const made = toReport(run, baseline);
  const stamp = `${new Date().toISOString().slice(0, 19).replaceAll(":", "-")}-${process.pid}`;
  const folder = out ?? join(openHome(process.env).root, "evals", stamp);
  await writeReport(made, folder);

  if (json) process.stdout.write(jsonLine(made));
  else printTables(made);
  printNotice(`Report: ${resolve(folder, "report.html")}`);
  return made.passed ? EXIT.finished : EXIT.failed;
}

function printTables({ title, tasks, summary, comparison, passed, verdict }: Report): void {
  const print = (line: string): void => void process.stdout.write(`${exactLine(line)}\n`);
  function printTable<Row>(columns: Columns<Row>, rows: Row[]): void {
    printList(rows, {}, "", columns);
    print("");
  }

  print(title);
  print("");
  printTable(TASK_COLUMNS, tasks);
  printTable(SUMMARY_COLUMNS, summary);
  if (comparison) printTable(DIFFERENCE_COLUMNS, comparison.differences);
  comparison?.notes.forEach(print);
  print(`${passed ? "PASSED" : "FAILED"}: ${verdict}`);
}
