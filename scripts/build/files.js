import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

/** Holds locks, unfinished output and the record of what each part was built from. It is not shipped. */
export const workFolder = join(root, "dist", ".build");

/**
 * @param {string | Buffer} content
 * @returns {string}
 */
export function sha256(content) {
  return createHash("sha256").update(content).digest("hex");
}

/**
 * The hash of every file at or under `paths`, keyed by its path from `base`, in a stable order.
 * @param {string} base
 * @param {string[]} paths
 * @returns {Record<string, string>}
 */
export function hashFiles(base, paths) {
  /** @type {Record<string, string>} */
  const hashes = {};

  for (const path of [...paths].sort()) {
    const absolute = join(base, path);
    const stats = statSync(absolute, { throwIfNoEntry: false });

    if (stats?.isDirectory()) {
      const children = readdirSync(absolute).map((name) => `${path}/${name}`);
      Object.assign(hashes, hashFiles(base, children));
    } else if (stats?.isFile()) {
      hashes[path] = sha256(readFileSync(absolute));
    }
  }

  return hashes;
}

/** @returns {{ name: string, version: string, dependencies?: object, optionalDependencies?: object }} */
export function readPackage() {
  return JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
}
