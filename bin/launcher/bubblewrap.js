import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { allOnPath, cacheFolder, installedPath, isProgram } from "./places.js";

export const bubblewrapAdvice =
  'Install the package "bubblewrap" (on Debian or Ubuntu: sudo apt-get install bubblewrap).';

/** @returns {string | undefined} */
export function findBubblewrap() {
  const onPath = allOnPath("bwrap");

  return onPath.find((path) => path === "/usr/bin/bwrap") || onPath[0] || [installedPath("bwrap")].find(isProgram);
}

/**
 * As on Ubuntu 24.04, where AppArmor refuses any copy outside /usr/bin.
 * @returns {boolean}
 */
function onlySystemsWorks() {
  try {
    return readFileSync("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "utf8").trim() === "1";
  } catch {
    return false;
  }
}

/** @returns {Promise<string | undefined>} Its path, if it was installed. */
export async function offerBubblewrap() {
  const { spawnSync } = await import("node:child_process");
  const { offerInstall } = await import("./conda.js");

  console.error("Belay confines commands with bubblewrap, which is not installed.");

  if (onlySystemsWorks()) {
    console.error("AppArmor would refuse a copy of Belay's own, so it has to be the system's.");
    return undefined;
  }

  console.error("The system's package is the better choice, as it gets the system's updates.");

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
