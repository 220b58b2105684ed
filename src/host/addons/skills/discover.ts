import { basename, dirname, join } from "node:path";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { ConfinedReader, FileEntry } from "../trust/confined-reader.ts";

/** In a workspace. Of two with one name, the earlier wins. */
export const SKILL_FOLDERS = [join(".agents", "skills"), join(".pi", "skills"), join(".claude", "skills")];
export const TEMPLATE_FOLDERS = [join(".belay", "prompts"), join(".pi", "prompts")];

/** The page and the terminal take these before any message is sent. */
export const OWN_COMMANDS: ReadonlySet<string> = new Set(
  "attach compact continue exit export fork help mode model network new rename rewind thinking".split(" "),
);

/** How a skill's text names its own folder. With a dollar sign, the first is a variable in some code. */
export const OWN_FOLDER = /(?<!\$)\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}/g;

const MAX_ENTRIES = 5000;
const MAX_DEPTH = 6;

/** A SKILL.md or a template, with the real folder that it lies in; or a place that could not be looked at. */
export type Found = { path: string; file: FileEntry; folder: string } | { path: string; problem: Text };

/** Each folder with a SKILL.md is a skill, and what lies under it belongs to it. */
export async function findSkills(reader: ConfinedReader, root: string): Promise<Found[]> {
  const found: Found[] = [];
  const seen = new Set<string>();
  let entriesLeft = MAX_ENTRIES;

  async function visit(path: string, depth: number): Promise<void> {
    const folder = await reader.find(path);
    if (!folder?.isFolder || seen.has(folder.real)) return;
    seen.add(folder.real);

    const children = reader.list(folder);
    const main = children.find((child) => basename(child).toLowerCase() === "skill.md");
    if (main) return void found.push(...(await take(reader, main, folder)));

    for (const child of depth < MAX_DEPTH ? children.filter(isListed) : []) {
      if (--entriesLeft < 0) return;
      await visit(child, depth + 1).catch((error) => found.push({ path: child, problem: causeOf(error) }));
    }
  }

  await visit(root, 0).catch((error) => found.push({ path: root, problem: causeOf(error) }));
  if (entriesLeft < 0) found.push({ path: root, problem: say("skills.tooManyEntries", { limit: MAX_ENTRIES }) });
  return found;
}

/** The Markdown files directly in a folder, or one such file. */
export async function findTemplates(reader: ConfinedReader, root: string): Promise<Found[]> {
  try {
    const folder = await reader.find(root);
    if (!folder) return [];
    if (!folder.isFolder)
      return /\.md$/i.test(root) ? [{ path: root, file: folder, folder: dirname(folder.real) }] : [];

    const paths = reader.list(folder).filter((path) => isListed(path) && /\.md$/i.test(path));
    if (paths.length > MAX_ENTRIES) throw new PhrasedError(say("skills.tooManyTemplates", { limit: MAX_ENTRIES }));
    return (await Promise.all(paths.map((path) => take(reader, path, folder)))).flat();
  } catch (error) {
    return [{ path: root, problem: causeOf(error) }];
  }
}

function isListed(path: string): boolean {
  return !basename(path).startsWith(".") && basename(path) !== "node_modules";
}

async function take(reader: ConfinedReader, path: string, folder: FileEntry): Promise<Found[]> {
  try {
    const file = await reader.find(join(folder.real, basename(path)));
    return [file ? { path, file, folder: folder.real } : { path, problem: say("skills.danglingLink") }];
  } catch (error) {
    return [{ path, problem: causeOf(error) }];
  }
}
