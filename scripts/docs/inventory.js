import { readFileSync } from "node:fs";
import { join } from "node:path";
import { partNames } from "../build/build.js";
import { readPackage, root } from "../build/files.js";
import { bundledLibraries } from "../build/notices.js";

/**
 * @typedef {object} Locked
 * @property {string} [version]
 * @property {string} [license]
 * @property {boolean} [dev]
 * @property {Record<string, string>} [dependencies]
 * @property {Record<string, string>} [optionalDependencies]
 */

/**
 * A package that reaches the person.
 * @typedef {object} Dependency
 * @property {string} name
 * @property {string} licence
 * @property {string[]} parts The bundles that hold it. With none, npm installs it.
 * @property {string | undefined} neededBy The nearest package in package.json that leads to it. None for those.
 */

/** @returns {Record<string, Locked>} By folder. */
export function readLockfile() {
  return JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8")).packages;
}

/**
 * As Node looks for it.
 * @param {Record<string, Locked>} locked
 * @param {string} from
 * @param {string} name
 * @returns {string}
 */
function resolveFolder(locked, from, name) {
  const nested = `${from}/node_modules/${name}`;
  if (locked[nested]) return nested;

  const parentEnd = from.lastIndexOf("/node_modules/");
  return parentEnd === -1 ? `node_modules/${name}` : resolveFolder(locked, from.slice(0, parentEnd), name);
}

/**
 * @param {Record<string, Locked>} locked
 * @param {string[]} direct
 * @returns {Map<string, string>} For each folder, the nearest of `direct` that leads to it.
 */
function traceOrigins(locked, direct) {
  const origins = new Map(direct.map((name) => [`node_modules/${name}`, name]));

  // The loop also visits what it adds.
  for (const [folder, origin] of origins) {
    for (const name of Object.keys({ ...locked[folder]?.dependencies, ...locked[folder]?.optionalDependencies })) {
      const next = resolveFolder(locked, folder, name);
      if (!origins.has(next)) origins.set(next, origin);
    }
  }
  return origins;
}

/**
 * What the last build put into the bundles, and what npm installs beside them.
 * @returns {Dependency[]}
 */
export function productionDependencies() {
  const locked = readLockfile();
  const installed = Object.entries(locked)
    .filter(([folder, { dev, version }]) => folder && version && !dev)
    .map(([folder, { license = "Not declared" }]) => ({
      folder,
      name: folder.replace(/.*node_modules\//, ""),
      licence: license,
      parts: /** @type {string[]} */ ([]),
    }));
  const all = [...bundledLibraries(partNames), ...installed];

  const { dependencies, optionalDependencies, devDependencies } = readPackage();
  const declared = Object.keys({ ...dependencies, ...optionalDependencies, ...devDependencies });
  const direct = declared.filter((name) => all.some(({ folder }) => folder === `node_modules/${name}`));
  const origins = new Map([...traceOrigins(locked, declared), ...traceOrigins(locked, direct)]);

  const listed = all.map(({ folder, name, licence, parts }) => {
    const isDirect = folder === `node_modules/${name}` && direct.includes(name);
    return { name, licence, parts, neededBy: isDirect ? undefined : (origins.get(folder) ?? "unknown") };
  });

  // A library may only pass on the code of those that it needs, and have none of its own in a bundle.
  const fronts = declared
    .filter((name) => !direct.includes(name))
    .map((name) => ({
      name,
      licence: locked[`node_modules/${name}`]?.license ?? "Not declared",
      parts: partNames.filter((part) =>
        listed.some(({ neededBy, parts }) => neededBy === name && parts.includes(part)),
      ),
      neededBy: undefined,
    }));

  return [...listed, ...fronts.filter(({ parts }) => parts.length > 0)];
}
