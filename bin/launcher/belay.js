import { existsSync } from "node:fs";
import nodeModule from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { findBubblewrap, offerBubblewrapOnce } from "./bubblewrap.js";
import { cacheFolder, findOnPath } from "./places.js";
import { SetupError } from "./setup-error.js";

/**
 * @param {string[]} args
 * @returns {boolean}
 */
function onlyAsksForInformation(args) {
  const options = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;

  return args[0] === "help" || options.some((option) => ["--help", "-h", "--version", "-V", "-v"].includes(option));
}

/**
 * The host looks on PATH itself, so it needs telling only about a bubblewrap elsewhere.
 * @returns {Promise<void>}
 */
async function provideBubblewrap() {
  if (process.platform !== "linux" || process.env.BELAY_BWRAP || findOnPath("bwrap")) {
    return;
  }

  let bubblewrap = findBubblewrap();

  if (!bubblewrap && !onlyAsksForInformation(process.argv.slice(2))) {
    bubblewrap = await offerBubblewrapOnce();
  }

  if (bubblewrap) {
    process.env.BELAY_BWRAP = bubblewrap;
  }
}

/** @returns {void} */
function hideExperimentalWarnings() {
  const printers = process.listeners("warning");

  process.removeAllListeners("warning");
  process.on("warning", (warning) => {
    for (const print of warning.name === "ExperimentalWarning" ? [] : printers) {
      print(warning);
    }
  });
}

/**
 * @param {string} root
 * @returns {Promise<void>}
 */
async function warnIfStale(root) {
  if (onlyAsksForInformation(process.argv.slice(2)) || !existsSync(join(root, "src"))) {
    return;
  }

  const { staleParts } = await import("./stale.js");
  const stale = staleParts(root);

  if (stale.length > 0) {
    console.error(`belay: This build is older than its source (${stale.join(", ")}). Run "npm run build" in ${root}`);
  }
}

/**
 * Runs the built command line in this process.
 * @returns {Promise<void>}
 */
export async function startBelay() {
  const bundle = new URL("../../dist/host/main.js", import.meta.url);
  const root = fileURLToPath(new URL("../..", import.meta.url));

  if (!existsSync(bundle)) {
    throw new SetupError(`Belay is not built yet. Run "npm install" in ${root}`);
  }

  await provideBubblewrap();

  hideExperimentalWarnings();
  nodeModule.enableCompileCache(join(cacheFolder(), "compiled"));
  await warnIfStale(root);
  await import(bundle.href);
}
