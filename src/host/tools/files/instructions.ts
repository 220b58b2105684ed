import { readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { decodeText, NotTextError } from "../../base/text.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { startOf } from "../output.ts";
import { codeOf, explain, foldersFromRepository, isOffLimits } from "./names.ts";
import { openFile } from "./open.ts";
import { flatten } from "./text.ts";

const NAME = "AGENTS.md";
const OFF_LIMITS = "It leads to a place that agents may not read.";
/** For each file, as UTF-8. */
export const MAX_INSTRUCTION_BYTES = 64 * 1024;

export interface Instructions {
  files: { path: string; content: string }[];
  warnings: string[];
}

/** The `AGENTS.md` of the workspace and of each folder above it in its git repository, outermost first. */
export async function readInstructions(boundary: Boundary): Promise<Instructions> {
  const folders = foldersFromRepository(boundary.workspace, boundary) ?? [boundary.workspace];
  const [root = boundary.workspace] = folders;
  const files: Instructions["files"] = [];
  const warnings: string[] = [];
  const seen = new Set<string>();

  for (const folder of folders) {
    for (const path of candidatesIn(folder, warnings)) {
      try {
        const real = realPath(path);
        if (isHidden(boundary, real)) throw new Error(OFF_LIMITS);
        if (!isWithin(root, real)) throw new Error(`It links to a file outside ${root}.`);
        if (isOffLimits(boundary, real)) throw new Error(OFF_LIMITS);
        if (seen.has(real)) continue;
        seen.add(real);

        const content = await readText(real, (warning) => warnings.push(`${path} ${warning}`));
        if (content.trim() !== "") files.push({ path, content });
      } catch (error) {
        const cause = error instanceof NotTextError ? `It ${error.message}.` : messageOf(explain(error, path));
        warnings.push(`${path} was skipped. ${cause}`);
      }
    }
  }
  return { files, warnings };
}

function candidatesIn(folder: string, warnings: string[]): string[] {
  try {
    const names = readdirSync(folder).filter((name) => name.toLowerCase() === NAME.toLowerCase());
    return names.sort().map((name) => join(folder, name));
  } catch (error) {
    if (codeOf(error) !== "ENOENT") warnings.push(`${NAME} was not looked for. ${messageOf(explain(error, folder))}`);
    return [];
  }
}

async function readText(path: string, warn: (warning: string) => void): Promise<string> {
  await using file = await openFile(path);
  // Enough to pass the limit in any encoding.
  const room = Buffer.alloc(MAX_INSTRUCTION_BYTES * 4 + 16);
  const { bytesRead } = await file.read(room, 0, room.length, 0);

  const decoded = decodeText(room.subarray(0, bytesRead), { mayBeCut: bytesRead === room.length });
  const text = Buffer.from(flatten(decoded));
  if (text.length > MAX_INSTRUCTION_BYTES) warn(`is over ${MAX_INSTRUCTION_BYTES / 1024} KB. Only its start is used.`);
  return startOf(text, MAX_INSTRUCTION_BYTES).toString();
}
