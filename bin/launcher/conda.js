import { spawnSync } from "node:child_process";
import {
  accessSync,
  closeSync,
  constants,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { basename, join } from "node:path";
import { endLike, runChild } from "./child.js";
import { withLock } from "./lock.js";
import { cacheFolder, findOnPath, installedPath, isProgram, namesIn } from "./places.js";
import { confirm } from "./terminal.js";

/**
 * @typedef {object} Package
 * @property {string} title Its name for people.
 * @property {string} program The file that it puts in `bin/`.
 * @property {string} specification What micromamba is asked for.
 * @property {(path: string) => boolean} works Whether the program at `path` is fit for use.
 */

/**
 * Old Nodes have no `fs.rmSync`.
 * @param {string} path
 * @returns {void}
 */
function remove(path) {
  spawnSync("/bin/rm", ["-rf", "--", path]);
}

/**
 * A conda environment cannot be moved, so each attempt gets a folder of its own, and the link `current` is pointed at
 * it only when it works. An attempt that was cut short is therefore never used.
 * @param {string} micromamba
 * @param {string} folder
 * @param {Package} wanted
 * @returns {Promise<void>}
 */
async function install(micromamba, folder, wanted) {
  for (const abandoned of namesIn(folder).filter((name) => name.startsWith("install-"))) {
    remove(join(folder, abandoned));
  }

  const attempt = mkdtempSync(join(folder, "install-"));
  const environment = join(attempt, "environment");
  const downloads = join(attempt, "downloads");
  const places = ["--root-prefix", downloads, "--prefix", environment];

  // Its account is long, and ends with advice that does not apply, so it is shown only after a failure.
  const log = join(attempt, "micromamba.log");
  const output = openSync(log, "w");
  const ending = await runChild(
    micromamba,
    ["create", "--yes", ...places, "--override-channels", "--channel", "conda-forge", wanted.specification],
    { stdio: ["ignore", output, output], env: { ...process.env, CONDA_PKGS_DIRS: join(downloads, "pkgs") } },
  ).finally(() => closeSync(output));

  if (ending.interruption) {
    remove(attempt);
    endLike({ code: null, signal: ending.interruption });
  }

  if (ending.code !== 0 || !wanted.works(join(environment, "bin", wanted.program))) {
    process.stderr.write(readFileSync(log));
    remove(attempt);
    throw new Error(ending.code === 0 ? "the installed program does not run" : "micromamba failed");
  }

  remove(downloads);
  symlinkSync(join(basename(attempt), "environment"), join(attempt, "link"));
  renameSync(join(attempt, "link"), join(folder, "current"));
}

/**
 * Installs a program from conda-forge into Belay's cache, if micromamba is there and the person does not decline.
 * @param {Package} wanted
 * @returns {Promise<string | undefined>} The program's path, if it was installed.
 */
export async function offerInstall(wanted) {
  const micromamba = findOnPath("micromamba") || [process.env.MAMBA_EXE || ""].find(isProgram);

  if (!micromamba || process.platform === "win32") {
    return undefined;
  }

  const folder = join(cacheFolder(), wanted.program);
  const path = installedPath(wanted.program);
  const what = `${wanted.title} from conda-forge into ${folder}`;

  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);

    if (!confirm(`Install ${what}?`)) {
      return undefined;
    }

    await withLock(join(folder, "lock"), `install ${wanted.title}`, async () => {
      if (!wanted.works(path)) {
        console.error(`Installing ${what}. This happens once.`);
        await install(micromamba, folder, wanted);
      }
    });

    return path;
  } catch (error) {
    console.error(`Could not install ${wanted.title}: ${error instanceof Error ? error.message : error}.`);
    return undefined;
  }
}
