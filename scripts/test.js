// Usage: npm test [-- VITEST ARGUMENTS]. Installs and builds what is missing, then runs Vitest.
import { join } from "node:path";
import { bubblewrapAdvice, findBubblewrap, offerBubblewrap } from "../bin/launcher/bubblewrap.js";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { root } from "./build/files.js";
import { prepareCheckout } from "./setup/checkout.js";
import { requireChromium } from "./setup/chromium.js";
import { prepareDesktop } from "./setup/desktop.js";

/** @returns {Promise<string>} */
async function requireBubblewrap() {
  const bubblewrap = process.env.BELAY_BWRAP || findBubblewrap() || (await offerBubblewrap());

  if (!bubblewrap) {
    throw new SetupError(`The tests need it. ${bubblewrapAdvice}`);
  }

  return bubblewrap;
}

launch(import.meta.url, async () => {
  if (process.platform === "linux") {
    process.env.BELAY_BWRAP = await requireBubblewrap();
  }

  process.env.BELAY_CHROMIUM = await requireChromium();
  await prepareCheckout();
  Object.assign(process.env, await prepareDesktop());

  const vitest = join(root, "node_modules/vitest/vitest.mjs");
  endLike(await runChild(process.execPath, [vitest, "run", ...process.argv.slice(2)], { cwd: root }));
});
