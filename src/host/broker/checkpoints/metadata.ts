import { constants, fchmodSync, fchownSync, fstatSync, type Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { onDisk } from "../../base/byte-paths.ts";
import { isWithin } from "../../base/paths.ts";
import { currentView } from "../../base/view.ts";
import { attempt, openReal } from "../../sandbox/inspect.ts";
import { loadLibrary, nameToRead, nameToWrite, OWN_ATTRIBUTE } from "../../tools/files/attributes.ts";
import type { Change, Entry, Metadata } from "./entry.ts";

/** They are part of their folder's listing, which is stored anew at each change there. */
const MAX_VALUE_BYTES = 65_536;
const [OWN_USER, OWN_GROUP] = [process.geteuid?.() ?? 0, process.getegid?.() ?? 0];

/** Nothing for most files. */
export function readMetadata(path: string, stats: Stats): Metadata | undefined {
  const { uid, gid } = stats;
  const owner: Metadata["owner"] = uid === OWN_USER && gid === OWN_GROUP ? undefined : [uid, gid];
  const attributes = attempt(() => readAttributes(path, stats.isDirectory()));
  return owner || attributes ? { owner, attributes } : undefined;
}

function readAttributes(path: string, isFolder: boolean): Metadata["attributes"] {
  const library = loadLibrary();
  if (!library) return undefined;

  const view = currentView();
  const root = view?.folders.some((folder) => isWithin(folder, path)) ? view.root : "";
  const listAt = (place: string): string[] =>
    library.listAttributesSync(place).filter((name) => OWN_ATTRIBUTE.test(name));
  if (onDisk(path) === path && listAt(root + path).length === 0) return undefined;

  // No link that has meanwhile been put on the way may lead to another file's values.
  using folder = openReal(isFolder ? path : dirname(path));
  using plain = nameToRead(`${folder.path}/${isFolder ? "." : basename(path)}`);
  const names = listAt(plain.path).sort();
  if (names.length === 0) return undefined;

  return names.flatMap((name): [string, string][] => {
    const value = library.getAttributeSync(plain.path, name);
    return value && value.length <= MAX_VALUE_BYTES ? [[name, value.toString("base64")]] : [];
  });
}

/**
 * What an entry's metadata is once these changes are taken back. Each value is treated by itself, so one that somebody has
 * set since stays. So does an owner that this user could not replace.
 */
export function undoMetadata(changes: Change[], now: Entry): Metadata | undefined {
  let owner = now.metadata?.owner;
  const values = new Map(now.metadata?.attributes);

  for (const { before, after } of changes.toReversed()) {
    if (String(owner) === String(after.metadata?.owner)) owner = before.metadata?.owner;

    const [old, left] = [new Map(before.metadata?.attributes), new Map(after.metadata?.attributes)];
    for (const name of new Set([...old.keys(), ...left.keys()])) {
      if (values.get(name) !== left.get(name)) continue;
      const value = old.get(name);
      if (value === undefined) values.delete(name);
      else values.set(name, value);
    }
  }

  if (now.kind !== "absent" && ![owner, now.metadata?.owner].every(isOurs)) owner = now.metadata?.owner;
  const attributes = values.size > 0 ? [...values].sort(([one], [other]) => (one < other ? -1 : 1)) : undefined;
  return owner || attributes ? { owner, attributes } : undefined;
}

function isOurs(owner: Metadata["owner"]): boolean {
  return !owner || OWN_USER === 0 || (owner[0] === OWN_USER && process.getgroups?.().includes(owner[1]) === true);
}

/** Gives a file or folder exactly this metadata. It tries every part, and then throws what the system first refused. */
export function setMetadata(path: string, { metadata, mode }: Extract<Entry, { mode: number }>): void {
  using held = openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const stats = fstatSync(held.fd);
  const [uid, gid] = metadata?.owner ?? [OWN_USER, OWN_GROUP];
  const [present, wanted] = [new Map(readMetadata(path, stats)?.attributes), new Map(metadata?.attributes)];
  // An access list comes last, as it may take away the right to set the others.
  const names = [...new Set([...present.keys(), ...wanted.keys()])].sort().reverse();
  const differing = names.filter((name) => present.get(name) !== wanted.get(name));
  if (differing.length === 0 && stats.uid === uid && stats.gid === gid) return;

  using folder = openReal(stats.isDirectory() ? path : dirname(path));
  using plain = nameToWrite(`${folder.path}/${stats.isDirectory() ? "." : basename(path)}`);
  const place = plain.path;
  const refusals: unknown[] = [];
  function tryTo(work: () => void): void {
    try {
      work();
    } catch (error) {
      refusals.push(error);
    }
  }

  tryTo(() => fchmodSync(held.fd, mode | constants.S_IWUSR));
  for (const name of differing) {
    const value = wanted.get(name);
    if (value === undefined) tryTo(() => loadLibrary()?.removeAttributeSync(place, name));
    else tryTo(() => loadLibrary()?.setAttributeSync(place, name, Buffer.from(value, "base64")));
  }
  if (stats.gid !== gid) tryTo(() => fchownSync(held.fd, -1, gid));
  if (stats.uid !== uid) tryTo(() => fchownSync(held.fd, uid, -1));
  tryTo(() => fchmodSync(held.fd, mode));
  if (refusals.length > 0) throw refusals[0];
}
