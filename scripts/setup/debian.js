import { endLike, runChild } from "../../bin/launcher/child.js";
import { findOnPath } from "../../bin/launcher/places.js";
import { confirm, hasTerminal } from "../../bin/launcher/terminal.js";

/**
 * The caller looks afterwards whether it has what it needs.
 * @param {string} title
 * @param {string[]} packages
 * @returns {Promise<void>}
 */
export async function offerDebianPackages(title, packages) {
  const aptGet = findOnPath("apt-get");
  const isRoot = process.getuid?.() === 0;
  const sudo = !isRoot && hasTerminal() ? findOnPath("sudo") : undefined;

  if (!aptGet || !(isRoot || sudo) || !confirm(`The tests need ${title}. Install it with apt-get?`)) {
    return;
  }

  console.error(`Installing ${title} with apt-get. This happens once.`);

  // A failed update is not final: one unreachable source is enough to cause it.
  for (const args of [["update"], ["install", "--yes", "--no-install-recommends", ...packages]]) {
    const ending = await runChild(sudo ?? aptGet, sudo ? [aptGet, ...args] : args, {
      stdio: ["ignore", 2, 2],
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    });

    if (ending.interruption) {
      endLike({ code: null, signal: ending.interruption });
    }
  }
}
