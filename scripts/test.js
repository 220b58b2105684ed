// Usage: npm test [-- VITEST ARGUMENTS]. Installs and builds what is missing, then runs Vitest.
import { join } from "node:path";
import { bubblewrapAdvice, findBubblewrap, offerBubblewrap } from "../bin/launcher/bubblewrap.js";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { hasTerminal } from "../bin/launcher/terminal.js";
import { root } from "./build/files.js";
import { isNamed, WINDOW_TESTS } from "./gate/slow-tests.js";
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

/** @returns {Promise<void>} */
async function prepareSandbox() {
  if (process.platform === "linux") {
    process.env.BELAY_BWRAP = await requireBubblewrap();
  }
}

/**
 * One after the other, since both use apt-get.
 * @returns {Promise<void>}
 */
async function prepareWindows() {
  process.env.BELAY_CHROMIUM = await requireChromium();
  if (isNamed(WINDOW_TESTS, process.argv)) Object.assign(process.env, await prepareDesktop());
}

launch(import.meta.url, async () => {
  const steps = [prepareSandbox, prepareCheckout, prepareWindows];

  // On a terminal the steps ask questions, which the output of another would bury.
  if (hasTerminal()) {
    for (const step of steps) await step();
  } else {
    const running = steps.map((step) => step());
    // A step that fails must not cut another's install short.
    await Promise.allSettled(running);
    await Promise.all(running);
  }

  const vitest = join(root, "node_modules/vitest/vitest.mjs");
  endLike(await runChild(process.execPath, [vitest, "run", ...process.argv.slice(2)], { cwd: root }));
});
