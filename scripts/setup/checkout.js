import { fileURLToPath } from "node:url";
import { endLike, runChild } from "../../bin/launcher/child.js";
import { isBuilt } from "../build/build.js";
import { ensureDependencies } from "./dependencies.js";

/**
 * Installs and builds whatever the checkout lacks, or ends the process.
 * @returns {Promise<void>}
 */
export async function prepareCheckout() {
  await ensureDependencies();

  if (!isBuilt()) {
    // In a process of its own, so that the bundlers' memory is given back before Belay starts.
    const script = fileURLToPath(new URL("../build.js", import.meta.url));
    const ending = await runChild(process.execPath, [script], { stdio: ["ignore", 2, 2] });

    if (ending.code !== 0) {
      endLike(ending);
    }
  }
}
