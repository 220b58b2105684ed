import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildFolder } from "../../bin/launcher/stale.js";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const workFolder = buildFolder(root);

/**
 * @typedef {object} Package
 * @property {string} name
 * @property {string} version
 * @property {string | { type: string }} [license]
 * @property {string | { name: string }} [author]
 * @property {Record<string, string>} [dependencies]
 * @property {Record<string, string>} [optionalDependencies]
 * @property {Record<string, string>} [devDependencies]
 */

/**
 * @param {string} folder From the root, such as `node_modules/NAME`. By default, Belay's own.
 * @returns {Package}
 */
export function readPackage(folder = ".") {
  return JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
}
