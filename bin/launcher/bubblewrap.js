import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder, findOnPath, installedPath, isProgram } from "./places.js";

export const bubblewrapAdvice =
  'Install the package "bubblewrap" (on Debian or Ubuntu: sudo apt-get install bubblewrap).';

/** @returns {string | undefined} */
export function findBubblewrap() {
  return findOnPath("bwrap") || [installedPath("bwrap")].find(isProgram);
}

/** @returns {Promise<string | undefined>} Its path, if it was installed. */
export async function offerBubblewrap() {
  const { spawnSync } = await import("node:child_process");
  const { offerInstall } = await import("./conda.js");

  console.error("Belay confines commands with bubblewrap, which is not installed.");

  return offerInstall({
    title: "bubblewrap",
    program: "bwrap",
    specification: "bubblewrap",
    works: (path) => spawnSync(path, ["--version"]).status === 0,
  });
}

/**
 * Belay also runs without bubblewrap, so an offer that came to nothing is remembered and not repeated.
 * @returns {Promise<string | undefined>}
 */
export async function offerBubblewrapOnce() {
  const reminder = join(cacheFolder(), "bubblewrap-skipped");

  if (existsSync(reminder)) {
    return undefined;
  }

  const installed = await offerBubblewrap();

  if (!installed) {
    console.error(`Going on without a sandbox: every command will ask first. ${bubblewrapAdvice}`);

    try {
      mkdirSync(cacheFolder(), { recursive: true });
      writeFileSync(reminder, "Delete this file, and Belay offers to install bubblewrap again.\n");
    } catch {
      // A cache that cannot be written costs only a repeat of the notice.
    }
  }

  return installed;
}
