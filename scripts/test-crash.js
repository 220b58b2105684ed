// Usage: npm run test:crash [-- SEED [KILLS]]. Installs and builds what is missing, then runs the long crash test.
import { join } from "node:path";
import { bubblewrapAdvice, findBubblewrap } from "../bin/launcher/bubblewrap.js";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { root } from "./build/files.js";
import { prepareCheckout } from "./setup/checkout.js";

launch(import.meta.url, async () => {
  const bubblewrap = process.env.BELAY_BWRAP || findBubblewrap();

  if (!bubblewrap) {
    throw new SetupError(`The crash test needs Linux and its sandbox. ${bubblewrapAdvice}`);
  }

  process.env.BELAY_BWRAP = bubblewrap;
  await prepareCheckout();

  const main = join(root, "test/recovery/crash/main.ts");
  endLike(await runChild(process.execPath, [main, ...process.argv.slice(2)], { cwd: root }));
});
