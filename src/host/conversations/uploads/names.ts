import { writeFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { codeOf } from "../../tools/files/names.ts";

/** With an extension and a number, at three bytes a character, it stays under the 255 bytes that a name may have. */
const MAX_STEM_LENGTH = 64;
const MAX_EXTENSION_LENGTH = 16;

/** Makes an empty file under a harmless form of `wanted` that nothing else in the folder has. Returns its path. */
export async function reserveName(folder: string, wanted: string): Promise<string> {
  const { default: filenamify } = await import("filenamify");
  const lastPart = wanted.toWellFormed().split(/[/\\]/).findLast(Boolean) ?? "";
  // A leading dash would make the name an option of the command that is given it.
  const name = filenamify(lastPart.trim() || "file", { replacement: "_", maxLength: Infinity }).replace(/^-/, "_");

  const extension = extname(name).length <= MAX_EXTENSION_LENGTH ? extname(name) : "";
  const stem = name.slice(0, Math.min(name.length - extension.length, MAX_STEM_LENGTH)).toWellFormed();

  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? stem + extension : `${stem} (${copy})${extension}`);
    try {
      await writeFile(path, "", { flag: "wx" });
      return path;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}
