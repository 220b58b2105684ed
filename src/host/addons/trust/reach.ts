import { constants, lstatSync } from "node:fs";
import { open, readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Home } from "../../base/home.ts";
import { isWithin } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";
import { hiddenPaths } from "../../sandbox/boundary/boundary.ts";
import { attempt } from "../../sandbox/inspect.ts";

export interface Entry {
  /** As it was reached. */
  path: string;
  real: string;
  isFolder: boolean;
  sizeBytes: number;
}

/**
 * The host reads skills, settings and code with all its rights, from folders where others may have put links.
 * A reach says where those may lead. Its methods throw an error whose message can follow the file's name.
 */
export class Reach {
  readonly #home: Home;
  readonly #allows: (real: string) => boolean;
  readonly #own: string | undefined;
  #hidden: string[] | undefined;

  private constructor(home: Home, allows: (real: string) => boolean, own?: string) {
    this.#home = home;
    this.#allows = allows;
    this.#own = own;
  }

  /** An agent can make links in a workspace, so none may lead out of it. */
  static ofWorkspace(home: Home, workspace: string): Reach {
    return new Reach(home, (real) => isWithin(workspace, real));
  }

  /** The person's links may lead anywhere but to credentials, or to Belay's home outside `own`. */
  static ofPerson(home: Home, own: string): Reach {
    return new Reach(home, () => true, own);
  }

  /** Nothing if the path does not exist. */
  async find(path: string): Promise<Entry | undefined> {
    if (isMissing(path)) return undefined;

    const real = await realpath(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw new Error(`cannot be opened (${error.code})`);
    });
    if (!real) return undefined;

    if (!this.#allows(real)) throw new Error("is a link that leads out of the workspace");
    const isOwn = this.#own !== undefined && isWithin(this.#own, real);
    this.#hidden ??= hiddenPaths(this.#home);
    if (this.#hidden.some((secret) => isWithin(real, secret) || (!isOwn && isWithin(secret, real)))) {
      throw new Error("leads to Belay's home or a place for credentials");
    }
    const stats = await stat(real);
    return { path, real, isFolder: stats.isDirectory(), sizeBytes: stats.size };
  }

  async list(folder: Entry): Promise<string[]> {
    return (await readdir(folder.real)).sort().map((name) => join(folder.path, name));
  }

  async read({ real }: Entry, maxBytes: number): Promise<Buffer> {
    await using file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const opened = await file.stat();
    if (!opened.isFile()) throw new Error("is not a regular file");
    if (opened.size > maxBytes) throw new Error(`is larger than ${maxBytes / 2 ** 20} MB`);

    // A folder on the way may have been swapped for a link since the path was checked.
    const place = await realpath(process.platform === "linux" ? `/proc/self/fd/${file.fd}` : real);
    if (place !== real) throw new Error("moved while it was being read");

    const { buffer, bytesRead } = await file.read(Buffer.alloc(opened.size), 0, opened.size, 0);
    return buffer.subarray(0, bytesRead);
  }

  async readText(entry: Entry): Promise<string> {
    return decodeText(await this.read(entry, 2 ** 20)).replace(/\r\n?/g, "\n");
  }
}

/** Every run looks in a dozen places that are mostly empty. This tells without an error and a trip to another thread. */
function isMissing(path: string): boolean {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false }) === undefined) ?? false;
}
