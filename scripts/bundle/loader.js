// This file is shipped, as the `main.js` of the host.
const { readFileSync, mkdirSync, renameSync, writeFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { dirname } = process.getBuiltinModule("node:path");
const { Script } = process.getBuiltinModule("node:vm");
const { crc32 } = process.getBuiltinModule("node:zlib");

/** A cache starts with a checksum of the script and of itself, and with how many scripts its writer had run. */
const HEADER_BYTES = 8;

/**
 * @typedef {object} Loaded
 * @property {{ exports: object }} module
 * @property {import("node:vm").Script} script
 * @property {number} checksum
 * @property {number} breadth How many scripts the run that wrote its cache had loaded. Zero without a cache.
 */

/**
 * V8 checks that a cache is of its own version, but not that it is whole or belongs to this text.
 * @param {string} path
 * @param {number} checksum
 * @returns {Buffer | undefined}
 */
function readCache(path, checksum) {
  try {
    const cache = readFileSync(path);
    return cache.readUInt32LE(0) === crc32(cache.subarray(HEADER_BYTES), checksum) ? cache : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} path
 * @param {Loaded} loaded
 * @param {number} breadth
 * @returns {void}
 */
function writeCache(path, { script, checksum }, breadth) {
  const code = script.createCachedData();
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(crc32(code, checksum), 0);
  header.writeUInt32LE(breadth, 4);

  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, Buffer.concat([header, code]), { mode: 0o644 });
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // The next start is only slower.
  }
}

/**
 * Runs a script that lies beside this file. Node's own cache holds a module's top level alone. This one is taken at
 * the exit, so it holds every function that ran, and a run that reaches further into the program renews it.
 * @param {string} entry
 * @param {string | undefined} folder Where the compiled code is kept.
 * @returns {object} What the script exports.
 */
export function runScripts(entry, folder) {
  const requireOutside = createRequire(import.meta.url);
  /** @type {Map<string, Loaded>} */
  const scripts = new Map();

  /**
   * @param {string} name
   * @returns {object}
   */
  function load(name) {
    const known = scripts.get(name);
    if (known) return known.module.exports;

    const filename = `${import.meta.dirname}/${name}`;
    const source = readFileSync(filename);
    const checksum = crc32(source);
    const cache = folder ? readCache(`${folder}/${name}.cache`, checksum) : undefined;
    const script = new Script(source.toString(), { filename, cachedData: cache?.subarray(HEADER_BYTES) });
    const breadth = cache && !script.cachedDataRejected ? cache.readUInt32LE(4) : 0;

    const module = { exports: {} };
    scripts.set(name, { module, script, checksum, breadth });
    try {
      script.runInThisContext()(module, require, import.meta, filename);
    } catch (error) {
      scripts.delete(name);
      throw error;
    }
    return module.exports;
  }

  /** @type {(path: string) => object} */
  const require = (path) => (path.startsWith("./") ? load(path.slice("./".length)) : requireOutside(path));

  if (folder) {
    process.on("exit", () => {
      for (const [name, loaded] of scripts) {
        if (loaded.breadth < scripts.size) writeCache(`${folder}/${name}.cache`, loaded, scripts.size);
      }
    });
  }

  return load(entry);
}
