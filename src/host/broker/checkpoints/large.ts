import { createHash } from "node:crypto";
import {
  constants,
  existsSync,
  fstatSync,
  linkSync,
  mkdirSync,
  read,
  readdirSync,
  renameSync,
  rmSync,
  statfsSync,
} from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { BelayError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { attempt, type Handle, inspect, openReal } from "../../sandbox/inspect.ts";
import { requireRoom } from "../../store/space.ts";

const CHUNK_BYTES = 1024 * 1024;
const LINKED = "linked.";
const PARTIAL = "partial.";
const DAY_MS = 24 * 60 * 60 * 1000;
const ORPHAN_GRACE_MS = 7 * DAY_MS;
/** Linux's NFS, FUSE, CIFS, SMB and 9p, where an open file can stop its folder from being removed. */
const SHARED_FILE_SYSTEMS = [0x6969, 0x65735546, 0xff534d42, 0xfe534d42, 0x01021997];

/** Contents that are too large for the database, each in a file that is named by its hash. */
export class LargeCopies {
  /** How much this process has copied. */
  storedBytes = 0;
  readonly #folder: string;
  /** The hashes of what was copied, by the source's status. */
  readonly #known = new Map<string, string>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  has(hash: string): boolean {
    return existsSync(this.pathOf(hash));
  }

  pathOf(hash: string): string {
    return join(this.#folder, hash);
  }

  /** Gives the hash, or nothing if the file changed meanwhile. Throws if the disk has no room for it. */
  async save({ fd }: Handle): Promise<string | undefined> {
    const status = (): string => {
      const { dev, ino, size, mtimeMs, ctimeMs } = fstatSync(fd);
      return `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;
    };
    const before = status();
    const known = this.#known.get(before);
    if (known && this.has(known)) return known;

    const { size } = fstatSync(fd);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    requireRoom(this.#folder, size);
    const partial = join(this.#folder, PARTIAL + crypto.randomUUID());
    try {
      await using target = await open(partial, "wx", 0o600);
      const hash = await pour(fd, target, size);
      if (status() !== before) return undefined;

      await target.sync();
      await rename(partial, join(this.#folder, hash));
      this.#known.set(before, hash);
      this.storedBytes += size;
      return hash;
    } finally {
      await rm(partial, { force: true });
    }
  }

  /** For a file that is never written again. It takes no time and no room, but works only on the same disk. */
  link(path: string, { fd }: Handle): string | undefined {
    const { dev, ino, size } = fstatSync(fd);
    const hash = `${LINKED}${dev}.${ino}.${size}`;
    const partial = join(this.#folder, PARTIAL + crypto.randomUUID());
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    attempt(() => linkSync(path, partial));

    // The path may have been swapped for another file's meanwhile.
    const isMade = inspect(partial)?.ino === ino;
    if (isMade) renameSync(partial, join(this.#folder, hash));
    rmSync(partial, { force: true });
    return isMade ? hash : undefined;
  }

  async copyTo(hash: string, target: FileHandle): Promise<void> {
    await using source = await open(join(this.#folder, hash), "r");
    const { size } = await source.stat();
    const found = await pour(source.fd, target, size);
    if (isLinked(hash) ? !hash.endsWith(`.${size}`) : found !== hash) throw copyLost();
  }

  /** What each counts towards the cap. A link costs nothing until its original has been gone for a while. */
  sizes(): Map<string, number> {
    const sizes = new Map<string, number>();
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : []) {
      const stats = inspect(join(this.#folder, name));
      const ageMs = Date.now() - (stats?.ctimeMs ?? 0);
      if (!stats || (name.startsWith(PARTIAL) && ageMs < DAY_MS)) continue;
      sizes.set(name, isLinked(name) && (stats.nlink > 1 || ageMs < ORPHAN_GRACE_MS) ? 0 : stats.size);
    }
    return sizes;
  }

  remove(hash: string): void {
    rmSync(join(this.#folder, hash), { force: true });
  }
}

export function isLinked(hash: string): boolean {
  return hash.startsWith(LINKED);
}

export function copyLost(): BelayError {
  return new BelayError({ layer: "store", code: "COPY_LOST", message: say("changes.copyLost") });
}

/** Nothing, unless a regular file is at this real path. */
export function openRegular(path: string): Handle | undefined {
  const handle = attempt(() => openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  if (!handle || fstatSync(handle.fd).isFile()) return handle;
  handle[Symbol.dispose]();
  return undefined;
}

/** An open file's content outlives its name, so one that a call deletes or replaces can still be copied afterwards. */
export function hold(path: string): Handle | undefined {
  const isShared =
    process.platform === "linux" && SHARED_FILE_SYSTEMS.includes(attempt(() => statfsSync(path).type) ?? 0);
  return isShared ? undefined : openRegular(path);
}

/** Gives the hash of what went through. */
async function pour(source: number, target: FileHandle, size: number): Promise<string> {
  const hash = createHash("sha256");
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let at = 0; at < size; ) {
    const { bytesRead } = await promisify(read)(source, chunk, 0, CHUNK_BYTES, at);
    if (bytesRead === 0) break;
    hash.update(chunk.subarray(0, bytesRead));
    await target.writeFile(chunk.subarray(0, bytesRead));
    at += bytesRead;
  }
  return hash.digest("base64url");
}
