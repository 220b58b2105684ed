import { fileURLToPath } from "node:url";
import { SetupError } from "./setup-error.js";
import { isSupported } from "./version.js";

/**
 * @param {string} scriptUrl
 * @returns {Promise<void>}
 */
async function restartOnSupportedNode(scriptUrl) {
  const { requireNode } = await import("./node.js");
  const { endLike, runChild } = await import("./child.js");

  const node = await requireNode();
  endLike(await runChild(node, [fileURLToPath(scriptUrl), ...process.argv.slice(2)]));
}

/**
 * Calls `main` if this Node is new enough. Otherwise runs the script again on one that is.
 * @param {string} scriptUrl
 * @param {() => Promise<void>} main
 * @returns {void}
 */
export function launch(scriptUrl, main) {
  const running = isSupported(process.versions.node) ? main() : restartOnSupportedNode(scriptUrl);

  running.catch((error) => {
    const expected = error instanceof SetupError;

    console.error(expected ? error.message : error);
    process.exit(expected ? 2 : 1);
  });
}
