import fs from "node:fs";
import { join } from "node:path";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { Home } from "../../base/home.ts";
import { isWithin } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";
import { hiddenPaths } from "../../sandbox/boundary/boundary.ts";
import { attempt } from "../../sandbox/inspect.ts";

export interface FileEntry {
  /** As it was reached. */
  path: string;
  real: string;
  isFolder: boolean;
  sizeBytes: number;
}

/**
 * The host reads skills, settings and code with all its rights, from folders where others may have put links.
 * A confined reader limits where those may lead. Its methods throw an error whose message can follow the file's name.
 */
export class ConfinedReader {
  readonly #home: Home;
  readonly #scope: { workspace?: string; own?: string };
  #hidden: string[] | undefined;

  /**
   * An agent can make links in a `workspace`, so none may lead out of it.
   * The person's links may lead anywhere but to credentials, or to Belay's home outside their `own` folder.
   */
  constructor(home: Home, scope: { workspace: string } | { own: string }) {
    this.#home = home;
    this.#scope = scope;
  }

  /** Nothing if the path does not exist. */
  async find(path: string): Promise<FileEntry | undefined> {
    // Every run looks in a dozen places that are mostly empty, and this tells without the cost of an error.
    if (attempt(() => !fs.lstatSync(path, { throwIfNoEntry: false }))) return undefined;

    await yieldToEventLoop();
    const real = followLinks(path);
    if (!real) return undefined;

    const { workspace, own } = this.#scope;
    if (workspace !== undefined && !isWithin(workspace, real)) throw new PhrasedError(say("trust.linksOut"));
    const isOwn = own !== undefined && isWithin(own, real);
    this.#hidden ??= hiddenPaths(this.#home);
    if (this.#hidden.some((secret) => isWithin(real, secret) || (!isOwn && isWithin(secret, real)))) {
      throw new PhrasedError(say("trust.leadsToSecrets"));
    }
    const stats = fs.statSync(real);
    return { path, real, isFolder: stats.isDirectory(), sizeBytes: stats.size };
  }

  list(folder: FileEntry): string[] {
    return fs
      .readdirSync(folder.real)
      .sort()
      .map((name) => join(folder.path, name));
  }

  async read({ real }: FileEntry, maxBytes: number): Promise<Buffer> {
    await yieldToEventLoop();
    using cleanUp = new DisposableStack();
    const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
    const descriptor = cleanUp.adopt(fs.openSync(real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), fs.closeSync);
    const opened = fs.fstatSync(descriptor);
    if (!opened.isFile()) throw new PhrasedError(say("trust.notRegular"));
    if (opened.size > maxBytes) throw new PhrasedError(say("trust.tooLarge", { limit: maxBytes / 2 ** 20 }));

    // A folder on the way may have been swapped for a link since the path was checked.
    const place = fs.realpathSync.native(process.platform === "linux" ? `/proc/self/fd/${descriptor}` : real);
    if (place !== real) throw new PhrasedError(say("trust.moved"));

    const buffer = Buffer.alloc(opened.size);
    return buffer.subarray(0, fs.readSync(descriptor, buffer, 0, opened.size, 0));
  }

  async readText(entry: FileEntry): Promise<string> {
    return decodeText(await this.read(entry, 2 ** 20)).replace(/\r\n?/g, "\n");
  }
}

function followLinks(path: string): string | undefined {
  try {
    return fs.realpathSync.native(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT" && code !== "ENOTDIR") throw new PhrasedError(say("trust.notOpened", { code: String(code) }));
    return undefined;
  }
}
