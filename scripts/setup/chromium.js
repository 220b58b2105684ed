import { findChromium } from "../../bin/launcher/chromium.js";
import { SetupError } from "../../bin/launcher/setup-error.js";
import { offerDebianPackages } from "./debian.js";

/** @returns {Promise<string>} The full path of a browser for the tests. */
export async function requireChromium() {
  if (!findChromium()) {
    if (process.env.BELAY_CHROMIUM) {
      throw new SetupError(`BELAY_CHROMIUM is set to ${process.env.BELAY_CHROMIUM}, which is not a program.`);
    }

    // The headless shell runs pages for less. Named by a pattern, it is left out where the system has none.
    await offerDebianPackages("Chromium", ["chromium", "?exact-name(chromium-headless-shell)"]);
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
