// Usage: npm start [-- ARGUMENTS]. Installs and builds what is missing, then runs `belay`.
import { delimiter } from "node:path";
import { startBelay } from "../bin/launcher/belay.js";
import { launch } from "../bin/launcher/launch.js";
import { prepareCheckout } from "./setup/checkout.js";

/**
 * npm moves to the package's folder and puts its own folders first on PATH, ending with one for node-gyp. An agent's
 * commands should see neither.
 * @returns {void}
 */
function undoNpmChanges() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const lastFromNpm = folders.findIndex((folder) => folder.endsWith("node-gyp-bin"));

  process.env.PATH = folders.slice(lastFromNpm + 1).join(delimiter);
  process.chdir(process.env.INIT_CWD ?? ".");
}

launch(import.meta.url, async () => {
  await prepareCheckout();

  undoNpmChanges();
  await startBelay();
});
