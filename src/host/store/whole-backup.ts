import { cpSync, existsSync, globSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { BelayError, conflict, messageOf, usageError } from "../../protocol/failure.ts";
import type { Home } from "../base/home.ts";
import { isWithin, realPath } from "../base/paths.ts";
import { copyChecked, restoreAdvice, timeStamp } from "./backups.ts";
import { createPrivate, Database } from "./database.ts";

/** Paths from the home: the databases, which are copied through SQLite, and what belongs to one machine or is made anew. */
const LEFT_OUT = [
  /^(belay|draft|checkpoints\/checkpoints)\.db/,
  /^(backups|locks|logs|turns|desktop|server\.json|\.reserve|\.used|\.suspect)$/,
  /^[^/]+\.(replaced-[^/]+|partial)$/,
  /^(conversations|servers)\/[^/]+\/(cache|home|packages)$/,
  // A draft's work is on record in its checkpoints, from which its files are made again. The rest is packed.
  /^drafts\/[^/]+\/(?!(large|packed)(\/|$))/,
  /^addons\/(install-[^/]+|[^/]+\/(cache|compiled|packages|scratch))$/,
];

/** Makes a folder that is a home itself, and returns its path. It gets its name only when it is complete. */
export async function takeWholeBackup(
  home: Home,
  packDrafts: (backup: string) => Promise<void>,
  folder = join(home.backups, `${timeStamp()}-all`),
): Promise<string> {
  if (existsSync(folder)) throw conflict(`${folder} exists.`, "Name a new folder.");
  const real = realPath(folder);
  if (isWithin(home.root, real) && !isWithin(home.backups, real)) {
    throw usageError("INVALID_INPUT", `${folder} is inside the home that it would hold.`, "Name a folder elsewhere.");
  }

  const draft = `${folder}.${timeStamp()}.partial`;
  const inDraft = (file: string): string => join(draft, relative(home.root, file));
  using _draft = temporary(draft);
  try {
    copyChecked(home.databaseFile, inDraft(home.databaseFile), () => restoreAdvice(home));
    copyFiles(home, home.root, draft);
    await packDrafts(draft);
    renameSync(draft, folder);
    return folder;
  } catch (error) {
    throw copyFailure(error);
  }
}

/** Brings in all of such a folder but its database. Returns the names under which it keeps what was in the way. */
export function restoreFiles(home: Home, folder: string): string[] {
  const stamp = timeStamp();
  const draft = join(home.root, `${stamp}.partial`);

  using _draft = temporary(draft);
  try {
    copyFiles(home, folder, draft);
    const names = readdirSync(draft);
    const replaced = names.map((name) => join(home.root, name)).filter((path) => existsSync(path));
    for (const path of replaced) renameSync(path, `${path}.replaced-${stamp}`);
    for (const name of names) renameSync(join(draft, name), join(home.root, name));
    return replaced.map((path) => `${path}.replaced-${stamp}`);
  } catch (error) {
    throw copyFailure(error);
  }
}

function temporary(folder: string): Disposable {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw copyFailure(error);
  }
  return { [Symbol.dispose]: () => rmSync(folder, { recursive: true, force: true }) };
}

function copyFailure(error: unknown): BelayError {
  if (error instanceof BelayError) return error;
  const message = `Cannot copy the home's files (${messageOf(error)}).`;
  const hint = "Check that the disk has space, and that no run is changing them.";
  return new BelayError({ layer: "store", code: "COPY_FAILED", message, hint }, { cause: error });
}

/** Links stay links. Sockets and pipes are left out. */
function copyFiles(home: Home, from: string, to: string): void {
  function filter(path: string): boolean {
    const name = relative(from, path).replaceAll(sep, "/");
    const found = lstatSync(path, { throwIfNoEntry: false });
    const isPlain = found?.isFile() || found?.isDirectory() || found?.isSymbolicLink();
    return Boolean(isPlain) && !LEFT_OUT.some((pattern) => pattern.test(name));
  }

  for (const name of readdirSync(from).filter((name) => filter(join(from, name)))) {
    // The person may keep their settings or skills elsewhere. A link to them would lead nowhere on another machine.
    const source = existsSync(join(from, name)) ? realPath(join(from, name)) : join(from, name);
    const inside = (path: string): boolean => filter(join(from, name, relative(source, path)));
    cpSync(source, join(to, name), {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
      filter: inside,
    });
  }

  const ofDrafts = globSync(`${basename(home.drafts)}/*/${basename(home.checkpointsFile)}`, { cwd: from });
  for (const file of [relative(home.root, home.checkpointsFile), ...ofDrafts]) copyCheckpoints(from, to, file);
}

function copyCheckpoints(from: string, to: string, checkpoints: string): void {
  if (!existsSync(join(from, checkpoints))) return;
  mkdirSync(dirname(join(to, checkpoints)), { recursive: true });
  createPrivate(join(to, checkpoints));
  using database = new Database(join(from, checkpoints), { readOnly: true });
  database.run("VACUUM INTO ?", join(to, checkpoints));
}
