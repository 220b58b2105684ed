import { existsSync } from "node:fs";
import nodeModule from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { findBubblewrap, offerBubblewrapOnce } from "./bubblewrap.js";
import { cacheFolder, findOnPath } from "./places.js";
import { SetupError } from "./setup-error.js";

const STALE_CHECK_DELAY_MS = 100;

/**
 * @param {string[]} args
 * @returns {boolean}
 */
function onlyAsksForInformation(args) {
  const options = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;

  return (
    ["help", "completions"].includes(args[0] || "") ||
    options.some((option) => ["--help", "-h", "--version", "-V", "-v"].includes(option))
  );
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

/**
 * V8 doubles its room for new objects as Belay loads, and then walks through all that memory for no gain. A changed flag
 * would void the compiled code of Node's own modules, so this is only for a Node that has none, such as conda-forge's.
 * @returns {void}
 */
function keepYoungHeapSmall() {
  if (!process.features.cached_builtins) {
    process.getBuiltinModule("node:v8").setFlagsFromString("--semi-space-growth-factor=1");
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
 * Looks once the start is over, or at the exit if that comes first.
 * @param {string} root
 * @returns {void}
 */
function warnIfStale(root) {
  if (onlyAsksForInformation(process.argv.slice(2)) || !existsSync(join(root, "src"))) {
    return;
  }

  const timer = setTimeout(look, STALE_CHECK_DELAY_MS).unref();
  process.on("exit", look);

  /** @returns {void} */
  function look() {
    clearTimeout(timer);
    process.off("exit", look);

    try {
      /** @type {string[]} */
      const stale = nodeModule
        .createRequire(import.meta.url)("./stale.js")
        .staleParts(root);
      if (stale.length > 0) {
        console.error(
          `belay: This build is older than its source (${stale.join(", ")}). Run "npm run build" in ${root}`,
        );
      }
    } catch (error) {
      console.error(`belay: Cannot compare this build with its source (${error}).`);
    }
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
  keepYoungHeapSmall();
  nodeModule.enableCompileCache(join(cacheFolder(), "compiled"));
  await import(bundle.href);
  warnIfStale(root);
}
