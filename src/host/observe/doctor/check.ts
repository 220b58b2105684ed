import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Check, CheckName, Diagnostic, Severity } from "../../../protocol/diagnostics.ts";
import type { Failure, Layer } from "../../../protocol/failure.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { Circumstances } from "../diagnostics/diagnose.ts";
import { diagnose } from "../diagnostics/diagnose.ts";

/** The usual advice for these is to continue a conversation, or to run this very command. */
const HINTS: Partial<Record<Layer, string>> = {
  config: "Mend the file, then check again.",
  store: "Check the file's permissions, and that its disk has space.",
  sandbox: "Install the sandbox again, and check BELAY_BWRAP if it is set.",
  bridge: "The worker runs in the sandbox, so mend that first. Otherwise install Belay again.",
};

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
    const failure = toFailure(error, layer);
    const hint = failure.layer === "bridge" ? undefined : failure.hint;
    findings.add("error", { ...failure, hint: hint ?? HINTS[failure.layer] });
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

/** Private to the user, outside Belay's home, and removed also when the process exits early. */
export function makeTemporaryFolder(): { path: string } & Disposable {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "belay-doctor-")));

  function remove(): void {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true });
  }

  process.on("exit", remove);
  return { path, [Symbol.dispose]: remove };
}
