import { lchownSync, type Stats } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { currentView } from "../../base/view.ts";
import { attempt, openReal } from "../../sandbox/inspect.ts";
import type { Metadata } from "./entry.ts";

/** They are part of their folder's listing, which is stored anew at each change there. */
const MAX_VALUE_BYTES = 65_536;
/** On Linux the others are the system's to set, or an overlay's. */
const KEPT = process.platform === "linux" ? /^(?:user\.(?!overlay\.)|system\.(?:posix|nfs4)_acl)/ : /^/;
const [OWN_USER, OWN_GROUP] = [process.geteuid?.() ?? 0, process.getegid?.() ?? 0];

/** None of these follows a last link. */
interface Library {
  listAttributesSync(path: string): string[];
  getAttributeSync(path: string, name: string): Buffer | null;
  setAttributeSync(path: string, name: string, value: Buffer): void;
}

let loaded: { library: Library | undefined } | undefined;

/** Node has no such calls. The package is optional, as some systems have no build of it. */
function loadLibrary(): Library | undefined {
  loaded ??= { library: attempt(() => createRequire(import.meta.url)("@napi-rs/xattr")) };
  return loaded.library;
}

/** Nothing for most files. */
export function readMetadata(path: string, { uid, gid }: Stats): Metadata | undefined {
  const owner: Metadata["owner"] = uid === OWN_USER && gid === OWN_GROUP ? undefined : [uid, gid];
  const attributes = attempt(() => readAttributes(path));
  return owner || attributes ? { owner, attributes } : undefined;
}

function readAttributes(path: string): Metadata["attributes"] {
  const library = loadLibrary();
  const view = currentView();
  const root = view?.folders.some((folder) => isWithin(folder, path)) ? view.root : "";
  const names = library?.listAttributesSync(root + path).filter((name) => KEPT.test(name)) ?? [];
  if (names.length === 0) return undefined;

  // No link that has meanwhile been put on the way may lead to another file's values.
  using folder = openReal(dirname(path));
  return names.sort().flatMap((name): [string, string][] => {
    const value = library?.getAttributeSync(join(folder.path, basename(path)), name);
    return value && value.length <= MAX_VALUE_BYTES ? [[name, value.toString("base64")]] : [];
  });
}

/**
 * For something new, reached through a folder that is held open. What the system refuses, as it does another user for an
 * owner, must not cost the content. One that `hasTakenOver` from the file that it replaces keeps what it got from that.
 */
export function restoreMetadata(path: string, { owner, attributes = [] }: Metadata, hasTakenOver = false): void {
  if (owner && !hasTakenOver) {
    attempt(() => lchownSync(path, -1, owner[1]));
    attempt(() => lchownSync(path, owner[0], -1));
  }

  const library = loadLibrary();
  // An access list comes last, as it may take away the right to set the others.
  for (const [name, value] of attributes.toReversed()) {
    attempt(() => {
      if (hasTakenOver && library?.getAttributeSync(path, name)) return;
      library?.setAttributeSync(path, name, Buffer.from(value, "base64"));
    });
  }
}
