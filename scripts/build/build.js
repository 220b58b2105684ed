import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fingerprint, hashFiles } from "../../bin/launcher/fingerprint.js";
import { withLock } from "../../bin/launcher/lock.js";
import { readStamp, staleParts, stampedParts, stampFile } from "../../bin/launcher/stale.js";
import { readPackage, root, workFolder } from "./files.js";
import { describeNotices } from "./notices.js";
import { parts } from "./parts.js";

export const partNames = Object.keys(parts);

const dist = join(root, "dist");
const manifestFile = join(dist, "manifest.json");
const noticesFile = join(dist, "THIRD-PARTY-NOTICES.txt");
const sharedSources = ["package.json", "package-lock.json", "tsconfig.json", "scripts/build", "scripts/bundle"];

/**
 * @typedef {object} Job
 * @property {string} name
 * @property {import("./parts.js").Part} part
 * @property {string[]} sources
 * @property {string} input The fingerprint of the sources.
 */

/**
 * Output that was changed or damaged is outdated too, so that building again mends it.
 * @param {string[]} names
 * @returns {Job[]}
 */
function outdated(names) {
  return Object.entries(parts)
    .filter(([name]) => names.includes(name))
    .map(([name, part]) => {
      const sources = [...sharedSources, ...part.sources];
      return { name, part, sources, input: fingerprint(root, sources) };
    })
    .filter(({ name, input }) => {
      const stamp = readStamp(root, name);
      return stamp?.input !== input || stamp.output !== fingerprint(dist, [name]);
    });
}

/**
 * The last good output stays until the new one is whole.
 * @param {Job} job
 * @returns {Promise<void>}
 */
async function buildPart({ name, part, sources, input }) {
  const output = join(dist, name);
  const unfinished = join(workFolder, name);

  console.error(`Building the ${name}…`);
  rmSync(unfinished, { recursive: true, force: true });
  const packages = [...new Set(await part.build(unfinished))];

  rmSync(output, { recursive: true, force: true });
  renameSync(unfinished, output);

  /** @type {import("../../bin/launcher/stale.js").Stamp} */
  const stamp = { sources, input, output: fingerprint(dist, [name]), packages };
  writeFileSync(stampFile(root, name), JSON.stringify(stamp));
}

/**
 * The stamp of a part that an older checkout had would make every build look stale.
 * @returns {void}
 */
function removeFormerParts() {
  for (const name of stampedParts(root).filter((stamped) => !partNames.includes(stamped))) {
    rmSync(join(dist, name), { recursive: true, force: true });
    rmSync(stampFile(root, name));
  }
}

/** @returns {string} */
function describeBuild() {
  const { version } = readPackage();
  const folder = join(dist, "extensions");
  const manifest = { version, extensions: existsSync(folder) ? hashFiles(folder, readdirSync(folder)) : {} };

  return `${JSON.stringify(manifest, null, 2)}\n`;
}

/** @returns {boolean} */
export function isBuilt() {
  return outdated(partNames).length === 0 && existsSync(manifestFile) && existsSync(noticesFile);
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

    removeFormerParts();

    for (const job of jobs) {
      try {
        await buildPart(job);
      } catch (error) {
        console.error(`The ${job.name} did not build: ${error instanceof Error ? error.message : error}`);
        succeeded = false;
      }
    }

    if (!existsSync(manifestFile) || !existsSync(noticesFile)) {
      writeFileSync(noticesFile, describeNotices(partNames));
      writeFileSync(manifestFile, describeBuild());
    }

    // Leaves its verdict for the next start.
    staleParts(root);

    return succeeded;
  });
}
