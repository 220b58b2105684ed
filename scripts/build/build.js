import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../../bin/launcher/lock.js";
import { hashFiles, readPackage, root, sha256, workFolder } from "./files.js";
import { parts } from "./parts.js";

export const partNames = Object.keys(parts);

const dist = join(root, "dist");
const manifestFile = join(dist, "manifest.json");
const sharedSources = ["package.json", "package-lock.json", "tsconfig.json", "scripts/build", "scripts/bundle"];

/**
 * @typedef {object} Job
 * @property {string} name
 * @property {import("./parts.js").Part} part
 * @property {string} fingerprint Of the part's inputs.
 * @property {string} stamp The file that holds the fingerprint of its last build.
 */

/**
 * Contents are compared, not dates, so switching branches or copying the folder cannot fool it.
 * @param {string[]} names
 * @returns {Job[]}
 */
function outdated(names) {
  return Object.entries(parts)
    .filter(([name]) => names.includes(name))
    .map(([name, part]) => ({
      name,
      part,
      fingerprint: sha256(JSON.stringify(hashFiles(root, [...sharedSources, ...part.sources]))),
      stamp: join(workFolder, `${name}.sha256`),
    }))
    .filter((job) => !existsSync(join(dist, job.name)) || readIfPresent(job.stamp) !== job.fingerprint);
}

/**
 * @param {string} path
 * @returns {string | undefined}
 */
function readIfPresent(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/**
 * The last good output stays until the new one is whole.
 * @param {Job} job
 * @returns {Promise<void>}
 */
async function buildPart({ name, part, fingerprint, stamp }) {
  const output = join(dist, name);
  const unfinished = join(workFolder, name);

  console.error(`Building the ${name}…`);
  rmSync(unfinished, { recursive: true, force: true });
  await part.build(unfinished);

  rmSync(stamp, { force: true });
  rmSync(output, { recursive: true, force: true });
  renameSync(unfinished, output);
  writeFileSync(stamp, fingerprint);
}

/**
 * @param {string} name
 * @returns {{ entry: string, files: Record<string, string> }}
 */
function describeWorker(name) {
  const folder = join(dist, name);
  return { entry: "main.js", files: existsSync(folder) ? hashFiles(folder, readdirSync(folder)) : {} };
}

/** @returns {string} */
function describeBuild() {
  const { version } = readPackage();
  const manifest = { version, worker: describeWorker("worker"), extended: describeWorker("extended") };

  return `${JSON.stringify(manifest, null, 2)}\n`;
}

/** @returns {boolean} */
export function isBuilt() {
  return outdated(partNames).length === 0 && existsSync(manifestFile);
}

/**
 * Builds the named parts where their inputs changed. A part that fails does not stop the others.
 * @param {string[]} names
 * @returns {Promise<boolean>} Whether all of them are now up to date.
 */
export async function build(names) {
  mkdirSync(workFolder, { recursive: true });

  return withLock(join(workFolder, "build.lock"), "finish building", async () => {
    const jobs = outdated(names);
    let succeeded = true;

    // Gone while parts change, so that a build that was cut short is not taken for a whole one.
    if (jobs.length > 0) {
      rmSync(manifestFile, { force: true });
    }

    for (const job of jobs) {
      try {
        await buildPart(job);
      } catch (error) {
        console.error(`The ${job.name} did not build: ${error instanceof Error ? error.message : error}`);
        succeeded = false;
      }
    }

    if (!existsSync(manifestFile)) {
      writeFileSync(manifestFile, describeBuild());
    }

    return succeeded;
  });
}
