// Usage: npm run test:model [-- OPTIONS]. Installs and builds what is missing, then runs the main job on a real model.
import { join } from "node:path";
import { bubblewrapAdvice, findBubblewrap } from "../bin/launcher/bubblewrap.js";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { root } from "./build/files.js";
import { prepareCheckout } from "./setup/checkout.js";
import { requireChromium } from "./setup/chromium.js";

launch(import.meta.url, async () => {
  const bubblewrap = process.env.BELAY_BWRAP || findBubblewrap();

  if (!bubblewrap) {
    throw new SetupError(`A real model's commands need the sandbox. ${bubblewrapAdvice}`);
  }

  process.env.BELAY_BWRAP = bubblewrap;
  await prepareCheckout();
  process.env.BELAY_CHROMIUM = await requireChromium();

  const script = join(root, "bench", "real-model.ts");
  endLike(await runChild(process.execPath, [script, ...process.argv.slice(2)], { cwd: root }));
});
