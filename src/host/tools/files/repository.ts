import { dirname, join } from "node:path";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { exists } from "./names.ts";

/** The folders from the root of the git repository that holds `folder` down to it. Undefined outside a repository. */
export function foldersFromRepository(folder: string, boundary: Boundary): string[] | undefined {
  if (isHidden(boundary, folder)) return undefined;
  if (exists(join(folder, ".git"))) return [folder];
  if (dirname(folder) === folder) return undefined;
  return foldersFromRepository(dirname(folder), boundary)?.concat(folder);
}
