import { readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { decodeText, NotTextError } from "../../base/text.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { startOf } from "../output.ts";
import { codeOf, explain, foldersFromRepository, isOffLimits } from "./names.ts";
import { openFile } from "./open.ts";
import { flatten } from "./text.ts";

const NAME = /^(?:agents|claude)\.md$/i;
/** A `CLAUDE.md` is often only this. */
const POINTER = /^@(?:\.\/)?agents\.md$/i;
const OFF_LIMITS = "It leads to a place that agents may not read.";
/** For each file, as UTF-8. */
export const MAX_INSTRUCTION_BYTES = 64 * 1024;

export interface Instructions {
  files: { path: string; content: string }[];
  warnings: string[];
}

/** Those of the workspace and of each folder above it in its git repository, outermost first. */
export function readInstructions(boundary: Boundary): Promise<Instructions> {
  const folders = foldersFromRepository(boundary.workspace, boundary) ?? [boundary.workspace];
  return readInstructionsIn(folders, folders[0] ?? boundary.workspace, boundary);
}

/** A link among them may not lead out of `root`. */
export function readInstructionsIn(folders: string[], root: string, boundary: Boundary): Promise<Instructions> {
  return readFrom(folders, (real) => {
    if (isHidden(boundary, real)) throw new Error(OFF_LIMITS);
    if (!isWithin(root, real)) throw new Error(`It links to a file outside ${root}.`);
    if (isOffLimits(boundary, real)) throw new Error(OFF_LIMITS);
  });
}

/** The person's own, for every conversation. No agent can write there, so a link may lead anywhere. */
export function readGlobalInstructions(home: Home): Promise<Instructions> {
  return readFrom([home.root], () => {});
}

/** Each folder's `AGENTS.md` and `CLAUDE.md`, unless one merely repeats another. `vet` throws to skip a real path. */
async function readFrom(folders: string[], vet: (real: string) => void): Promise<Instructions> {
  const files: Instructions["files"] = [];
  const warnings: string[] = [];

  for (const path of folders.flatMap((folder) => candidatesIn(folder, warnings))) {
    try {
      const real = realPath(path);
      vet(real);

      const content = await readText(real, (warning) => warnings.push(`${path} ${warning}`));
      const gist = content.trim();
      const isNew = gist !== "" && !POINTER.test(gist) && files.every((file) => file.content.trim() !== gist);
      if (isNew) files.push({ path, content });
    } catch (error) {
      const cause = error instanceof NotTextError ? `It ${error.message}.` : messageOf(explain(error, path));
      warnings.push(`${path} was skipped. ${cause}`);
    }
  }
  return { files, warnings };
}

function candidatesIn(folder: string, warnings: string[]): string[] {
  try {
    const names = readdirSync(folder).filter((name) => NAME.test(name));
    return names
      .sort((one, other) => (one.toLowerCase() < other.toLowerCase() ? -1 : 1))
      .map((name) => join(folder, name));
  } catch (error) {
    const isAbsent = codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";
    if (!isAbsent) warnings.push(`AGENTS.md was not looked for. ${messageOf(explain(error, folder))}`);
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
