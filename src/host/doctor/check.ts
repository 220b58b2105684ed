import type { Check, CheckName, Diagnostic, Severity } from "../../protocol/diagnostics.ts";
import { type Failure, type Layer, toFailure } from "../../protocol/failure.ts";
import { type Circumstances, diagnose } from "../diagnostics/diagnose.ts";

/** What a check has found so far. It is kept even if the check then throws. */
export class Findings {
  readonly all: Diagnostic[] = [];

  add(severity: Severity, failure: Failure, circumstances?: Circumstances): void {
    this.all.push(diagnose(failure, { ...circumstances, severity }));
  }
}

/** Resolves with one line on what it saw. What it throws is an error of the check's layer. */
export type Examine = (findings: Findings) => string | Promise<string>;

/** Never rejects, so that one broken part hides no other. */
export async function runCheck(name: CheckName, layer: Layer, examine: Examine): Promise<Check> {
  const findings = new Findings();
  let summary = "Cannot be used";
  try {
    summary = await examine(findings);
  } catch (error) {
    findings.add("error", toFailure(error, layer));
  }

  const worst = (["error", "warning"] as const).find((level) =>
    findings.all.some(({ severity }) => severity === level),
  );
  return { name, status: worst ?? "ok", summary, diagnostics: findings.all };
}

export function skipped(name: CheckName, why: string): Check {
  return { name, status: "skipped", summary: `Not checked, because ${why}`, diagnostics: [] };
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
