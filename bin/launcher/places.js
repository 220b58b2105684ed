import { accessSync, constants, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";

/**
 * Belay's folder in the platform's cache. All of it can be deleted.
 * @returns {string}
 */
export function cacheFolder() {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;

  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) {
    return join(XDG_CACHE_HOME, "belay");
  }

  if (process.platform === "win32") {
    return join(LOCALAPPDATA || join(homedir(), "AppData", "Local"), "belay", "Cache");
  }

  return join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache", "belay");
}

/**
 * Where a program is once Belay has installed it.
 * @param {string} program
 * @returns {string}
 */
export function installedPath(program) {
  return join(cacheFolder(), program, "current", "bin", program);
}

/**
 * @param {string} path
 * @returns {boolean}
 */
export function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * @param {string} folder
 * @returns {string[]} Its entries' names, or none if it cannot be read.
 */
export function namesIn(folder) {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/**
 * Relative entries of PATH are passed over: they would run a file from whatever folder Belay was started in.
 * @param {string} program
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {string[]}
 */
export function allOnPath(program, env = process.env) {
  const file = process.platform === "win32" ? `${program}.exe` : program;

  return (env.PATH || "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, file))
    .filter(isProgram);
}

/**
 * @param {string} program
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {string | undefined}
 */
export function findOnPath(program, env) {
  return allOnPath(program, env)[0];
}
