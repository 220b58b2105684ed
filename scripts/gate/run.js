import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { root } from "../build/files.js";

const LIMIT_MS = 15 * 60_000;
const DETAIL_LINES = 25;

/** @typedef {{ succeeded: boolean, stdout: string, stderr: string }} Result */

/**
 * @param {string[]} args A script, from the root, and its arguments.
 * @param {NodeJS.ProcessEnv} env
 * @param {number} limitMs
 * @returns {Promise<Result>}
 */
export function runNode(args, env = process.env, limitMs = LIMIT_MS) {
  const options = { cwd: root, env, timeout: limitMs, maxBuffer: 2 ** 28 };

  return new Promise((resolve) => {
    const child = execFile(process.execPath, args, options, (error, stdout, stderr) =>
      resolve({ succeeded: !error, stdout, stderr }),
    );
    child.stdin?.end();
  });
}

/**
 * @template Value
 * @param {(folder: string) => Promise<Value>} work
 * @returns {Promise<Value>}
 */
export async function inScratchFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), "belay-gate-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * The built product, with a home of its own and no key.
 * @param {string[]} args
 * @returns {Promise<Result>}
 */
export function runBelay(args) {
  const { PATH, BELAY_BWRAP } = process.env;

  return inScratchFolder((folder) =>
    runNode(["bin/belay.js", ...args], { PATH, BELAY_BWRAP, HOME: folder, BELAY_HOME: join(folder, "belay") }),
  );
}

/**
 * @param {string} output
 * @returns {string}
 */
export function lastLines(output) {
  return stripVTControlCharacters(output).trim().split("\n").slice(-DETAIL_LINES).join("\n");
}
