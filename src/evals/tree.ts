import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, cp, lstat, mkdir, readdir, readlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { refusal } from "./refusal.ts";

const MAX_FIXTURE_FILES = 20_000;
const MAX_FIXTURE_BYTES = 200 * 2 ** 20;

/** What each file of a folder holds, as a hash, and whether it is executable, by its path with slashes. */
export type Tree = Map<string, string>;

/** Files and links. A link is never followed. */
async function* walk(root: string, keeps = (_path: string) => true, below = ""): AsyncGenerator<string> {
  for (const entry of await readdir(join(root, below), { withFileTypes: true })) {
    const path = below + entry.name;
    if (!keeps(path)) continue;
    if (entry.isDirectory()) yield* walk(root, keeps, `${path}/`);
    else if (entry.isFile() || entry.isSymbolicLink()) yield path;
  }
}

export async function listFixture(root: string, keeps?: (path: string) => boolean): Promise<string[]> {
  const paths: string[] = [];
  let bytes = 0;
  for await (const path of walk(root, keeps)) {
    bytes += (await lstat(join(root, path))).size;
    if (paths.push(path) > MAX_FIXTURE_FILES || bytes > MAX_FIXTURE_BYTES) {
      throw refusal(`${root} is larger than a fixture may be: 20,000 files and 200 MB.`);
    }
  }
  return paths;
}

export async function readTree(root: string, paths?: string[]): Promise<Tree> {
  const tree: Tree = new Map();
  for (const path of (paths ?? (await Array.fromAsync(walk(root)))).toSorted()) {
    tree.set(path, await digest(join(root, path)));
  }
  return tree;
}

async function digest(file: string): Promise<string> {
  const stats = await lstat(file);
  if (stats.isSymbolicLink()) return `link to ${await readlink(file)}`;

  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex") + (stats.mode & 0o100 ? " executable" : "");
}

export function changedPaths(before: Tree, after: Tree): string[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .sort();
}

/** The copies can be written even if the originals cannot, as in an installed package. */
export async function copyFiles(from: string, to: string, paths: string[]): Promise<void> {
  for (const path of paths) {
    const copy = join(to, path);
    await mkdir(dirname(copy), { recursive: true });
    await cp(join(from, path), copy, { verbatimSymlinks: true });

    const made = await lstat(copy);
    if (made.isFile()) await chmod(copy, made.mode | 0o200);
  }
}
