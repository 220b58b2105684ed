import tailwindcss from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import { pdfAssets } from "./build/pdf-assets.ts";
import { protocolConstants } from "./build/protocol-constants.ts";

export default defineConfig({
  root: import.meta.dirname,
  plugins: [react(), tailwindcss(), pdfAssets()],
  define: { PROTOCOL_CONSTANTS: JSON.stringify(protocolConstants) },
  build: {
    outDir: "../../dist/client",
    emptyOutDir: true,
    // The content security policy refuses data: addresses for fonts and scripts.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
    // Left to itself, the bundler cuts the first page into dozens of files, which compress far worse than one.
    rolldownOptions: { output: { codeSplitting: { groups: [{ name: "first-page", tags: ["$initial"] }] } } },
  },
});
