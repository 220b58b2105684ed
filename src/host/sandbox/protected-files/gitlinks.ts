import { constants, readFileSync } from "node:fs";
import { join } from "node:path";
import { listNames, spellBytes } from "../../base/byte-paths.ts";
import { keyInView } from "../../base/view.ts";
import { findRepository } from "../git.ts";
import { attempt, inspect, openReal } from "../inspect.ts";

/** The part of an entry's mode that gives its type, and what that is for a repository. */
const [TYPE, GITLINK] = [0o170000, 0o160000];
const [HEADER_BYTES, MODE_AT, ID_AT] = [12, 24, 40];
const MORE_FLAGS = 0x4000;
/** Of SHA-1 and SHA-256. Read with the wrong one, an index gives names that lead nowhere. */
const ID_BYTES = [20, 32];
const MAX_KEPT = 256;

const latest = new Map<string, { stamp: string; paths: string[] }>();

/** Where the index of a folder's repository says that other repositories are. `git status` runs git in each. */
export function findGitlinks(folder: string): string[] {
  const repository = findRepository(folder);
  const stats = repository && inspect(join(repository.gitFolder, "index"));
  if (!repository || !stats?.isFile()) return [];

  const { top, gitFolder } = repository;
  const [key, stamp] = [keyInView(gitFolder), `${stats.ino} ${stats.size} ${stats.ctimeMs}`];
  const earlier = latest.get(key);
  if (earlier?.stamp === stamp) return earlier.paths;

  const own = namesIn(join(gitFolder, "index"), false);
  // In a split index, an entry that replaces one of the shared part has no name of its own.
  const shared = (attempt(() => listNames(gitFolder)) ?? [])
    .filter((name) => name.startsWith("sharedindex."))
    .flatMap((name) => namesIn(join(gitFolder, name), own.includes("")));
  const paths = [...own, ...shared].filter(Boolean).map((name) => join(top, name));

  if (latest.size >= MAX_KEPT) latest.clear();
  latest.set(key, { stamp, paths });
  return paths;
}

function namesIn(path: string, ofAnyType: boolean): string[] {
  const index = attempt(() => {
    using file = openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    return readFileSync(file.fd);
  });
  return index && index.length > HEADER_BYTES ? ID_BYTES.flatMap((bytes) => readNames(index, bytes, ofAnyType)) : [];
}

function readNames(index: Buffer, idBytes: number, ofAnyType: boolean): string[] {
  const isCompressed = index.readUInt32BE(4) === 4;
  const names: string[] = [];
  let name: Buffer = Buffer.alloc(0);

  let at = HEADER_BYTES;
  for (let left = index.readUInt32BE(8); left > 0 && at + ID_AT + idBytes + 2 < index.length; left--) {
    const isWanted = ofAnyType || (index.readUInt32BE(at + MODE_AT) & TYPE) === GITLINK;
    let start = at + ID_AT + idBytes;
    start += index.readUInt16BE(start) & MORE_FLAGS ? 4 : 2;

    // Version 4 first says how much to take off the end of the name before.
    let dropped = -1;
    for (let byte = 0x80; isCompressed && byte & 0x80; ) {
      byte = index[start++] ?? 0;
      dropped = (dropped + 1) * 0x80 + (byte & 0x7f);
    }
    const end = index.indexOf(0, start);
    if (end < 0 || dropped > name.length) break;

    if (isCompressed) name = Buffer.concat([name.subarray(0, name.length - dropped), index.subarray(start, end)]);
    if (isWanted) names.push(spellBytes(isCompressed ? name : index.subarray(start, end)));
    at = isCompressed ? end + 1 : at + ((end - at + 8) & ~7);
  }
  return names;
}
