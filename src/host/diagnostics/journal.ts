import { appendFileSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { Diagnostic } from "../../protocol/diagnostics.ts";
import type { Home } from "../home/home.ts";
import { attempt } from "../sandbox/inspect.ts";

/* The faults that have no event: those of the store itself, and those outside any conversation. */

const MAX_FILE_BYTES = 256 * 1024;

function filesOf(home: Home): { present: string; earlier: string } {
  return { present: join(home.root, "faults.jsonl"), earlier: join(home.root, "faults.1.jsonl") };
}

/** False if it could not be written, as on a full disk. */
export function appendFault(home: Home, diagnostic: Diagnostic): boolean {
  const { present, earlier } = filesOf(home);
  try {
    if ((statSync(present, { throwIfNoEntry: false })?.size ?? 0) > MAX_FILE_BYTES) renameSync(present, earlier);
    // The line break comes first, so that a line which a full disk cut short does not spoil the next.
    appendFileSync(present, `\n${JSON.stringify(diagnostic)}`, { mode: 0o600 });
    return true;
  } catch {
    return false;
  }
}

export function readFaults(home: Home): Diagnostic[] {
  const { present, earlier } = filesOf(home);
  return [earlier, present]
    .flatMap((file) => attempt(() => readFileSync(file, "utf8").split("\n")) ?? [])
    .flatMap((line) => attempt(() => Diagnostic.parse(JSON.parse(line))) ?? []);
}
