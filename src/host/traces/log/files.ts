import { appendFileSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../home/home.ts";

export interface LogLimits {
  fileBytes: number;
  /** Of the rotated files together. */
  keptBytes: number;
}

const LIMITS: LogLimits = { fileBytes: 5 * 2 ** 20, keptBytes: 30 * 2 ** 20 };
const ROTATED = /^belay\.\d{13}-[\da-f]+\.log$/;

export function currentLog({ logs }: Pick<Home, "logs">): string {
  return join(logs, "belay.log");
}

/** The latest first. */
export function rotatedLogs({ logs }: Pick<Home, "logs">): string[] {
  const names = readdirSync(logs).filter((name) => ROTATED.test(name));
  return names
    .sort()
    .reverse()
    .map((name) => join(logs, name));
}

/**
 * Any number of processes may do this at once, with no lock. Each batch is one append to a file that is opened afresh,
 * and a full file is renamed to a name that nobody else takes. Two that rotate together only leave one file short.
 */
export function appendToLog(home: Pick<Home, "logs">, lines: string, limits = LIMITS): void {
  const file = currentLog(home);
  if (sizeOf(file) >= limits.fileBytes) rotate(home, limits);
  appendFileSync(file, lines, { mode: 0o600 });
}

function rotate(home: Pick<Home, "logs">, { keptBytes }: LogLimits): void {
  try {
    renameSync(currentLog(home), join(home.logs, `belay.${Date.now()}-${crypto.randomUUID().slice(0, 8)}.log`));
  } catch {
    // Another process was first, or holds the file open on Windows. The next batch looks again.
    return;
  }

  let newerBytes = 0;
  for (const file of rotatedLogs(home)) {
    const bytes = sizeOf(file);
    if (newerBytes >= keptBytes) rmSync(file, { force: true });
    newerBytes += bytes;
  }
}

function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}
