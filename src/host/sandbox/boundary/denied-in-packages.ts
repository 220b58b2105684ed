import { join } from "node:path";
import { keyInView } from "../../base/view.ts";
import { inspect } from "../inspect.ts";
import { OPENS_NO_FILE, plainCommands } from "../protected-files/work-tree.ts";
import type { Command } from "../sandbox.ts";
import { searchTree } from "../tree-search.ts";

/** A rule such as `*secret*` is not meant for the code of a package. */
const CODE = /\.(?:[cm]?[jt]sx?|map|node|wasm)$/;
const MAY_REMOVE = /\brm\s[^;&|\n]*node_modules|\bgit clean\b/;
const ONLY_REMOVES = /^(?:rm|git clean) /;
/** A search that takes longer is good for a hundred times its length, or until a package is added or removed. */
const QUICK_MS = 5;
const KEPT_FOR = 100;
const MAX_KEPT = 16;

const latest = new Map<string, { stamp: string; found: string[]; goodUntil: number }>();

/** A masked file cannot be removed, so a command that only removes gets none there. An install runs scripts. */
export async function masksPackages({ script, boundary }: Command): Promise<boolean> {
  if (boundary.denials.length === 0 || !MAY_REMOVE.test(script)) return true;

  const lines = (await plainCommands(script)).map((words) => words.join(" "));
  return lines.length === 0 || !lines.every((line) => OPENS_NO_FILE.test(line) || ONLY_REMOVES.test(line));
}

/**
 * The denied files in some `node_modules`. A folder there is not denied for its name, as a rule for `config` or `dist`
 * would break most packages. `key` is equal for two searches whose `matches` does the same.
 */
export async function searchPackages(
  key: string,
  roots: string[],
  matches: (folder: string, name: string) => boolean,
): Promise<string[]> {
  const start = performance.now();
  const stamp = keyInView(JSON.stringify(roots.map((root) => [root, inspect(root)?.ctimeMs])));
  const earlier = latest.get(key);
  if (earlier?.stamp === stamp && start < earlier.goodUntil) return earlier.found;

  const found = await searchTree({
    key: `packages ${key}`,
    roots,
    skip: () => false,
    visit: (folder, entries = []) => ({
      found: entries
        .filter((entry) => entry.isFile() && !CODE.test(entry.name) && matches(folder, entry.name))
        .map(({ name }) => join(folder, name)),
      enter: entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)),
    }),
  });

  const end = performance.now();
  if (latest.size >= MAX_KEPT) latest.clear();
  latest.set(key, { stamp, found, goodUntil: end - start < QUICK_MS ? 0 : end + (end - start) * KEPT_FOR });
  return found;
}
