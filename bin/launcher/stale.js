import { readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fingerprint, listTree } from "./fingerprint.js";
import { namesIn } from "./places.js";

const STAMP = ".stamp.json";

/** Some file systems keep times in steps of two seconds. */
const CLOCK_STEP_MS = 2000;

/**
 * What the build notes about each part.
 * @typedef {object} Stamp
 * @property {string[]} sources
 * @property {string} input The fingerprint of the sources.
 * @property {string} output The fingerprint of what was made of them.
 * @property {string[]} packages The folders of the libraries that it holds.
 */

/**
 * Holds locks, unfinished output and the stamps. It is not shipped, so only a checkout has one.
 * @param {string} root
 * @returns {string}
 */
export function buildFolder(root) {
  return join(root, "dist", ".build");
}

/**
 * @param {string} root
 * @param {string} part
 * @returns {string}
 */
export function stampFile(root, part) {
  return join(buildFolder(root), part + STAMP);
}

/**
 * @template Value
 * @param {string} path
 * @returns {Value | undefined}
 */
function readJson(path) {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}

/**
 * @param {string} root
 * @param {string} part
 * @returns {Stamp | undefined}
 */
export function readStamp(root, part) {
  return readJson(stampFile(root, part));
}

/**
 * @param {string} root
 * @returns {string[]}
 */
export function stampedParts(root) {
  return namesIn(buildFolder(root))
    .filter((name) => name.endsWith(STAMP))
    .map((name) => name.slice(0, -STAMP.length));
}

/**
 * A folder changes when a file is added to it. Unlike the date of modification, no copy can set this one back.
 * @param {string} root
 * @param {{ since: number, paths: string[] }} verdict
 * @returns {boolean}
 */
function isUntouched(root, { since, paths }) {
  const options = { throwIfNoEntry: false };

  return paths.every((path) => {
    const stats = statSync(`${root}/${path}`, options);
    return stats !== undefined && stats.ctimeMs < since;
  });
}

/**
 * The parts of a checkout's build that differ from their source. An installed package has none. Contents are read only
 * if something was touched since they were last found equal.
 * @param {string} root
 * @returns {string[]}
 */
export function staleParts(root) {
  const verdictFile = join(buildFolder(root), "fresh.json");
  /** @type {{ since: number, paths: string[] } | undefined} */
  const verdict = readJson(verdictFile);
  if (verdict && isUntouched(root, verdict)) {
    return [];
  }

  const since = Date.now() - CLOCK_STEP_MS;
  const stamps = stampedParts(root).map((part) => ({ part, sources: [], input: "", ...readStamp(root, part) }));
  const stale = stamps.filter(({ sources, input }) => fingerprint(root, sources) !== input);

  if (stamps.length > 0 && stale.length === 0) {
    const paths = [...new Set(stamps.flatMap(({ sources }) => listTree(root, sources)))];
    try {
      writeFileSync(`${verdictFile}.${process.pid}`, JSON.stringify({ since, paths }));
      renameSync(`${verdictFile}.${process.pid}`, verdictFile);
    } catch {
      // The next start is only slower.
    }
  }

  return stale.map(({ part }) => part);
}
