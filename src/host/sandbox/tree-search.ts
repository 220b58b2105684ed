import type { Dirent } from "node:fs";
import { listEntries } from "../base/byte-paths.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { attempt, inspect, SETTLED_MS } from "./inspect.ts";

const MAX_REMEMBERED_SEARCHES = 16;

/** What a search makes of one folder: the paths that it wants, and the folders to go on in. */
export interface Listing {
  found: string[];
  enter: string[];
}

export interface TreeSearch {
  /** Equal for two searches whose `visit` does the same. */
  key: string;
  roots: string[];
  /** `entries` is missing for a folder that cannot be listed. */
  visit(folder: string, entries: Dirent[] | undefined): Listing;
  skip(folder: string): boolean;
}

type Remembered = Map<string, Listing & { stamp: string }>;

const searches = new Map<string, Remembered>();

/** It runs for each command, so it lists only the folders that have changed since the last time. It follows no link. */
export async function searchTree({ key, roots, visit, skip }: TreeSearch): Promise<string[]> {
  const before = searches.get(key);
  const now: Remembered = new Map();
  const found: string[] = [];
  const queue = [...roots];

  for (const [index, folder] of queue.entries()) {
    if (index % 32 === 31) await yieldToEventLoop();
    const stats = skip(folder) ? undefined : inspect(folder);
    if (!stats?.isDirectory()) continue;

    const stamp = `${stats.ino} ${stats.ctimeMs}`;
    let listing = before?.get(folder);
    if (listing?.stamp !== stamp) {
      const hasSettled = Date.now() - stats.ctimeMs > SETTLED_MS;
      const entries = attempt(() => listEntries(`${folder}/.`));
      listing = { ...visit(folder, entries), stamp: hasSettled ? stamp : "" };
    }
    now.set(folder, listing);
    for (const path of listing.found) found.push(path);
    for (const path of listing.enter) queue.push(path);
  }

  searches.delete(key);
  searches.set(key, now);
  if (searches.size > MAX_REMEMBERED_SEARCHES) searches.delete(searches.keys().next().value ?? "");
  return found;
}
