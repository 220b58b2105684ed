import { readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { decodeText, NotTextError } from "../../base/text.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { startOf } from "../output.ts";
import { codeOf, explain, foldersFromRepository, isOffLimits } from "./names.ts";
import { openFile } from "./open.ts";
import { flatten } from "./text.ts";

/** As in Codex, it takes the place of its folder's AGENTS.md, unless it is empty. */
const OVERRIDE = "agents.override.md";
/** In the order in which they are read, after one of those two. */
const CLAUDE_NAMES = ["claude.md", "claude.local.md"];
/** Only Markdown, so that a mention of `@.env` sends nothing. */
const IMPORT = /(?<=^|\s)@([^\s@`]{1,300}\.mdc?)(?![\w/-])/giu;
const CODE = /```.*?```|`[^`\n]*`/gs;
const MOST_IMPORTS = 20;
const OFF_LIMITS = say("agents.offLimits");
/** For each file, as UTF-8. */
export const MAX_INSTRUCTION_BYTES = 64 * 1024;

export interface Instructions {
  files: { path: string; content: string }[];
  warnings: Text[];
}

/** Those of the workspace and of each folder above it in its git repository, outermost first. */
export function readInstructions(boundary: Boundary): Promise<Instructions> {
  const folders = foldersFromRepository(boundary.workspace, boundary) ?? [boundary.workspace];
  return readInstructionsIn(folders, folders[0] ?? boundary.workspace, boundary);
}

/** A link among them may not lead out of `root`. */
export function readInstructionsIn(folders: string[], root: string, boundary: Boundary): Promise<Instructions> {
  return readFrom(folders, (real) => {
    if (isHidden(boundary, real)) throw new PhrasedError(OFF_LIMITS);
    if (!isWithin(root, real)) throw new PhrasedError(say("agents.linksOutside", { folder: root }));
    if (isOffLimits(boundary, real)) throw new PhrasedError(OFF_LIMITS);
  });
}

/** The person's own, for every conversation. No agent can write there, so a link may lead anywhere. What it leads to may be less safe. */
export function readGlobalInstructions(home: Home): Promise<Instructions> {
  return readFrom([home.root], (real, importer) => {
    if (importer && !isWithin(dirname(importer), real))
      throw new PhrasedError(say("agents.importOutside", { folder: dirname(importer) }));
  });
}

/**
 * Each folder's files and those that they name with `@`, unless one merely repeats another. `vet` throws to skip a real
 * path.
 */
async function readFrom(folders: string[], vet: (real: string, importer?: string) => void): Promise<Instructions> {
  const files: Instructions["files"] = [];
  const warnings: Text[] = [];
  const seen = new Set<string>();
  let imports = 0;

  async function take(path: string, importer?: string): Promise<void> {
    try {
      const real = realPath(path);
      if (seen.has(real)) return;
      vet(real, importer);
      seen.add(real);
      if (importer && ++imports > MOST_IMPORTS)
        throw new PhrasedError(say("agents.tooManyImports", { limit: MOST_IMPORTS }));

      const content = await readText(real, () =>
        warnings.push(say("agents.instructionsCut", { path, limit: MAX_INSTRUCTION_BYTES / 1024 })),
      );
      const saysMore = content.replace(IMPORT, "").trim() !== "";
      if (saysMore && files.every((file) => file.content.trim() !== content.trim())) files.push({ path, content });

      for (const [, name = ""] of [...content.replace(CODE, "").matchAll(IMPORT)].slice(0, MOST_IMPORTS + 1)) {
        const named = resolve(dirname(real), name);
        if (inspect(named)) await take(named, real);
      }
    } catch (error) {
      const cause =
        error instanceof NotTextError ? say("agents.notText", { what: error.text }) : causeOf(explain(error, path));
      warnings.push(say("agents.skipped", { path, cause }));
    }
  }

  for (const path of folders.flatMap((folder) => candidatesIn(folder, warnings))) await take(path);
  return { files, warnings };
}

function candidatesIn(folder: string, warnings: Text[]): string[] {
  try {
    const present = readdirSync(folder).sort();
    const named = (name: string): string[] => present.filter((found) => found.toLowerCase() === name);
    const overrides = named(OVERRIDE).filter((name) => inspect(join(folder, name))?.size !== 0);
    const names = [...(overrides.length > 0 ? overrides : named("agents.md")), ...CLAUDE_NAMES.flatMap(named)];
    if (present.includes(".claude") && inspect(join(folder, ".claude/CLAUDE.md"))) names.unshift(".claude/CLAUDE.md");
    return names.map((name) => join(folder, name));
  } catch (error) {
    const isAbsent = codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";
    if (!isAbsent) warnings.push(say("agents.notLookedFor", { cause: causeOf(explain(error, folder)) }));
    return [];
  }
}

async function readText(path: string, onCut: () => void): Promise<string> {
  await using file = await openFile(path);
  // Enough to pass the limit in any encoding.
  const room = Buffer.alloc(MAX_INSTRUCTION_BYTES * 4 + 16);
  const { bytesRead } = await file.read(room, 0, room.length, 0);

  const decoded = decodeText(room.subarray(0, bytesRead), { mayBeCut: bytesRead === room.length });
  const text = Buffer.from(flatten(decoded));
  if (text.length > MAX_INSTRUCTION_BYTES) onCut();
  return startOf(text, MAX_INSTRUCTION_BYTES).toString();
}
