import { execFile } from "node:child_process";
import type { FileHandle } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../protocol/failure.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { ToolError } from "../tool.ts";
import { showName } from "./names.ts";
import { openFolder } from "./open.ts";

const TIMEOUT_MS = 10_000;

/** The others are the system's to set, or an overlay's. */
export const OWN_ATTRIBUTE: RegExp =
  process.platform === "linux"
    ? /^(?:user\.(?!overlay\.)|system\.(?:posix|nfs4)_acl)/
    : /^(?!com\.apple\.(?:lastuseddate|macl|provenance))/;
/** A file's label for SELinux or Smack, which the system may forbid to set. */
const LABEL = /^security\.(?:selinux|SMACK64)$/;

/** None of these follows a last link. */
interface Library {
  listAttributesSync(path: string): string[];
  getAttributeSync(path: string, name: string): Buffer | null;
  removeAttributeSync(path: string, name: string): void;
  setAttributeSync(path: string, name: string, value: Buffer): void;
}

interface OpenFile {
  path: string;
  handle: FileHandle;
}

let loaded: { library: Library | undefined } | undefined;

/** Node has no such calls. The package is optional, as some systems have no build of it. */
export function loadLibrary(): Library | undefined {
  loaded ??= { library: attempt(() => createRequire(import.meta.url)("@napi-rs/xattr")) };
  return loaded.library;
}

/** Gives a new, empty file in an open folder the access lists and extended attributes of the one that it will replace. */
export async function copyAttributes(from: string, to: OpenFile): Promise<void> {
  try {
    await (process.platform === "darwin" ? copyWithAccessList(from, to) : copyEach(from, to.path));
  } catch (error) {
    throw new ToolError(
      `${showName(from)} has attributes that could not be kept (${messageOf(error)}). Nothing was changed.`,
    );
  }
}

async function copyEach(from: string, to: string): Promise<void> {
  const library = loadLibrary();
  // The library takes no name that is not UTF-8.
  if (!library || onDisk(basename(from)) !== basename(from)) return;

  await using folder = await openFolder(dirname(from));
  const source = join(folder.anchor, basename(from));
  // An access list comes last, as it may take away the right to set the others.
  const names = listNames(library, source).sort().reverse();

  // The folder may have given the new file a list that the old one lacks.
  for (const name of listNames(library, to))
    if (OWN_ATTRIBUTE.test(name) && !names.includes(name)) library.removeAttributeSync(to, name);

  for (const name of names) {
    const copy = (): void =>
      library.setAttributeSync(to, name, library.getAttributeSync(source, name) ?? Buffer.alloc(0));
    if (OWN_ATTRIBUTE.test(name)) copy();
    else if (LABEL.test(name)) attempt(copy);
  }
}

/** None on a file system that has no attributes. */
function listNames(library: Library, path: string): string[] {
  try {
    return library.listAttributesSync(path);
  } catch (error) {
    if (/not supported|not implemented|unsupported/i.test(messageOf(error))) return [];
    throw error;
  }
}

/** On macOS an access list is no attribute, and the library cannot reach it. */
async function copyWithAccessList(from: string, { path, handle }: OpenFile): Promise<void> {
  await promisify(execFile)("/bin/cp", ["-p", "--", from, path], { env: {}, timeout: TIMEOUT_MS });
  await handle.truncate();
}
