import type { Stats } from "node:fs";
import { closeSync, constants, lstatSync, openSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { isReal, linkTarget, onDisk } from "../base/byte-paths.ts";

/** Linux's flag for holding a path without opening what is there. Node does not name it. */
export const O_PATH = 0o10000000;
const MAX_FILE_BYTES = 1 << 20;
/** A file system's clock is coarse, so what changed just now can change again and keep its times. */
export const SETTLED_MS = 2000;

/** For looking at paths that may be missing, closed to this user or a loop of links. No command can use those either. */
export function attempt<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** What is at a path, without following a last link. */
export function inspect(path: string): Stats | undefined {
  return attempt(() => lstatSync(onDisk(path), { throwIfNoEntry: false }));
}

/** From the root down. */
export function ancestors(path: string): string[] {
  return dirname(path) === path ? [] : [...ancestors(dirname(path)), dirname(path)];
}

/** Leaves out repeats, and each path that lies in another of them. */
export function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestors(path).some((folder) => all.has(folder)));
}

/** A script's text, with the home folder in place of `~` and `$HOME`. */
export function spellOutHome(script: string, userHome: string): string {
  return script.replaceAll(/(?<![\w/])~(?=[/\s]|$)|"\$\{?HOME\}?"|\$\{HOME\}|\$HOME\b/g, () => userHome);
}

/** Lists a folder once, to rule out many names cheaply. A name that passes may still be missing. */
export function mayHold(folder: string): (name: string) => boolean {
  const names = attempt(() => new Set(readdirSync(folder).map((name) => name.toLowerCase())));
  return (name) => names?.has(name.toLowerCase()) ?? true;
}

/** Empty for anything but a plain file: reading a named pipe left in its place would hang the host. */
export function readSmallFile(path: string): string {
  if (!isSmallFile(inspect(path))) return "";

  const flag = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  return attempt(() => readFileSync(onDisk(path), { encoding: "utf8", flag })) ?? "";
}

export function isSmallFile(stats: Stats | undefined): boolean {
  return stats?.isFile() === true && stats.size <= MAX_FILE_BYTES;
}

/** An open file or folder, which stays the same one whatever a running command does to its path. */
export interface Handle extends Disposable {
  fd: number;
  /** Leads to it. Only on Linux does this hold after the real path has been swapped. */
  path: string;
}

/** Throws if a link lies anywhere on the way. Without `flags`, it opens a folder. */
export function openReal(path: string, flags = constants.O_RDONLY | constants.O_DIRECTORY): Handle {
  const fd = openSync(onDisk(path), flags);
  const close = (): void => closeSync(fd);
  try {
    const isLinux = process.platform === "linux";
    const held = isLinux ? `/proc/self/fd/${fd}` : path;
    if (isLinux ? linkTarget(held) !== path : !isReal(path)) {
      throw new Error(`${path} has been moved, or replaced by a link.`);
    }
    return { fd, path: held, [Symbol.dispose]: close };
  } catch (error) {
    close();
    throw error;
  }
}
