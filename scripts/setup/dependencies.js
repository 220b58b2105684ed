import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { endLike, runChild } from "../../bin/launcher/child.js";
import { withLock } from "../../bin/launcher/lock.js";
import { SetupError } from "../../bin/launcher/setup-error.js";
import { root, workFolder } from "../build/files.js";

/** @typedef {{ version?: string, optional?: boolean, dev?: boolean, optionalDependencies?: Record<string, string> }} LockedPackage */

/**
 * @param {string} path
 * @returns {{ version?: string, packages?: Record<string, LockedPackage> } | undefined}
 */
function readJson(path) {
  try {
    return JSON.parse(readFileSync(join(root, path), "utf8"));
  } catch {
    return undefined;
  }
}

/** @returns {string[]} The folders of the installed packages that are not bundled, such as `node_modules/NAME`. */
export function runTimePackages() {
  return Object.entries(readJson("package-lock.json")?.packages ?? {})
    .filter(([path, locked]) => path !== "" && !locked.dev && existsSync(join(root, path)))
    .map(([path]) => path);
}

/** @returns {boolean} */
function matchLockfile() {
  const packages = readJson("package-lock.json")?.packages;
  // npm writes this record last, so an install that was cut short has none.
  const finished = existsSync(join(root, "node_modules/.package-lock.json"));

  if (!packages || !finished) {
    return false;
  }

  return Object.entries(packages).every(([path, wanted]) => {
    const installed = readJson(join(path, "package.json"));

    // Belay's own optional packages install on every system, and the type check needs them.
    const mayLack = wanted.optional && !packages[""]?.optionalDependencies?.[path.replace("node_modules/", "")];

    return path === "" || (installed ? installed.version === wanted.version : mayLack);
  });
}

/** @returns {Promise<void>} */
async function runNpmInstall() {
  const npm = process.env.npm_execpath;

  if (!npm) {
    throw new SetupError(`Dependencies are missing or out of date. Run "npm install" in ${root}`);
  }

  // No dependency needs its install script. The last three undo what an outer npm command may pass down.
  const flags = ["--ignore-scripts", "--no-save", "--no-audit", "--no-fund"];
  const overrides = ["--include=dev", "--global=false", "--dry-run=false"];

  console.error("Installing dependencies…");
  const ending = await runChild(process.execPath, [npm, "install", "--prefix", root, ...flags, ...overrides], {
    cwd: root,
    stdio: ["ignore", 2, 2],
  });

  if (ending.interruption) {
    endLike({ code: null, signal: ending.interruption });
  }

  if (ending.code !== 0) {
    throw new SetupError("The dependencies could not be installed. npm's reason is above.");
  }
}

/** @returns {Promise<void>} */
export async function ensureDependencies() {
  if (matchLockfile()) {
    return;
  }

  mkdirSync(workFolder, { recursive: true });
  await withLock(join(workFolder, "dependencies.lock"), "install the dependencies", async () => {
    if (!matchLockfile()) {
      await runNpmInstall();
    }
  });
}
