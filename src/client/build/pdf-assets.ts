import { globSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import type { Plugin } from "vite";

/** Character maps for Chinese, Japanese and Korean, the two symbol fonts, and the decoders for scans. */
const FILES = [
  "cmaps/*.bcmap",
  "standard_fonts/{FoxitSymbol.pfb,FoxitDingbats.pfb,LICENSE_FOXIT}",
  "wasm/{*_nowasm_fallback.js,LICENSE_*JBIG2,LICENSE_*OPENJPEG}",
  "cmaps/LICENSE",
];

/** At build time: puts what pdf.js fetches by name, when a file needs it, under `/pdf/`. */
export function pdfAssets(): Plugin {
  const root = dirname(createRequire(import.meta.url).resolve("pdfjs-dist/package.json"));

  return {
    name: "pdf-assets",
    generateBundle() {
      for (const file of globSync(FILES, { cwd: root })) {
        this.emitFile({ type: "asset", fileName: `pdf/${basename(file)}`, source: readFileSync(join(root, file)) });
      }
    },
  };
}
