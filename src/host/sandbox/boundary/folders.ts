import { mkdirSync, realpathSync, statSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";
import type { FolderListing } from "../../../protocol/api.ts";
import type { Extra } from "../../../protocol/conversations.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { findRepository } from "../git.ts";
import { inspect } from "../inspect.ts";
import { hiddenPaths } from "./boundary.ts";
import { COVERED } from "./toolchains.ts";

const MAX_LISTED = 2000;

/** The real path of a folder that a person named. Throws, with the cause, if an agent cannot work in it. */
export async function resolveFolder(home: Home, typed: string): Promise<string> {
  const path = absolutePath(typed, "", home.userHome);
  if (!isAbsolute(typed) && !/^~($|\/)/.test(typed))
    throw badFolder(say("sandbox.notFullPath", { typed }), say("sandbox.startWithSlash"));

  const folder = realFolder(path);
  if (hiddenPaths(home).some((secret) => isWithin(secret, folder))) {
    const message = say("sandbox.secretFolder", { folder });
    throw badFolder(message, say("sandbox.pickAnother"));
  }
  return folder;
}

/** Before each run: a folder that has gone, or has been swapped for a link, is not what the person picked. */
export function checkWorkspace({ workspace, ownWorkspace }: Extra): void {
  if (ownWorkspace) mkdirSync(workspace, { recursive: true });

  const hint = say("sandbox.ifMoved");
  const real = realFolder(workspace, hint);
  if (real !== workspace) throw badFolder(say("sandbox.leadsElsewhere", { workspace, real }), hint);
}

/**
 * The top of the git work tree that a workspace lies in. Git changes all of it at once, so it is lent with the workspace,
 * unless it holds a home or is another user's.
 */
export function enclosingWorkTree(home: Home, workspace: string): string | undefined {
  const top = findRepository(workspace)?.top;
  if (!top || top === workspace || inspect(join(top, ".git"))?.uid !== inspect(workspace)?.uid) return undefined;

  const isTooWide = [realPath(home.userHome), home.root, ...COVERED].some((folder) => isWithin(top, folder));
  return isTooWide || hiddenPaths(home).some((secret) => isWithin(secret, top)) ? undefined : top;
}

export async function listFolders(home: Home, typed = "~"): Promise<FolderListing> {
  const path = await resolveFolder(home, typed);
  const entries = await readdir(path, { withFileTypes: true }).catch((error) => {
    throw unusable(path, error);
  });

  const folders: FolderListing["folders"] = [];
  for (const entry of entries) {
    if (entry.name.startsWith(".") || folders.length === MAX_LISTED) continue;
    const child = join(path, entry.name);
    const target = entry.isSymbolicLink() ? await stat(child).catch(() => undefined) : entry;
    if (target?.isDirectory()) folders.push({ name: entry.name, path: child });
  }

  const collator = new Intl.Collator(undefined, { numeric: true });
  folders.sort((one, other) => collator.compare(one.name, other.name));
  return { path, parent: dirname(path) === path ? null : dirname(path), folders };
}

/** Every run begins with this, so it makes no trip to the thread pool. */
function realFolder(path: string, hint?: Text): string {
  let real: string;
  try {
    real = realpathSync.native(path);
  } catch (error) {
    throw unusable(path, error as NodeJS.ErrnoException, hint);
  }
  if (!statSync(real).isDirectory()) throw badFolder(say("sandbox.notAFolder", { path }));
  return real;
}

function unusable(path: string, { code }: NodeJS.ErrnoException, hint?: Text): BelayError {
  return badFolder(
    say("sandbox.folder", {
      path,
      what: code === "ENOENT" ? say("mcp.doesNotExist") : say("trust.notOpened", { code: String(code) }),
    }),
    hint,
  );
}

function badFolder(message: Text, hint?: Text): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_FOLDER", message, hint });
}
