import { resolve } from "node:path";
import { endLike, runChild } from "../../bin/launcher/child.js";
import { findOnPath, isProgram } from "../../bin/launcher/places.js";
import { SetupError } from "../../bin/launcher/setup-error.js";
import { confirm, hasTerminal } from "../../bin/launcher/terminal.js";

const programNames = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const macApplications = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

/** @returns {string | undefined} */
function findChromium() {
  const setting = process.env.BELAY_CHROMIUM;

  if (!setting) {
    return programNames.map(findOnPath).find(Boolean) ?? macApplications.find(isProgram);
  }

  const chosen = isProgram(setting) ? resolve(setting) : findOnPath(setting);

  if (!chosen) {
    throw new SetupError(`BELAY_CHROMIUM is set to ${setting}, which is not a program.`);
  }

  return chosen;
}

/** @returns {Promise<void>} */
async function offerDebianChromium() {
  const aptGet = findOnPath("apt-get");
  const isRoot = process.getuid?.() === 0;
  const sudo = !isRoot && hasTerminal() ? findOnPath("sudo") : undefined;

  if (!aptGet || !(isRoot || sudo) || !confirm("The tests need Chromium. Install it with apt-get?")) {
    return;
  }

  console.error("Installing Chromium with apt-get. This happens once.");

  // A failed update is not final: one unreachable source is enough to cause it.
  for (const args of [["update"], ["install", "--yes", "--no-install-recommends", "chromium"]]) {
    const ending = await runChild(sudo ?? aptGet, sudo ? [aptGet, ...args] : args, {
      stdio: ["ignore", 2, 2],
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    });

    if (ending.interruption) {
      endLike({ code: null, signal: ending.interruption });
    }
  }
}

/** @returns {Promise<string>} The full path of a browser for the tests. */
export async function requireChromium() {
  if (!findChromium()) {
    await offerDebianChromium();
  }

  const chromium = findChromium();

  if (!chromium) {
    throw new SetupError(
      "The tests need Chromium. Install it (on Debian: sudo apt-get install chromium), " +
        "or set BELAY_CHROMIUM to the full path of Chromium or Chrome.",
    );
  }

  return chromium;
}
