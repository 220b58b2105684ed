// Usage: npm run bench [-- [NAME] OPTIONS]. Installs and builds what is missing, then runs one benchmark.
import { join } from "node:path";
import { bubblewrapAdvice, findBubblewrap } from "../bin/launcher/bubblewrap.js";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { root } from "./build/files.js";
import { prepareCheckout } from "./setup/checkout.js";
import { requireChromium } from "./setup/chromium.js";

/** Each is a file in bench/. */
const benchmarks = [
  "peers",
  "growth",
  "sandbox",
  "proxy",
  "checkpoints",
  "drafts",
  "search",
  "log",
  "page",
  "terminal",
  "waiting",
  "team",
  "tasks",
];

launch(import.meta.url, async () => {
  const args = process.argv.slice(2);
  const name = args[0] === undefined || args[0].startsWith("-") ? "peers" : args.shift();

  if (!name || !benchmarks.includes(name)) {
    throw new SetupError(`There is no benchmark "${name}". Name one of: ${benchmarks.join(", ")}.`);
  }

  const bubblewrap = process.env.BELAY_BWRAP || findBubblewrap();

  if (!bubblewrap) {
    throw new SetupError(`The benchmarks need Linux and its sandbox. ${bubblewrapAdvice}`);
  }

  process.env.BELAY_BWRAP = bubblewrap;
  await prepareCheckout();

  if (name === "page") {
    process.env.BELAY_CHROMIUM = await requireChromium();
  }

  endLike(await runChild(process.execPath, [join(root, "bench", `${name}.ts`), ...args], { cwd: root }));
});
