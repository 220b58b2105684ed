import { lstatSync, type Stats } from "node:fs";
import { dirname, sep } from "node:path";
import { isReal, listNames, onDisk } from "../../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../../base/event-loop.ts";
import { submoduleFolders } from "../../../sandbox/git.ts";
import { attempt, inspect } from "../../../sandbox/inspect.ts";
import { entryAt } from "../copies.ts";
import { ABSENT, type Entry } from "../entry.ts";
import { isLinked, openRegular } from "../large.ts";
import { entryAfter, isSettled, lastingPart, type Reader, sizeIn, stampOf, uncopied } from "../reader.ts";
import type { Budget } from "../scan.ts";
import { isSound, LOOSE_OBJECT, OBJECT } from "./objects.ts";

const OBJECT_FOLDER = /^(?:objects\/(?:[\da-f]{2}|pack)|lfs\/objects\/..\/..)$/;
const KEPT_FILE =
  /^(?:HEAD|index|sharedindex\.\w+|packed-refs|shallow|config(?:\.worktree)?|commondir|gitdir|objects\/info\/alternates)$/;
const KEPT_FOLDER =
  /^(?:(?:refs|reftable|logs|hooks|info|lfs\/objects)(?:\/.*)?|lfs|objects(?:\/info)?|modules|worktrees)$/;
/** What git makes again, what is only in passing, and the logs of other people's branches. */
const NOT_KEPT = /\.lock$|^hooks\/.*\.sample$|^info\/refs$|^logs\/refs\/remotes$/;
const TELLING_FOLDERS = ["objects", "refs/heads", "reftable"];
const HOMES_OF_INNER = ["modules", "worktrees"];

interface Options {
  budget: Budget;
  /**
   * `quick` goes no further if the folders that nearly all of git's commands touch are as they were. Only `thorough`
   * checks every object, and reports a damaged one; otherwise its good copy stays.
   */
  depth: "quick" | "usual" | "thorough";
  signal?: AbortSignal;
}

/** One walk through a git folder, which reads little more than the status of its refs and of its objects' folders. */
export class GitScan {
  /** The git folders of its submodules and worktrees. */
  readonly inner: string[] = [];
  readonly #reader: Reader;
  readonly #root: string;
  readonly #options: Options;

  constructor(reader: Reader, root: string, options: Options) {
    this.#reader = reader;
    this.#root = root;
    this.#options = options;
  }

