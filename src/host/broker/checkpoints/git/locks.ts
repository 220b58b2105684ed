import { closeSync, openSync, rmSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { PhrasedError, say } from "../../../../protocol/phrases/say.ts";
import { onDisk, showBytes } from "../../../base/byte-paths.ts";
import { inspect } from "../../../sandbox/inspect.ts";
import { codeOf } from "../../../tools/files/names.ts";
import { makeFolder } from "../../../tools/files/open.ts";
import { stampOf } from "../reader.ts";
import { TABLE_LIST } from "./reftable.ts";

/** Paths from the git folder. Git changes one only while it holds its lock, and a log under the lock of its ref. */
const LOCKED = /^(?:logs\/)?(HEAD|refs\/.+|index|shallow|config(?:\.worktree)?|reftable\/tables\.list)$/;

/** Changes when git packs its refs or writes a table. A ref that seemed gone may then be there after all. */
export function stampOfRefs(repository: string): string {
  const found = ["packed-refs", TABLE_LIST].map((name) => inspect(join(repository, name)));
  return String(found.map((stats) => stats && stampOf(stats)));
}

/** From the git folder. Nothing for a file that git writes without a lock. */
export function lockOf(repository: string, path: string): string | undefined {
  const name = LOCKED.exec(relative(repository, path).replaceAll(sep, "/"))?.[1];
  return name && `${name}.lock`;
}

/** Takes a lock as git does. Hold it for one rename only, since a kill would leave it in git's way. */
export async function takeLock(repository: string, name: string): Promise<AsyncDisposable> {
  await using held = new AsyncDisposableStack();
  const folder = held.use(await makeFolder(dirname(join(repository, name))));
  const lock = onDisk(join(folder.anchor, basename(name)));
  try {
    closeSync(openSync(lock, "wx"));
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? new PhrasedError(say("changes.gitLocked", { lock: showBytes(name) })) : error;
  }
  held.defer(() => rmSync(lock, { force: true }));
  return held.move();
}
