import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

/**
 * @param {string | Buffer} content
 * @returns {string}
 */
function sha256(content) {
  // An import would evaluate every lazy export of the module, also at the many starts that hash nothing.
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(content).digest("hex");
}

/**
 * Every file and folder at or under `paths`, from `base`, in a stable order. A folder's name ends in a slash.
 * @param {string} base
 * @param {string[]} paths
 * @returns {string[]}
 */
export function listTree(base, paths) {
  return [...paths].sort().flatMap((path) => {
    const stats = statSync(join(base, path), { throwIfNoEntry: false });
    if (!stats) return [];
    if (!stats.isDirectory()) return stats.isFile() ? [path] : [];

    // What editors and file managers leave behind is no part of a build.
    const names = readdirSync(join(base, path)).filter((name) => !/^\.|~$/.test(name));
    const children = names.map((name) => `${path}/${name}`);
    return [`${path}/`, ...listTree(base, children)];
  });
}

/**
 * The hash of every file at or under `paths`, keyed by its path from `base`.
 * @param {string} base
 * @param {string[]} paths
 * @returns {Record<string, string>}
 */
export function hashFiles(base, paths) {
  const files = listTree(base, paths).filter((path) => !path.endsWith("/"));

  return Object.fromEntries(files.map((path) => [path, sha256(readFileSync(join(base, path)))]));
}

/**
 * Contents count, not dates, so switching branches or copying the folder cannot fool it.
 * @param {string} base
 * @param {string[]} paths
 * @returns {string}
 */
export function fingerprint(base, paths) {
  return sha256(JSON.stringify(hashFiles(base, paths)));
}
