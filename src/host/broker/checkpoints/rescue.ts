import { fstatSync } from "node:fs";
import { basename, relative, sep } from "node:path";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Handle } from "../../sandbox/inspect.ts";
import { classifyCommand } from "../policy/risk/command.ts";
import type { Entry } from "./entry.ts";
import type { Reader } from "./reader.ts";
import type { Oversized } from "./scan.ts";
import type { Limits } from "./snapshot.ts";

const MAX_HELD_FILES = 2000;
/** How many times the size limit a file may have that a command names. */
const NAMED_FILE_FACTOR = 10;
const TAKES_FOLDERS = /(?:^|[\s;&|(])(?:rm|mv|rimraf)\s/;

/** The files that had no copy before a call and were held open during it, and how much of them may be copied now. */
export interface Rescue {
  held: Map<string, Handle>;
  /** Those of them that were copied beforehand. Nothing names these copies yet, so they may be gone. */
  copied: Map<string, Entry>;
  bytes: number;
}

/** Those that the command names come first, then those outside ignored folders, and then the largest. */
export function chooseHeld(files: Oversized[], command = ""): Oversized[] {
  if (files.length <= MAX_HELD_FILES) return files;

  const rankOf = ({ path, isIgnored }: Oversized): number => (command.includes(basename(path)) ? 0 : isIgnored ? 2 : 1);
  const ranked = files.map((file) => ({ ...file, rank: rankOf(file) }));
  return ranked.sort((one, other) => one.rank - other.rank || other.bytes - one.bytes).slice(0, MAX_HELD_FILES);
}

/** Holding a file saves nothing if it is written over in place, so one that the command may write is copied now. */
export async function copyNamed(
  reader: Reader,
  limits: Limits,
  command: string,
  boundary: Boundary,
  rescue: Rescue,
): Promise<void> {
  const { workspace, writable, folders, lent } = boundary;
  const askedFor = writable.filter(
    (path) => ![...folders, ...lent].includes(path) && folders.some((folder) => isWithin(folder, path)),
  );
  const maxBytes = Math.min(NAMED_FILE_FACTOR * limits.maxFileBytes, reader.maxFileBytes);
  const words = new Set(TAKES_FOLDERS.test(command) ? command.split(/[\s/"';&|)]+/) : []);
  const isInNamedFolder = (path: string): boolean =>
    relative(workspace, path)
      .split(sep)
      .some((name) => words.has(name));
  const named = [...rescue.held].filter(
    ([path]) =>
      command.includes(basename(path)) || isInNamedFolder(path) || askedFor.some((place) => isWithin(place, path)),
  );
  if (named.length === 0 || (await classifyCommand(command)).risk === "read_only") return;

  for (const [path, handle] of named) {
    const { size } = fstatSync(handle.fd);
    const entry = size <= Math.min(maxBytes, rescue.bytes) && (await reader.readLarge(handle));
    if (!entry) continue;
    rescue.copied.set(path, entry);
    rescue.bytes -= size;
  }
}
