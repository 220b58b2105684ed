import { join, relative, sep } from "node:path";
import fuzzysort, { type Snapshot } from "fuzzysort";
import { LRUCache } from "lru-cache";
import type { FileMatches } from "../../protocol/files.ts";
import { isWithin } from "../base/paths.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import { isOffLimits } from "../tools/files/names.ts";
import { openFolder } from "../tools/files/open.ts";
import { ripgrep, walkFlags } from "../tools/files/ripgrep.ts";

const MAX_FILES = 200_000;
const MAX_WALK_MS = 5000;
const DEFAULT_LIMIT = 30;

/** One walk serves the keystrokes of one search. */
const FRESH_MS = 5000;

export interface NameQuery {
  text: string;
  limit?: number;
}

interface Index {
  /** Those nearest the top first. */
  paths: string[];
  prepared: Snapshot;
  complete: boolean;
}

const indexes = new LRUCache<string, Index, Boundary>({
  max: 2,
  ttl: FRESH_MS,
  ttlAutopurge: true,
  ignoreFetchAbort: true,
  fetchMethod: (_workspace, _stale, { context }) => buildIndex(context),
});

/** Finds files of a boundary's workspace by fuzzy name. */
export async function findFiles(boundary: Boundary, { text, limit = DEFAULT_LIMIT }: NameQuery): Promise<FileMatches> {
  const { paths, prepared, complete } = await indexes.forceFetch(boundary.workspace, { context: boundary });
  if (text.trim() === "") return { matches: paths.slice(0, limit).map((path) => ({ path, indexes: [] })), complete };

  const found = fuzzysort.go(text, prepared, { limit, threshold: 0 });
  return { matches: found.map(({ target, indexes }) => ({ path: target, indexes: [...indexes] })), complete };
}

async function buildIndex(boundary: Boundary): Promise<Index> {
  const { workspace } = boundary;
  await using folder = await openFolder(workspace);

  const hidden = boundary.hidden.filter((path) => isWithin(workspace, path) || isWithin(path, workspace));
  const nearby = { ...boundary, hidden };
  const deadline = Date.now() + MAX_WALK_MS;
  const byDepth: string[][] = [];
  let count = 0;
  let complete = true;

  function take(record = ""): boolean {
    const path = join(workspace, record);
    if (isOffLimits(nearby, path)) return true;

    const parts = relative(workspace, path).split(sep);
    const level = byDepth[parts.length] ?? [];
    level.push(parts.join("/"));
    byDepth[parts.length] = level;
    complete = ++count < MAX_FILES && Date.now() < deadline;
    return complete;
  }

  const flags = ["--files", "--null", ...walkFlags(workspace, boundary)];
  const { signal } = new AbortController();
  const notes = await ripgrep({ flags, source: folder.anchor, separator: "\0", signal, take });

  const paths = byDepth.flat();
  return { paths, prepared: fuzzysort.snapshot(paths), complete: complete && notes.length === 0 };
}
