import { mkdirSync } from "node:fs";
import { messageOf } from "../../../protocol/failure.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { type Boundary, isHidden, isReadable, isWritable, touchesUncopied } from "../../sandbox/boundary/boundary.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { holdsNestedRepository, isProtected } from "../../sandbox/protected-files/nested.ts";
import { ToolError } from "../tool.ts";

/** Writing here would reach the host's processes, devices or sockets. */
const NEVER = ["/proc", "/sys", "/dev", "/run", "/var/run"];

const NEW_WORKTREE = /(?:^|[;&])\s*git\s+worktree\s+add(\s[^;&|\n]*)/;

/** One more path that one call may write. */
interface Grant {
  path: string;
  /** Whether to make it as a folder, if it is missing. */
  make: boolean;
}

/** Nothing if the path is writable anyway. Refuses what no approval can open. */
export function resolveGrant(typed: string, boundary: Boundary): Grant | undefined {
  const path = resolve(typed, boundary);
  if (path === "/tmp" || (isWritable(boundary, path) && !isGuarded(path, boundary))) return undefined;

  if (isWithin(path, boundary.userHome) || isWithin(path, boundary.own.root)) {
    throw new ToolError(
      `${path} holds the person's home or Belay's, so it is never writable whole. Name a part of it.`,
    );
  }
  const isBelays = isWithin(boundary.own.root, path) && !isWritable(boundary, path);
  if (isBelays || isHidden(boundary, path) || NEVER.some((folder) => isWithin(folder, path))) {
    throw cannotBeOpened(path);
  }
  return { path, make: typed.endsWith("/") };
}

/** Nothing if the path is readable anyway. Refuses what no approval can open. */
export function resolveReadable(typed: string, boundary: Boundary): string | undefined {
  const path = resolve(typed, boundary);
  if (isHidden(boundary, path) || NEVER.some((folder) => isWithin(folder, path))) throw cannotBeOpened(path);
  return path === "/tmp" || isReadable(boundary, path) ? undefined : path;
}

function cannotBeOpened(path: string): ToolError {
  return new ToolError(
    `${path} cannot be opened to a command: it holds credentials, or Belay's or the system's state. ` +
      "If the task needs the person's logins, ask with outside: true.",
  );
}

/** Git would make the branch and then fail, or put the tree where the person never finds it. */
export function checkNewWorktree(script: string, boundary: Boundary, grant: Grant | undefined): void {
  const words = /\bcd\s/.test(script) ? "" : NEW_WORKTREE.exec(script)?.[1];
  const typed = words
    ?.replace(/\s-[bB]\s+\S+|\s--reason\s+\S+|\s-\S+/g, "")
    .match(/^\s+(["']?)([^\s"'$`]+)\1(?:\s|$)/)?.[2];
  if (!typed || typed.startsWith("/tmp/")) return;

  const path = resolve(typed, boundary);
  if (isWritable(boundary, path) || (grant && isWithin(grant.path, path))) return;
  throw new ToolError(
    `Nothing ran: the new worktree ${path} would lie outside the conversation's folders. To ask for it, call again ` +
      `with writable: ${JSON.stringify(`${typed.replace(/\/$/, "")}/`)} and a reason.`,
  );
}

export function checkGrant({ path, make }: Grant): void {
  const stats = inspect(path);
  if (!stats && !make) {
    throw new ToolError(
      `${path} does not exist. Name the folder that will hold it, or end it with / to make a folder.`,
    );
  }
  if (stats && !stats.isFile() && !stats.isDirectory()) throw new ToolError(`${path} is neither a file nor a folder.`);
}

export function makeGrantedFolder({ path, make }: Grant): void {
  try {
    if (make) mkdirSync(path, { recursive: true });
  } catch (error) {
    throw new ToolError(`Cannot make the folder ${path}, so nothing ran: ${messageOf(error)}`);
  }
}

function isGuarded(path: string, boundary: Boundary): boolean {
  return holdsNestedRepository(boundary, path) || isProtected(boundary, path) || touchesUncopied(boundary, path);
}

function resolve(typed: string, { workspace, userHome }: Boundary): string {
  try {
    return realPath(absolutePath(typed, workspace, userHome));
  } catch (error) {
    throw new ToolError(`Cannot use ${JSON.stringify(typed)} as a path: ${messageOf(error)}`);
  }
}
