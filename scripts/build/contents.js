// Which libraries a bundle holds, by the bundler's own account. Each is named by its folder, as in the lockfile.

const LIBRARY = /node_modules\/(?:.+\/node_modules\/)?(?:@[^/]+\/)?[^/]+(?=\/)/;

/** Code that the client's bundler writes itself has no file. */
const HELPER = /^\0(vite|rolldown)\b/;

/**
 * @param {string[]} files
 * @returns {string[]}
 */
function librariesOf(files) {
  return files.flatMap((file) => {
    const helper = HELPER.exec(file)?.[1];
    return helper ? `node_modules/${helper}` : (LIBRARY.exec(file.replaceAll("\\", "/"))?.[0] ?? []);
  });
}

/**
 * @param {import("esbuild").Metafile} metafile
 * @returns {string[]}
 */
export function heldByEsbuild({ outputs }) {
  const inputs = Object.values(outputs).flatMap((output) => Object.entries(output.inputs));

  return librariesOf(inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([file]) => file));
}

/**
 * @param {Awaited<ReturnType<typeof import("vite").build>>} result
 * @returns {string[]}
 */
export function heldByVite(result) {
  const outputs = [result].flat().flatMap((bundle) => ("output" in bundle ? bundle.output : []));

  const files = outputs.flatMap((output) => {
    if (output.type === "chunk") {
      return Object.entries(output.modules).flatMap(([file, { renderedLength }]) => (renderedLength > 0 ? file : []));
    }

    // Tailwind's plugin writes its own styles into the sheet, where only its banner tells of them.
    const hasTailwind = output.fileName.endsWith(".css") && String(output.source).includes("/*! tailwindcss");
    return [...output.originalFileNames, ...(hasTailwind ? ["node_modules/tailwindcss/index.css"] : [])];
  });

  return librariesOf(files);
}
