import { readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";

export const SCRIPT: RegExp = /\.([cm]?[jt]s|py|rb|php|pl|sh|bash|ps1|bat|cmd|jar)$/i;

const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies under it. Both are real paths. */
export function isWithin(folder: string, path: string): boolean {
  return (
    path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep || folder.endsWith(sep))
  );
}

/** Makes a typed path absolute. `..` is left in place, because after a link it leads elsewhere than it reads. */
export function absolutePath(path: string, base: string, userHome: string): string {
  if (path === "~" || path.startsWith("~/")) return userHome + path.slice(1);
  return isAbsolute(path) ? path : base + sep + path;
}

/**
 * Where an absolute path really leads, also when its last parts do not exist yet or it ends in a dangling link.
 * Throws what the file system throws for a loop of links, a NUL or a folder that cannot be searched.
 */
export function realPath(path: string): string {
  // One count for the whole path, as the kernel keeps: links that each name two more would otherwise take for ever.
  let linksLeft = MAX_LINKS;

  function follow(part: string): string {
    const whole = existingPath(part);
    if (whole !== undefined) return whole;

    const folder = follow(dirname(part));
    const candidate = join(folder, basename(part));
    const link = readLink(candidate);
    // After `missing/..` it may exist after all, and on some file systems in another letter case.
    if (link === undefined) return existingPath(candidate) ?? candidate;

    if (linksLeft-- === 0)
      throw Object.assign(new Error(`ELOOP: too many symbolic links, '${path}'`), { code: "ELOOP" });
    return follow(isAbsolute(link) ? link : folder + sep + link);
  }

  return follow(path);
}

function existingPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if ((code !== "ENOENT" && code !== "ENOTDIR") || dirname(path) === path) throw error;
    return undefined;
  }
}

function readLink(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** A folder's earlier places, and its present one. */
export interface Move {
  from: string[];
  to: string;
  /** Only what lies in these of its folders has moved. A short place, such as `/data`, means other things too. */
  only?: string[];
}

/** Follows a move in every text of a JSON value. Signed thinking stays as it is, since its provider refuses any change. */
export function movePaths<Value>(value: Value, { from, to, only }: Move): Value {
  // The present place is looked for too, as an earlier one may be a part of it.
  const places = [...from, to].sort((one, other) => other.length - one.length).map((place) => RegExp.escape(place));
  const folder = only ? `[/\\\\]+(?:${only.map((name) => RegExp.escape(name)).join("|")})` : "";
  const pattern = new RegExp(`(?<![\\w.-])(?:${places.join("|")})(?=${folder}(?:[/\\\\"'\\n]|$))`, "g");

  function move(item: unknown): unknown {
    if (typeof item === "string") return item.replace(pattern, () => to);
    if (typeof item !== "object" || item === null || "thinkingSignature" in item) return item;
    if (Array.isArray(item)) return item.map(move);
    return Object.fromEntries(Object.entries(item).map((entry) => entry.map(move)));
  }
  return move(value) as Value;
}
