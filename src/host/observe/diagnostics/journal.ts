import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Home } from "../../base/home.ts";
import { appendRotating, listRotated, type RotationLimits } from "../../base/log/files.ts";
import { attempt } from "../../sandbox/inspect.ts";

/* The faults that have no event: those of the store itself, and those outside any conversation. */

const LIMITS: RotationLimits = { fileBytes: 256 * 1024, keptBytes: 256 * 1024 };

function fileOf(home: Home): string {
  return join(home.root, "faults.jsonl");
}

/** False if it could not be written, as on a full disk. */
export function appendFault(home: Home, diagnostic: Diagnostic): boolean {
  try {
    // The line break comes first, so that a line which a full disk cut short does not spoil the next.
    appendRotating(fileOf(home), `\n${JSON.stringify(diagnostic)}`, LIMITS);
    return true;
  } catch {
    return false;
  }
}

export function readFaults(home: Home): Diagnostic[] {
  const earlier = attempt(() => listRotated(fileOf(home)).reverse()) ?? [];
  return [...earlier, fileOf(home)]
    .flatMap((file) => attempt(() => readFileSync(file, "utf8").split("\n")) ?? [])
    .flatMap((line) => attempt(() => Diagnostic.parse(JSON.parse(line))) ?? []);
}
