import { execFile, execFileSync } from "node:child_process";
import { closeSync, constants, linkSync, mkdtempSync, openSync, rmSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../protocol/failure.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { inView } from "../../base/view.ts";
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

/** A name for a file that the library can take, as it takes only UTF-8. */
interface PlainName extends Disposable {
  path: string;
}

/** For reading, where the path's folder is held open. It leads to an empty stand-in, so the file keeps its status. */
export function nameToRead(path: string): PlainName {
  if (onDisk(path) === path) return { path, [Symbol.dispose]() {} };

  using stack = new DisposableStack();
  const fd = openSync(onDisk(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  using _file = { [Symbol.dispose]: () => closeSync(fd) };
  const folder = inView(undefined, () => mkdtempSync(join(tmpdir(), "belay-attributes-")));
  stack.defer(() => inView(undefined, () => rmSync(folder, { recursive: true, force: true })));

  const standIn = join(folder, "file");
  inView(undefined, () =>
    execFileSync("cp", ["--attributes-only", "--preserve=mode,xattr", "/proc/self/fd/3", standIn], {
      env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
      stdio: ["ignore", "ignore", "pipe", fd],
      timeout: TIMEOUT_MS,
    }),
  );
  const kept = stack.move();
  return { path: standIn, [Symbol.dispose]: () => kept.dispose() };
}

/** For writing, where the path's folder is held open. It is a second link to the file. */
export function nameToWrite(path: string): PlainName {
  if (onDisk(path) === path) return { path, [Symbol.dispose]() {} };

  const link = join(dirname(path), `.belay-${crypto.randomUUID()}`);
  linkSync(onDisk(path), link);
  return { path: link, [Symbol.dispose]: () => rmSync(link, { force: true }) };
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
  if (!library) return;

  await using folder = await openFolder(dirname(from));
  using plain = attempt(() => nameToRead(join(folder.anchor, basename(from))));
  // Where the system has no attributes, or its cp cannot copy them.
  if (!plain) return;

  const source = plain.path;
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
