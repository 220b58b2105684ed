import { appendFileSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { format, join, parse } from "node:path";

export interface RotationLimits {
  fileBytes: number;
  /** Of the rotated files together. */
  keptBytes: number;
}

/**
 * Any number of processes may do this at once, with no lock. Each text is one append to a file that is opened afresh,
 * and a full file is renamed to a name that nobody else takes. Two that rotate together only leave one file short.
 */
export function appendRotating(file: string, text: string, { fileBytes, keptBytes }: RotationLimits): void {
  if (sizeOf(file) >= fileBytes) rotate(file, keptBytes);
  appendFileSync(file, text, { mode: 0o600 });
}

/** The latest first. */
export function listRotated(file: string): string[] {
  const { dir, name, ext } = parse(file);
  const rotated = new RegExp(`^${RegExp.escape(name)}\\.\\d{13}-[\\da-f]+${RegExp.escape(ext)}$`);
  return readdirSync(dir)
    .filter((found) => rotated.test(found))
    .sort()
    .reverse()
    .map((found) => join(dir, found));
}

function rotate(file: string, keptBytes: number): void {
  const { dir, name, ext } = parse(file);
  try {
    renameSync(file, format({ dir, name: `${name}.${Date.now()}-${crypto.randomUUID().slice(0, 8)}`, ext }));
  } catch {
    // Another process was first, or holds the file open on Windows. The next append looks again.
    return;
  }

  let newerBytes = 0;
  for (const older of listRotated(file)) {
    const bytes = sizeOf(older);
    if (newerBytes >= keptBytes) rmSync(older, { force: true });
    newerBytes += bytes;
  }
}

function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}
