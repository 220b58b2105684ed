import { basename, join } from "node:path";
import { inspect } from "../../sandbox/inspect.ts";
import type { Copies } from "../checkpoints/copies.ts";
import { ABSENT, type Entry, foldersAbove } from "../checkpoints/entry.ts";
import { splitLines } from "../checkpoints/merge.ts";
import type { DraftRecorder } from "./recorder.ts";

/** Past this many, a file is not compared with the others line by line. */
export const MAX_COMPARED = 100;
const LEAST_SHARED_LINES = 0.5;

/** Where the person has put a file that the draft changed. */
export interface Move {
  path: string;
  yours: Entry;
  /** The folders above it, the outermost first. */
  folders: [path: string, entry: Entry][];
}

export function linesOf(copies: Copies, entry: Entry): Set<string> {
  return new Set(entry.kind === "file" && copies.has(entry.hash) ? splitLines(copies.read(entry.hash)) : []);
}

/** The first of those that share the most lines with it, if that is enough to be the same file. */
export function findMostAlike<Key>(lines: Set<string>, others: [Key, Set<string>][]): Key | undefined {
  return others
    .map(([key, other]) => ({ key, share: lines.intersection(other).size / Math.max(lines.size, other.size) }))
    .filter(({ share }) => share > LEAST_SHARED_LINES)
    .sort((one, other) => other.share - one.share)[0]?.key;
}

/**
 * For each file that is gone from the folder, the like one that has come or changed since the draft was made. That is a
 * guess, so no apply acts on it: only a handing over, which says so. Call it from outside the draft.
 */
export async function findPersonsMoves(
  recorder: DraftRecorder,
  folder: string,
  gone: { path: string; before: Entry }[],
): Promise<Map<string, Move>> {
  const moves = new Map<string, Move>();
  if (gone.length === 0) return moves;

  const touched = new Set(recorder.records.keys("touched"));
  const changed = await recorder.listChangedByPerson();
  const free = new Set(changed.filter((path) => !touched.has(path) && inspect(join(folder, path))?.isFile()));
  const known = new Map<string, Entry>();

  async function look(path: string): Promise<Entry> {
    if (!known.has(path)) known.set(path, await recorder.reader().look(join(folder, path)));
    recorder.copies.flush();
    return known.get(path) ?? ABSENT;
  }

  for (const { path: source, before } of gone) {
    const namesakes = [...free].filter((path) => basename(path) === basename(source));
    const others: [string, Set<string>][] = [];
    for (const path of [...new Set([...namesakes, ...free])].slice(0, MAX_COMPARED)) {
      others.push([path, linesOf(recorder.copies, await look(path))]);
    }

    const path = findMostAlike(linesOf(recorder.copies, before), others);
    if (path === undefined) continue;

    const folders: Move["folders"] = [];
    for (const above of foldersAbove(path).slice(0, -1).reverse()) folders.push([above, await look(above)]);
    moves.set(source, { path, yours: await look(path), folders });
    free.delete(path);
  }
  return moves;
}
