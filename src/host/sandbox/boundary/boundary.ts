import { realpathSync } from "node:fs";
import { join, sep } from "node:path";
import type { Extra } from "../../../protocol/conversations.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { type ConversationFolders, conversationFolders, type Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { attempt } from "../inspect.ts";
import { secretPaths } from "./secrets.ts";

/** What one conversation may touch. The broker's checks and the sandbox's mounts both come from it. Paths are real. */
export interface Boundary {
  workspace: string;
  userHome: string;
  own: ConversationFolders;
  /** The folders that the person gave to the conversation. */
  folders: string[];
  /** Those of them that may be written as a whole: not one that holds the person's home or Belay's. */
  writable: string[];
  /** Lent for reading only, such as the folders of loaded skills. */
  lent: string[];
  /** Never readable, but for `own` and `lent`, which may lie inside Belay's home. */
  hidden: string[];
}

export function drawBoundary(
  home: Home,
  { id, extra }: { id: ConversationId; extra: Pick<Extra, "workspace" | "attachedDirs"> },
  lent: string[] = [],
): Boundary {
  const userHome = realPath(home.userHome);
  const folders = [...new Set([extra.workspace, ...(extra.attachedDirs ?? []).filter(isStillThere)])];
  return {
    workspace: extra.workspace,
    userHome,
    own: conversationFolders(home, id),
    folders,
    lent,
    writable: folders.filter((folder) => !isWithin(folder, userHome) && !isWithin(folder, home.root)),
    hidden: hiddenPaths(home, userHome),
  };
}

export function hiddenPaths(home: Home, userHome = realPath(home.userHome)): string[] {
  return [home.root, ...(home.standsInFor ? [home.standsInFor] : []), ...secretPaths(userHome)];
}

export function isHidden({ own, lent, hidden }: Boundary, path: string): boolean {
  return (
    ![own.root, ...lent].some((folder) => isWithin(folder, path)) && hidden.some((secret) => isWithin(secret, path))
  );
}

export function isReadable({ own, folders, lent }: Boundary, path: string): boolean {
  return [own.root, ...folders, ...lent].some((folder) => isWithin(folder, path));
}

export function isWritable({ own, writable }: Boundary, path: string): boolean {
  return [own.scratch, ...writable].some((folder) => isWithin(folder, path));
}

/** Whether a file can make code run later, outside the sandbox: git's own data (hooks, configuration) and `.belay/`. */
export function runsCodeLater({ folders }: Boundary, path: string): boolean {
  const folder = folders.find((candidate) => isWithin(candidate, path)) ?? "";
  const parts = path.slice(folder.length).toLowerCase().split(sep);
  return parts.includes(".git") || parts.includes(".belay") || path.endsWith(join(sep, ".gitconfig"));
}

/** A folder that has gone, or has been swapped for a link, is not what the person attached. */
export function isStillThere(folder: string): boolean {
  return attempt(() => realpathSync(folder)) === folder;
}
