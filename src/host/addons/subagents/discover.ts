import { basename, join } from "node:path";
import { type Found, findTemplates } from "../skills/discover.ts";
import type { ConfinedReader } from "../trust/confined-reader.ts";

/** In a workspace. Of two with one name, the earlier wins. */
export const SUBAGENT_FOLDERS = [join(".belay", "agents"), join(".claude", "agents")];

const MAX_DEPTH = 2;
const MAX_SUBFOLDERS = 50;

/** The Markdown files in a folder, and in the subfolders into which people sort them. */
export async function findDefinitions(reader: ConfinedReader, root: string, depth = 0): Promise<Found[]> {
  const folder = await reader.find(root).catch(() => null);
  if (folder === undefined) return [];

  const found = (await findTemplates(reader, root)).filter(({ path }) => !/^readme\b/i.test(basename(path)));
  if (!folder?.isFolder || depth === MAX_DEPTH || found.some(({ path }) => path === root)) return found;

  const others = reader.list(folder).filter((path) => !basename(path).includes("."));
  for (const path of others.slice(0, MAX_SUBFOLDERS)) found.push(...(await findDefinitions(reader, path, depth + 1)));
  return found;
}
