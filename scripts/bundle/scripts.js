import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ENTRY = "entry.js";
/** The launcher chooses it. */
const CACHE_FOLDER = 'process.getBuiltinModule("node:module").getCompileCacheDir()';

/**
 * @param {string} folder
 * @returns {Promise<void>}
 */
async function convertToScripts(folder) {
  const { transform } = await import("esbuild");
  renameSync(join(folder, "main.js"), join(folder, ENTRY));

  const conversions = readdirSync(folder).map(async (name) => {
    const { code } = await transform(readFileSync(join(folder, name)), {
      format: "cjs",
      target: "node24",
      supported: { "dynamic-import": false },
      define: { "import.meta": "belayImportMeta" },
      banner: '(function (module, require, belayImportMeta, __filename) { "use strict";',
      footer: "})",
      minifyWhitespace: true,
      lineLimit: 200,
    });
    writeFileSync(join(folder, name), code);
  });
  await Promise.all(conversions);

  const loader = readFileSync(join(import.meta.dirname, "loader.js"), "utf8");
  writeFileSync(join(folder, "main.js"), `${loader}\nexport const entry = runScripts("${ENTRY}", ${CACHE_FOLDER});\n`);
}

/**
 * Turns the modules of a bundle into scripts, behind a `main.js` that runs them with V8's compiled code. That skips
 * Node's module loader too, which evaluates every lazy export of each built-in module that is imported. The price is
 * that no module can `await` at its top level.
 * @type {import("esbuild").Plugin}
 */
export const asScripts = {
  name: "as-scripts",
  setup({ initialOptions, onEnd }) {
    // The loader gives each script what the banner gives a module.
    initialOptions.banner = {};
    onEnd(({ errors }) => (errors.length > 0 ? undefined : convertToScripts(String(initialOptions.outdir))));
  },
};
