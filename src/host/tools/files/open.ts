import { closeSync, constants, fstatSync, lstatSync, openSync, type Stats } from "node:fs";
import { type FileHandle, mkdir, open, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { linkTarget, onDisk } from "../../base/byte-paths.ts";
import { O_PATH } from "../../sandbox/inspect.ts";
import { ToolError } from "../tool.ts";
import { codeOf, showName } from "./names.ts";

/** A folder that has been checked to be where it was planned. */
export interface Folder extends AsyncDisposable {
  /** On Linux it leads to this very folder, whatever is renamed or linked meanwhile. */
  anchor: string;
}

/** Opens a real path, and refuses if a link has since been put anywhere along it. */
export async function openFolder(path: string): Promise<Folder> {
  await using held = new AsyncDisposableStack();
  if (process.platform !== "linux") {
    if ((await realpath(path)) !== path) throw swapped(path);
    return Object.assign(held.move(), { anchor: path });
  }

  // These read nothing of a file, and each takes far less time than a trip to another thread.
  const anchor = `/proc/self/fd/${held.adopt(openSync(onDisk(path), O_PATH | constants.O_DIRECTORY), closeSync)}`;
  if (linkTarget(anchor) !== path) throw swapped(path);
  return Object.assign(held.move(), { anchor });
}

/** Like `openFolder`, but makes what is missing, each part inside a parent that was checked. */
export async function makeFolder(path: string): Promise<Folder> {
  try {
    return await openFolder(path);
  } catch (error) {
    if (codeOf(error) !== "ENOENT" || dirname(path) === path) throw error;
  }

  await using parent = await makeFolder(dirname(path));
  try {
    await mkdir(onDisk(join(parent.anchor, basename(path))));
    await syncFolder(parent);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  return await openFolder(path);
}

/** Makes the folder's list of names survive a power cut, where the file system has a way to. */
export async function syncFolder({ anchor }: Folder): Promise<void> {
  if (process.platform === "win32") return;

  await using handle = await open(anchor, "r");
  await handle.sync().catch((error: unknown) => {
    if (codeOf(error) !== "EINVAL" && codeOf(error) !== "ENOTSUP") throw error;
  });
}

/** Opens a regular file at a real path for reading. It never follows a link and never waits on a pipe or device. */
export async function openFile(path: string): Promise<FileHandle> {
  await using folder = await openFolder(dirname(path));
  const entry = onDisk(join(folder.anchor, basename(path) || "."));

  // Checked before opening too, because merely opening a device can act on it.
  requireRegular(lstatSync(entry), path);
  await using held = new AsyncDisposableStack();
  const handle = held.use(await open(entry, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  requireRegular(fstatSync(handle.fd), path);
  held.move();
  return handle;
}

function requireRegular(stats: Stats, path: string): void {
  if (stats.isFile()) return;
  if (stats.isSymbolicLink()) throw swapped(path);
  if (stats.isDirectory()) throw new ToolError(`${showName(path)} is a folder, not a file. List it with ls.`);
  throw new ToolError(`${showName(path)} is a pipe, socket or device, not a regular file.`);
}

function swapped(path: string): ToolError {
  return new ToolError(`${showName(path)} now leads elsewhere than when this call was checked, so nothing was done.`);
}
