import { realpathSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import type { Extra } from "../../../protocol/conversations.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { type ConversationFolders, conversationFolders, type Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { currentView, type View } from "../../base/view.ts";
import { attempt } from "../inspect.ts";
import type { Denial } from "./denials.ts";
import { secretPaths } from "./secrets.ts";
import { isPrivateSetting, isSystem } from "./system.ts";
import { findToolchains, type Toolchain } from "./toolchains.ts";

const SETTINGS_OF_HOME = /^[\\/](?:\.|(?:Library|AppData)(?:[\\/]|$))/;

/** What one conversation may touch. The broker's checks and the sandbox's mounts both come from it. Paths are real. */
export interface Boundary {
  workspace: string;
  /** The view in which it was drawn, and in which its commands run. */
  view?: View;
  /** Without a view, its commands would reach the person's own files, so none runs. */
  isOfDraft?: boolean;
  userHome: string;
  own: ConversationFolders;
  /** The folders that the person gave to the conversation. */
  folders: string[];
  /** What may be written: those folders, but none that holds the person's home or Belay's, and what is lent for that. */
  writable: string[];
  /** Lent for reading only, such as the folders of loaded skills. */
  lent: string[];
  /** Folders of Belay's own programs, for the end of PATH. */
  programs: string[];
  /** Never readable, but for `own` and what is lent from deeper inside, as skills are from Belay's home. */
  hidden: string[];
  /** The person's rules that deny something. Those that name files mask them in every sandbox and search. */
  denials: Denial[];
  /** As in plan mode. Then `writable` is empty, and only the conversation's scratch folder and private home are left. */
  readOnly: boolean;
  /** The names of the host's variables that commands get, beyond the usual ones. */
  variables: string[];
  variable: Home["variable"];
  /** Lent for reading. They are looked for only when something needs to know. */
  toolchains(): Toolchain[];
  /**
   * What the last checkpoint has no copy of, and the person has not lent for writing. It is read-only. A process that
   * `outlasts` its call cannot count on a copy that was made for that call.
   */
  uncopied(outlasts: boolean): string[];
}

/** What a run has, or lacks, beyond its conversation's folders. Paths are real. */
export interface Terms {
  /** Folders that Belay itself lends for reading, such as those of loaded skills. */
  resources?: string[];
  programs?: string[];
  /** Files and folders that the person has lent for reading, and for writing. Neither opens a hidden path. */
  read?: string[];
  write?: string[];
  /** Names of variables, added to the conversation's own. */
  variables?: string[];
  rules?: Denial[];
  readOnly?: boolean;
  uncopied?: Boundary["uncopied"];
}

export function drawBoundary(
  home: Home,
  { id, extra }: { id: ConversationId; extra: Pick<Extra, "workspace" | "attachedDirs" | "env" | "parent" | "draft"> },
  {
    resources = [],
    programs = [],
    read = [],
    write = [],
    variables = [],
    rules = [],
    readOnly = false,
    uncopied,
  }: Terms = {},
): Boundary {
  const userHome = realPath(home.userHome);
  const hidden = hiddenPaths(home, userHome);
  const folders = [...new Set([extra.workspace, ...(extra.attachedDirs ?? []).filter(isStillThere)])];
  const open = folders.filter((folder) => isInDraftIfAny(extra, folder));

  const canLend = (path: string): boolean => isStillThere(path) && !hidden.some((secret) => isWithin(secret, path));
  const holdsNoHome = (path: string): boolean => !isWithin(path, userHome) && !isWithin(path, home.root);
  const untrusted = [...new Set([...open, ...write.filter(canLend)])].filter(holdsNoHome);
  let toolchains: Toolchain[] | undefined;
  return {
    workspace: extra.workspace,
    view: currentView(),
    isOfDraft: extra.draft !== undefined,
    userHome,
    own: conversationFolders(home, id),
    folders,
    writable: readOnly ? [] : untrusted,
    lent: [
      ...resources,
      ...(extra.parent ? lentByParent(home, extra.parent.id) : []),
      ...[...read, ...write].filter(canLend),
    ],
    programs,
    hidden,
    denials: rules.filter(({ decision }) => decision === "deny"),
    readOnly,
    variables: [...(extra.env ?? []), ...variables],
    variable: home.variable,
    toolchains() {
      toolchains ??= findToolchains(home, { userHome, hidden, untrusted });
      return toolchains;
    },
    uncopied: (outlasts) => (uncopied?.(outlasts) ?? []).filter((path) => !write.some((lent) => isWithin(lent, path))),
  };
}

/** A subagent can read what its parent keeps in Belay's home, such as the files that the person attached. */
function lentByParent(home: Home, id: ConversationId): string[] {
  const { workspace, uploads, output, scratch } = conversationFolders(home, id);
  return [workspace, uploads, output, scratch].filter(isStillThere);
}

/** Beside a draft, a folder can only be read: what is done in a draft changes nothing real. */
export function isInDraftIfAny({ draft }: Pick<Extra, "draft">, folder: string): boolean {
  return !draft || isWithin(draft.copy ?? draft.folder, folder);
}

export function hiddenPaths(home: Home, userHome = realPath(home.userHome)): string[] {
  return [home.root, ...(home.standsInFor ? [home.standsInFor] : []), ...secretPaths(userHome, home.variable)];
}

export function isHidden({ own, lent, hidden }: Boundary, path: string): boolean {
  const isLentFrom = (secret: string): boolean =>
    [own.root, ...lent].some((folder) => folder !== secret && isWithin(secret, folder) && isWithin(folder, path));
  return hidden.some((secret) => isWithin(secret, path) && !isLentFrom(secret));
}

/** Whether a path is neither lent, nor the system's, nor a toolchain's. It can still be asked for. */
export function isClosed(boundary: Boundary, path: string): boolean {
  if (isReadable(boundary, path)) return false;

  const isInHome = isWithin(boundary.userHome, path) && closesHome(boundary);
  if (isSystem(path) && !isInHome) return isPrivateSetting(path);
  return !boundary.toolchains().some(({ source }) => isWithin(source, path));
}

/** Not if the person has lent all of it by name, nor for an account that has the root for a home. */
export function closesHome({ userHome, lent }: Boundary): boolean {
  return dirname(userHome) !== userHome && !lent.some((folder) => isWithin(folder, userHome));
}

/** Whether one of the folders holds the home. That leaves out its dot files, where programs keep settings and tokens. */
export function worksInHome({ userHome, folders }: Boundary): boolean {
  return folders.some((folder) => isWithin(folder, userHome));
}

export function isReadable({ own, folders, lent, userHome }: Boundary, path: string): boolean {
  const isSettings = isWithin(userHome, path) && SETTINGS_OF_HOME.test(path.slice(userHome.length));
  const open = isSettings ? folders.filter((folder) => !isWithin(folder, userHome)) : folders;
  return [own.root, ...open, ...lent].some((folder) => isWithin(folder, path));
}

export function isWritable({ own, writable }: Boundary, path: string): boolean {
  return [own.scratch, own.home, ...writable].some((folder) => isWithin(folder, path));
}

/** Whether a path is, holds or lies in something that is read-only for want of a copy. */
export function touchesUncopied({ uncopied }: Boundary, path: string): boolean {
  return uncopied(true).some((kept) => isWithin(kept, path) || isWithin(path, kept));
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
