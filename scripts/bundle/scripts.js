import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ENTRY = "entry.js";

/** Where each program keeps V8's compiled code, as the source of an argument of `runScripts`. */
const CACHES = {
  // The launcher chooses the folder.
  host: '{ folder: process.getBuiltinModule("node:module").getCompileCacheDir(), writes: true }',
  // Only the build passes the flag. A worker that runs a conversation has the folder read-only.
  worker: '{ folder: import.meta.dirname, writes: process.argv.includes("--write-cache") }',
};

/**
 * @param {keyof typeof CACHES} program
 * @param {string} folder
 * @returns {Promise<void>}
 */
async function convertToScripts(program, folder) {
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
  writeFileSync(join(folder, "main.js"), `${loader}\nrunScripts("${ENTRY}", ${CACHES[program]});\n`);
}

/**
 * Turns the modules of a bundle into scripts, behind a `main.js` that runs them with V8's compiled code. That skips
 * Node's module loader too, which evaluates every lazy export of each built-in module that is imported. The price is
 * that no module can `await` at its top level.
 * @param {keyof typeof CACHES} program
 * @returns {import("esbuild").Plugin}
 */
export function asScripts(program) {
  return {
    name: "as-scripts",
    setup({ initialOptions, onEnd }) {
      // The loader gives each script what the banner gives a module.
      initialOptions.banner = {};
      onEnd(({ errors }) => (errors.length > 0 ? undefined : convertToScripts(program, String(initialOptions.outdir))));
    },
  };
}
