import type { Dirent } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { type FolderContents, type FolderEntry, MAX_FOLDER_ENTRIES } from "../../../protocol/files.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { isOffLimits } from "../../tools/files/names.ts";
import { openFolder } from "../../tools/files/open.ts";
import { whereItLeads } from "./reach.ts";

/** `path` is a real path inside the boundary. */
export async function listFolder(boundary: Boundary, path: string): Promise<FolderContents> {
  await using folder = await openFolder(path);
  const found = await readdir(folder.anchor, { withFileTypes: true });
  const shown = found.filter(({ name }) => name !== ".git" && !isOffLimits(boundary, join(path, name)));

  async function describe(entry: Dirent): Promise<FolderEntry> {
    const { name } = entry;
    const linked = entry.isSymbolicLink() && whereItLeads(boundary, join(path, name));
    const target = linked ? await stat(linked).catch(() => entry) : entry;
    if (target.isDirectory()) return { name, kind: "folder" };
    return { name, kind: target.isFile() ? "file" : "closed" };
  }

  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const rank = ({ kind }: FolderEntry): number => (kind === "folder" ? 0 : 1);
  const entries = await Promise.all(shown.map(describe));
  entries.sort((one, other) => rank(one) - rank(other) || compare(one.name, other.name));
  return { entries: entries.slice(0, MAX_FOLDER_ENTRIES), total: entries.length };
}
