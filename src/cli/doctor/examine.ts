import { existsSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { staleParts } from "../../../bin/launcher/stale.js";
import { shareUndici } from "../../host/models/network.ts";
import { makeBundle } from "../../host/observe/doctor/bundle.ts";
import { findHome, runDoctor } from "../../host/observe/doctor/doctor.ts";
import { timeStamp } from "../../host/store/backups.ts";
import type { Check, DoctorReport } from "../../protocol/diagnostics.ts";
import { messageOf } from "../../protocol/failure.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import { type Build, usageError } from "../command.ts";
import type { DoctorFlags } from "../commands/doctor.ts";
import { printLines, printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import { checkLines, recentLines } from "./lines.ts";

const STDOUT = "-";

export async function examine(build: Build, { json, bundle }: DoctorFlags): Promise<boolean> {
  const { env } = process;
  const file = bundle === true ? `belay-support-${timeStamp()}.json` : bundle;
  if (file === "") throw usageError("The file's name is empty.", "Name a file, or leave it out.");
  if (file && file !== STDOUT && existsSync(file)) throw usageError(`${resolve(file)} exists.`, "Name a new file.");

  await shareUndici();
  const forPerson = !json && file !== STDOUT;
  const onCheck = forPerson ? (check: Check) => printLines(checkLines(check)) : undefined;
  const report = await runDoctor({ ...build, env, onCheck, staleParts: staleParts(dirname(build.distFolder)) });

  if (forPerson) printLines([...recentLines(report.recent), "", verdict(report)]);
  else if (file !== STDOUT) process.stdout.write(jsonLine(report));

  if (file === STDOUT) process.stdout.write(jsonLine(makeBundle(report, findHome(env), env)));
  else if (file) save(resolve(file), makeBundle(report, findHome(env), env));
  return report.ok;
}

function verdict({ checks }: DoctorReport): string {
  const found = checks.flatMap(({ diagnostics }) => diagnostics);
  const errors = found.filter(({ severity }) => severity === "error").length;
  const warnings = found.filter(({ severity }) => severity === "warning").length;
  if (errors + warnings === 0) return `All ${checks.length} checks passed.`;
  return `The checks found ${countOf(errors, "error")} and ${countOf(warnings, "warning")}.`;
}

function save(file: string, bundle: object): void {
  try {
    writeFileSync(file, `${JSON.stringify(bundle, null, 2)}\n`, { mode: 0o600, flag: "wx" });
  } catch (error) {
    throw usageError(`Cannot write the bundle: ${messageOf(error)}.`, "Name a file in a folder that you can write to.");
  }
  printNotice(
    `Wrote ${file}. It has no keys, prompts or tool output, and is sent nowhere. Read it before you share it.`,
  );
}
