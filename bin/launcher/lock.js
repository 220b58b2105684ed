import { readFileSync, statSync, unlinkSync, utimesSync, writeFileSync } from "node:fs";

const pollMs = 100;
const heartbeatMs = 2000;
/** Process ids are reused, so a holder must also keep touching the lock to count as alive. */
const abandonedAfterMs = 60000;

/**
 * Runs a step that can lose a race with another process.
 * @param {string} code The error that losing gives.
 * @param {() => void} step
 * @returns {boolean} Whether the step succeeded.
 */
function attempt(code, step) {
  try {
    step();
    return true;
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === code) {
      return false;
    }

    throw error;
  }
}

/**
 * @param {number} pid
 * @returns {boolean}
 */
function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/**
 * @param {string} path
 * @returns {void}
 */
function removeIfAbandoned(path) {
  const holder = Number(readFileSync(path, "utf8"));
  const silentMs = Date.now() - statSync(path).mtimeMs;

  if (silentMs > abandonedAfterMs || (holder > 0 && !isRunning(holder))) {
    unlinkSync(path);
  }
}

/**
 * Lets one process at a time do `work`. A dead holder's lock is taken over.
 * @template Result
 * @param {string} path
 * @param {string} task Completes "Waiting for another process to …".
 * @param {() => Promise<Result>} work
 * @returns {Promise<Result>}
 */
export async function withLock(path, task, work) {
  for (let tries = 1; !attempt("EEXIST", () => writeFileSync(path, `${process.pid}`, { flag: "wx" })); tries++) {
    if (tries === 2) {
      console.error(`Waiting for another process to ${task}…`);
    }

    // The pause comes first, so that a process that clears a dead holder's lock takes it at once.
    await new Promise((resolve) => setTimeout(resolve, pollMs * (1 + Math.random())));
    attempt("ENOENT", () => removeIfAbandoned(path));
  }

  const heartbeat = setInterval(() => attempt("ENOENT", () => utimesSync(path, new Date(), new Date())), heartbeatMs);

  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    attempt("ENOENT", () => unlinkSync(path));
  }
}
