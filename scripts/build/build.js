import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hashFiles, readPackage, root, sha256 } from "./files.js";
import { parts } from "./parts.js";

export const partNames = Object.keys(parts);

const dist = join(root, "dist");
/** Holds unfinished output and the record of what each part was built from. It is not shipped. */
const work = join(dist, ".build");
const sharedSources = ["package.json", "package-lock.json", "tsconfig.json", "scripts/build"];

/**
 * Contents are compared, not dates, so switching branches or copying the folder cannot fool it.
 * @param {string} name
 * @param {import("./parts.js").Part} part
 * @returns {Promise<void>}
 */
async function buildIfChanged(name, part) {
  const output = join(dist, name);
  const stamp = join(work, `${name}.sha256`);
  const fingerprint = sha256(JSON.stringify(hashFiles(root, [...sharedSources, ...part.sources])));

  if (existsSync(output) && existsSync(stamp) && readFileSync(stamp, "utf8") === fingerprint) {
    return;
  }

  console.error(`Building the ${name}…`);
  const unfinished = join(work, `${name}-${process.pid}`);

  try {
    mkdirSync(unfinished, { recursive: true });
    await part.build(unfinished);

    rmSync(stamp, { force: true });
    rmSync(output, { recursive: true, force: true });
    renameSync(unfinished, output);
    writeFileSync(stamp, fingerprint);
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
}

/** @returns {void} */
function writeManifest() {
  const path = join(dist, "manifest.json");
  const worker = join(dist, "worker");
  const files = existsSync(worker) ? hashFiles(worker, readdirSync(worker)) : {};
  const manifest = { version: readPackage().version, worker: { entry: "main.js", files } };
  const text = `${JSON.stringify(manifest, null, 2)}\n`;

  if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    writeFileSync(path, text);
  }
}

/**
 * Builds the named parts where their inputs changed. A part that fails does not stop the others.
 * @param {string[]} names
 * @returns {Promise<boolean>} Whether all of them are now up to date.
 */
export async function build(names) {
  let succeeded = true;
  mkdirSync(work, { recursive: true });

  for (const [name, part] of Object.entries(parts).filter(([name]) => names.includes(name))) {
    try {
      await buildIfChanged(name, part);
    } catch (error) {
      console.error(`The ${name} did not build: ${error instanceof Error ? error.message : error}`);
      succeeded = false;
    }
  }

  writeManifest();
  return succeeded;
}
