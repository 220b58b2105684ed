import { basename, dirname } from "node:path";
import { realPath } from "../../base/paths.ts";
import { attempt } from "../inspect.ts";

const USUAL = ["/home", "/root", "/mnt", "/media", "/Users", "/Volumes"];
const HOLDS_HOMES = /^(?:homes?|users)$/i;
const A_HOME = /^(?:\/root|.*?\/(?:homes?|users)\/[^/]+)(?=\/|$)/i;

let usual: string[] | undefined;

/** Where people's files lie besides the person's home: other homes, disks and, under WSL, all of Windows. Paths are real. */
export function personalPlaces(userHome: string): string[] {
  usual ??= USUAL.map((path) => attempt(() => realPath(path)) ?? path).filter((path) => dirname(path) !== path);
  const around = HOLDS_HOMES.test(basename(dirname(userHome))) ? [dirname(userHome)] : [];
  return [...new Set([...usual, ...around])].filter((path) => path !== userHome);
}

/** The home that a path in one of those places seems to lie in, such as `/mnt/c/Users/me`. */
export function homeAround(path: string): string | undefined {
  return A_HOME.exec(path)?.[0];
}
