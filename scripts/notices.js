// Usage: node scripts/notices.js. Builds, then brings the tables of docs/dependencies.md up to date.
import { readFileSync, writeFileSync } from "node:fs";
import { launch } from "../bin/launcher/launch.js";
import { dependencyPage, updateTables } from "./notices/dependency-page.js";
import { productionDependencies } from "./notices/inventory.js";
import { prepareCheckout } from "./setup/checkout.js";

launch(import.meta.url, async () => {
  await prepareCheckout();

  const page = updateTables(readFileSync(dependencyPage, "utf8"), productionDependencies());
  writeFileSync(dependencyPage, page);

  for (const [, name] of page.matchAll(/^\| (`.+`) \|.*\| {2}\|$/gm)) {
    console.error(`Write the reason for ${name} in ${dependencyPage}`);
    process.exitCode = 1;
  }
});
