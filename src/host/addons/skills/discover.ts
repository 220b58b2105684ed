import { basename, join } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import type { Entry, Reach } from "../trust/reach.ts";

const MAX_ENTRIES = 5000;
const MAX_DEPTH = 6;

/** A SKILL.md or a template, with the real folder that it lies in; or a place that could not be looked at. */
export type Found = { path: string; file: Entry; folder: string } | { path: string; problem: string };

/** Each folder with a SKILL.md is a skill, and what lies under it belongs to it. */
export async function findSkills(reach: Reach, root: string): Promise<Found[]> {
  const found: Found[] = [];
  const seen = new Set<string>();
  let entriesLeft = MAX_ENTRIES;

  async function visit(path: string, depth: number): Promise<void> {
    const folder = await reach.find(path);
    if (!folder?.isFolder || seen.has(folder.real)) return;
    seen.add(folder.real);

    const children = await reach.list(folder);
    const main = children.find((child) => basename(child).toLowerCase() === "skill.md");
    if (main) return void found.push(...(await take(reach, main, folder)));

    for (const child of depth < MAX_DEPTH ? children.filter(isListed) : []) {
      if (--entriesLeft < 0) return;
      await visit(child, depth + 1).catch((error) => found.push({ path: child, problem: messageOf(error) }));
    }
  }

  await visit(root, 0).catch((error) => found.push({ path: root, problem: messageOf(error) }));
  if (entriesLeft < 0) found.push({ path: root, problem: `has over ${MAX_ENTRIES} entries; the rest are left out` });
  return found;
}

/** The Markdown files directly in a folder. */
export async function findTemplates(reach: Reach, root: string): Promise<Found[]> {
  try {
    const folder = await reach.find(root);
    if (!folder?.isFolder) return [];

    const paths = (await reach.list(folder)).filter((path) => isListed(path) && /\.md$/i.test(path));
    if (paths.length > MAX_ENTRIES) throw new Error(`has over ${MAX_ENTRIES} templates`);
    return (await Promise.all(paths.map((path) => take(reach, path, folder)))).flat();
  } catch (error) {
    return [{ path: root, problem: messageOf(error) }];
  }
}

function isListed(path: string): boolean {
  return !basename(path).startsWith(".") && basename(path) !== "node_modules";
}

async function take(reach: Reach, path: string, folder: Entry): Promise<Found[]> {
  try {
    const file = await reach.find(join(folder.real, basename(path)));
    return [file ? { path, file, folder: folder.real } : { path, problem: "is a link that leads nowhere" }];
  } catch (error) {
    return [{ path, problem: messageOf(error) }];
  }
}