  async run(earlier: Entry): Promise<Entry> {
    const stats = inspect(this.#root);
    if (this.#options.depth === "quick" && this.#looksUntouched(earlier, stats)) {
      const { entries } = this.#reader.copies.treeOf(earlier);
      for (const name of HOMES_OF_INNER)
        if (entries.has(name)) this.inner.push(...submoduleFolders(this.#root + sep + name));
      return earlier;
    }

    const parent = dirname(this.#root);
    if (!stats || !attempt(() => isReal(parent))) return ABSENT;

    const was = earlier.git ? earlier : ABSENT;
    const reading = stats.isDirectory() ? this.#folder("", stats, was) : this.#reader.read(this.#root, stats);
    return { ...(await reading.catch(entryAfter)), git: true };
  }

  #looksUntouched(earlier: Entry, root: Stats | undefined): boolean {
    const isSame = (was: Entry, now: Stats | undefined): boolean =>
      was.kind === "folder" && now ? was.stamp === stampOf(now) : was.kind === "absent" && !now;
    const isUntouched = (inner: string): boolean =>
      isSame(entryAt(this.#reader.copies, earlier, inner), inspect(this.#root + sep + inner));
    return earlier.git === true && isSame(earlier, root) && TELLING_FOLDERS.every(isUntouched);
  }

  /** `folder` is from the root, and empty or with a slash at its end. */
  async #folder(folder: string, stats: Stats, earlier: Entry): Promise<Entry> {
    const { budget, depth, signal } = this.#options;
    const stamp = isSettled(stats) ? stampOf(stats) : undefined;
    const old = this.#reader.copies.treeOf(earlier).entries;
    const hasSameNames = stamp !== undefined && earlier.kind === "folder" && earlier.stamp === stamp;
    const names = hasSameNames ? old.keys() : listNames(this.#root + sep + folder);
    const entries = new Map<string, Entry>();
    let isChanged = earlier.kind !== "folder";

    for (const name of names) {
      const inner = folder + name;
      const was = old.get(name) ?? ABSENT;
      if (was === ABSENT && !isKept(inner)) continue;

      let entry = was;
      if (was.kind !== "file" || depth === "thorough" || LOOSE_OBJECT.test(inner) || !OBJECT.test(inner)) {
        const now = lstatSync(onDisk(this.#root + sep + inner), { throwIfNoEntry: false });
        if (!now) continue;
        if (!this.#isUnchanged(inner, was, now)) {
          await yieldToEventLoop();
          signal?.throwIfAborted();
          if (was === ABSENT && --budget.git.entries < 0) entry = uncopied("too_many", now);
          else entry = await this.#child(inner, now, was).catch((error) => entryAfter(error, now));

          const wasObject = was.kind === "file" && depth !== "thorough" && OBJECT.test(inner);
          if (
            wasObject &&
            entry.kind === "file" &&
            entry.hash !== was.hash &&
            !isSound(this.#reader.copies, inner, entry)
          )
            entry = was;
        }
      }
      if (entry.kind !== "absent") entries.set(name, entry);
      isChanged ||= entry !== was && JSON.stringify(entry) !== JSON.stringify(was);
    }

    const mode = stats.mode & 0o7777;
    if (!isChanged && entries.size === old.size && earlier.kind === "folder") {
      return earlier.stamp === stamp ? earlier : { ...earlier, mode, stamp };
    }
    return { kind: "folder", mode, stamp, tree: await this.#reader.copies.saveTree({ rules: "git", entries }) };
  }

  #isUnchanged(inner: string, was: Entry, stats: Stats): boolean {
    if (was.kind === "folder") {
      return this.#options.depth !== "thorough" && OBJECT_FOLDER.test(inner) && was.stamp === stampOf(stats);
    }
    if (was.kind === "uncopied") return was.cause === "oversized" && was.stamp === stampOf(stats);
    if (was.kind !== "file" || !was.stamp) return false;

    // Making a link changes a file's status, and so does git when it finds that it already has an object.
    if (isLinked(was.hash)) return sizeIn(was.stamp) === stats.size;
    return OBJECT.test(inner) ? lastingPart(was.stamp) === lastingPart(stampOf(stats)) : was.stamp === stampOf(stats);
  }

  async #child(inner: string, stats: Stats, was: Entry): Promise<Entry> {
    const path = this.#root + sep + inner;
    if (stats.isDirectory() && HOMES_OF_INNER.includes(inner)) {
      this.inner.push(...submoduleFolders(path));
      return { kind: "folder", mode: stats.mode & 0o7777 };
    }
    if (stats.isDirectory()) return await this.#folder(`${inner}/`, stats, was);
    if (!stats.isFile()) return await this.#reader.read(path, stats);

    const { git: allowance, unlinked } = this.#options.budget;
    const mustLink = OBJECT.test(inner) && was.kind !== "file" && stats.size > allowance.bytes;
    if (!mustLink) allowance.bytes -= stats.size;
    if (!mustLink && stats.size <= this.#reader.maxSmallBytes) return await this.#reader.read(path, stats);

    using handle = openRegular(path);
    if (!handle) return uncopied("unreadable", stats);
    const hash = mustLink && this.#reader.copies.large.link(path, handle);
    if (hash) return { kind: "file", mode: stats.mode & 0o7777, hash, stamp: stampOf(stats) };
    if (stats.size > unlinked.bytes) return uncopied("oversized", stats);

    unlinked.bytes -= stats.size;
    if (stats.size <= this.#reader.maxSmallBytes) return await this.#reader.read(path, stats);
    return (await this.#reader.readLarge(handle)) ?? uncopied("oversized", stats);
  }
}

function isKept(inner: string): boolean {
  return !NOT_KEPT.test(inner) && [OBJECT, OBJECT_FOLDER, KEPT_FILE, KEPT_FOLDER].some((kept) => kept.test(inner));
}
