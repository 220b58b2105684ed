// Usage: node scripts/check.js lint|types|imports. The tools need a newer Node than a machine may have.
import { join } from "node:path";
import { endLike, runChild } from "../bin/launcher/child.js";
import { launch } from "../bin/launcher/launch.js";
import { SetupError } from "../bin/launcher/setup-error.js";
import { root } from "./build/files.js";
import { ensureDependencies } from "./setup/dependencies.js";

/** @type {Map<string | undefined, [string, ...string[]]>} */
const checks = new Map([
  ["lint", ["@biomejs/biome/bin/biome", "ci", "--error-on-warnings"]],
  ["types", ["typescript/bin/tsc"]],
  ["imports", ["dependency-cruiser/bin/dependency-cruiser.mjs", "src", "bin", "scripts"]],
]);

launch(import.meta.url, async () => {
  const check = checks.get(process.argv[2]);

  if (!check) {
    throw new SetupError(`Name a check: ${[...checks.keys()].join(", ")}.`);
  }

  await ensureDependencies();

  const [tool, ...args] = check;
  endLike(await runChild(process.execPath, [join(root, "node_modules", tool), ...args], { cwd: root }));
});
