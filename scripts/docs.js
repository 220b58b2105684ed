// Usage: npm run docs. Writes the parts of the manual that are generated from the code.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { launch } from "../bin/launcher/launch.js";
import { root } from "./build/files.js";
import { dependencyPage, updateTables } from "./docs/dependencies.js";
import { productionDependencies } from "./docs/inventory.js";
import { prepareCheckout } from "./setup/checkout.js";

launch(import.meta.url, async () => {
  // The tables of dependencies go by what the bundles hold.
  await prepareCheckout();
  const { findBlanks, referencePages } = await import("./docs/pages.ts");

  const pages = await referencePages();
  pages.set(dependencyPage, updateTables(readFileSync(join(root, dependencyPage), "utf8"), productionDependencies()));

  for (const [path, text] of pages) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);

    for (const row of findBlanks(text)) {
      console.error(`${path}: nothing describes ${row}`);
      process.exitCode = 1;
    }
  }
});
