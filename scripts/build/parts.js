import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { englishZod, leanPi, leanServer, noAdapters } from "../bundle/lean.js";
import { asScripts } from "../bundle/scripts.js";
import { heldByEsbuild, heldByVite } from "./contents.js";
import { readPackage, root } from "./files.js";

/**
 * @typedef {object} Part
 * @property {string[]} sources What the part is made from. A change in any of them rebuilds it.
 * @property {(output: string) => Promise<string[]>} build Fills the folder `output`. Returns the libraries in it.
 */

const pi = join(root, "node_modules/@earendil-works");
const parser = "src/host/tools/documents/parser";

// Bundled CommonJS libraries still call `require` for Node's own modules, and write-file-atomic reads `__filename`.
const requireBanner =
  'import { createRequire as belayCreateRequire } from "node:module"; const require = belayCreateRequire(import.meta.url); globalThis.__filename ??= import.meta.filename;';

/**
 * Photon looks for its WebAssembly in `__dirname`, which a module lacks.
 * @type {import("esbuild").Plugin}
 */
const photonBeside = {
  name: "photon-beside",
  setup(build) {
    build.initialOptions.define = { ...build.initialOptions.define, __dirname: "import.meta.dirname" };
  },
};

/**
 * ExcelJS without its streaming reader and writer, which need fifty more packages.
 * @type {import("esbuild").Plugin}
 */
const leanExcel = {
  name: "lean-excel",
  setup(build) {
    build.onResolve({ filter: /^exceljs$/ }, () => ({ path: join(root, "node_modules/exceljs/lib/exceljs.bare.js") }));
  },
};

/**
 * Chunks lie flat beside `main.js`, so `import.meta.url` is in the same folder for all bundled code.
 * @param {Record<string, string>} entryPoints
 * @param {string} output
 * @param {import("esbuild").Plugin[]} plugins
 * @returns {Promise<string[]>} The libraries in it.
 */
async function bundle(entryPoints, output, plugins = []) {
  const esbuild = await import("esbuild");
  const { dependencies, optionalDependencies } = readPackage();

  const { metafile } = await esbuild.build({
    absWorkingDir: root,
    entryPoints,
    outdir: output,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node24",
    // The library `debug` takes colours from supports-color if it finds it, as it would among the development tools.
    external: [...Object.keys({ ...dependencies, ...optionalDependencies }), "supports-color"],
    // Its main file loads its parts in a way that no bundler can follow.
    alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    define: { PI_BUNDLED_NODE: "true" },
    plugins: [englishZod, ...plugins],
    banner: { js: requireBanner },
    // Names are kept and lines stay short, so that a stack trace can be read.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    logLevel: "warning",
    metafile: true,
  });

  return heldByEsbuild(metafile);
}

/**
 * Puts a gzipped copy beside each script and style sheet, so that the server compresses nothing while it runs.
 * @param {string} folder
 * @returns {void}
 */
function compressAssets(folder) {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });

  for (const name of names.filter((file) => /\.(m?js|css)$/.test(file))) {
    writeFileSync(join(folder, `${name}.gz`), gzipSync(readFileSync(join(folder, name))));
  }
}

/** @type {Record<string, Part>} */
export const parts = {
  host: {
    sources: ["src/cli", "src/desktop", "bin/launcher", "src/host", "src/evals", "src/protocol"],
    async build(output) {
      const inHost = await bundle({ main: "src/cli/main.ts" }, output, [leanServer, leanPi, asScripts]);
      const inWindow = await bundle({ window: "src/desktop/native/main.ts" }, output);
      const inBrowser = await bundle({ browser: "src/host/tools/browser/driver.ts" }, output);
      return [...inHost, ...inWindow, ...inBrowser];
    },
  },

  // The process of a conversation's extensions, which may import any part of Pi.
  extensions: {
    sources: ["src/extensions", "src/protocol"],
    async build(output) {
      const libraries = await bundle({ main: "src/extensions/main.ts" }, output, [noAdapters]);

      const themes = "dist/modes/interactive/theme";
      for (const file of ["package.json", `${themes}/dark.json`, `${themes}/light.json`]) {
        cpSync(join(pi, "pi-coding-agent", file), join(output, file));
      }
      // That package.json names this file. An import of it is answered by `modules.ts`, but it has to exist.
      writeFileSync(join(output, "dist/index.js"), "");
      return libraries;
    },
  },

  documents: {
    sources: [parser],
    async build(output) {
      const libraries = await bundle({ main: `${parser}/main.ts`, thread: `${parser}/thread.ts` }, output, [
        photonBeside,
      ]);

      cpSync(
        join(root, "node_modules/@silvia-odwyer/photon-node/photon_rs_bg.wasm"),
        join(output, "photon_rs_bg.wasm"),
      );
      cpSync(join(root, "node_modules/@embedpdf/pdfium/dist/pdfium.wasm"), join(output, "pdfium.wasm"));
      // The sandbox shows the parser this folder alone.
      writeFileSync(join(output, "package.json"), '{ "type": "module" }\n');
      return libraries;
    },
  },

  // The skills that come with Belay. Each folder is lent to commands, so it holds all that its program needs.
  skills: {
    sources: ["src/skills", "src/host/base/text.ts"],
    async build(output) {
      const source = "src/skills/office";
      const program = join(output, "office/program");
      const forScripts = readdirSync(join(root, source, "libraries")).map((file) => [
        basename(file, ".ts"),
        `${source}/libraries/${file}`,
      ]);
      const libraries = await bundle({ main: `${source}/main.ts`, ...Object.fromEntries(forScripts) }, program, [
        leanExcel,
      ]);

      for (const name of ["SKILL.md", "bin"])
        cpSync(join(root, source, name), join(output, "office", name), { recursive: true });
      cpSync(join(root, "node_modules/@ironcalc/wasm/wasm_bg.wasm"), join(program, "ironcalc.wasm"));
      writeFileSync(join(program, "package.json"), '{ "type": "module" }\n');
      return libraries;
    },
  },

  client: {
    sources: ["src/client", "src/protocol"],
    async build(output) {
      // Vite follows NODE_ENV, and a test runner's value would ship React's development build.
      const inherited = process.env.NODE_ENV;
      process.env.NODE_ENV = "production";

      try {
        const vite = await import("vite");

        const result = await vite.build({
          root: join(root, "src/client"),
          configFile: join(root, "src/client/vite.config.ts"),
          logLevel: "warn",
          build: { outDir: output, emptyOutDir: true },
        });
        compressAssets(output);

        const libraries = heldByVite(result);
        // One value from a file of schemas brings it in, and adds a tenth to the first page.
        if (libraries.some((library) => /(?:^|\/)zod$/.test(library))) {
          throw new Error("The page holds zod. From the protocol's files of schemas it may import only types.");
        }
        return libraries;
      } finally {
        if (inherited === undefined) {
          delete process.env.NODE_ENV;
        } else {
          process.env.NODE_ENV = inherited;
        }
      }
    },
  },
};
