// Usage: npm run build [-- PART...]. Builds the named parts (default: all) whose inputs changed.
import { launch } from "../bin/launcher/launch.js";
import { build, partNames } from "./build/build.js";
import { ensureDependencies } from "./setup/dependencies.js";

const requested = process.argv.slice(2);
const unknown = requested.find((name) => !partNames.includes(name));

if (unknown !== undefined) {
  console.error(`There is no part called "${unknown}". Choose from: ${partNames.join(", ")}.`);
  process.exit(2);
}

// The client's build needs the Node that Belay itself runs on.
launch(import.meta.url, async () => {
  await ensureDependencies();
  process.exitCode = (await build(requested.length > 0 ? requested : partNames)) ? 0 : 1;
});
