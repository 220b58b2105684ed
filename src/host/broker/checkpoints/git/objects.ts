import { hash } from "node:crypto";
import { inflateSync } from "node:zlib";
import { attempt } from "../../../sandbox/inspect.ts";
import { type Copies, hashOf } from "../copies.ts";
import type { Entry } from "../entry.ts";
import { isLinked } from "../large.ts";
import { sizeIn } from "../reader.ts";

/** Paths from the git folder. These files are named by their content, so git never writes one again. */
export const OBJECT =
  /^(?:objects\/(?:[\da-f]{2}\/[\da-f]{38,}|pack\/[\w-]+\.(?:pack|idx|promisor|mtimes))|lfs\/objects\/.*\/[\da-f]{64})$/;
export const LOOSE_OBJECT = /^objects\/([\da-f]{2})\/([\da-f]+)$/;
export const EMPTY = hashOf("");

const MAX_INFLATED_BYTES = 64 * 1024 * 1024;
const CHECKSUM_BYTES = { sha1: 20, sha256: 32 };

/** Whether the copy of an object is better than what is there now. */
export function isMissed(copies: Copies, path: string, had: Entry, now: Entry): boolean {
  if (had.kind !== "file") return false;
  if (now.kind === "absent") return had.hash !== EMPTY || path.endsWith(".promisor");
  if (now.kind !== "file" || had.hash === now.hash) return false;

  // A linked file has no hash of its content, so its size has to do.
  if ((isLinked(had.hash) || isLinked(now.hash)) && sizeIn(had.stamp ?? "") === sizeIn(now.stamp ?? "")) return false;
  return isSound(copies, path, now) !== true && isSound(copies, path, had) !== false;
}

/** By git's own checksum. Nothing, for a file that has none or is too large to check. */
export function isSound(copies: Copies, path: string, entry: Entry): boolean | undefined {
  if (entry.kind !== "file" || path.endsWith(".promisor")) return undefined;
  if (path.startsWith("lfs/")) {
    return isLinked(entry.hash) ? undefined : path.endsWith(Buffer.from(entry.hash, "base64url").toString("hex"));
  }
  if (!copies.has(entry.hash)) return undefined;

  const bytes = copies.read(entry.hash);
  const name = LOOSE_OBJECT.exec(path)?.slice(1).join("");
  if (!name) {
    const endsInChecksum = ([algorithm, length]: [string, number]): boolean =>
      bytes.length > length && hash(algorithm, bytes.subarray(0, -length), "buffer").equals(bytes.subarray(-length));
    return Object.entries(CHECKSUM_BYTES).some(endsInChecksum);
  }

  const content = attempt(() => inflateSync(bytes, { maxOutputLength: MAX_INFLATED_BYTES }));
  return content !== undefined && hash(name.length === 2 * CHECKSUM_BYTES.sha1 ? "sha1" : "sha256", content) === name;
}
