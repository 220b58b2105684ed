import { lstatSync, readFileSync, type Stats } from "node:fs";

const MAX_FILE_BYTES = 1 << 20;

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
  return attempt(() => lstatSync(path, { throwIfNoEntry: false }));
}

/** Empty for anything but a plain file: reading a named pipe left in its place would hang the host. */
export function readSmallFile(path: string): string {
  const stats = inspect(path);
  if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return "";
  return attempt(() => readFileSync(path, "utf8")) ?? "";
}
