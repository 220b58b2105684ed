import { existsSync, lstatSync, readdirSync, type Stats } from "node:fs";
import { relative, sep } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { Tree } from "./copies.ts";
import { ABSENT, type Entry } from "./entry.ts";
import type { Gap } from "./gaps.ts";
import { IgnoreRules } from "./ignored.ts";
import { entryAfter, isMangled, isOwnData, type Reader, readRegular, stampOf, uncopied } from "./reader.ts";

const MAX_IGNORE_FILE_BYTES = 1_000_000;
const BARE_REPOSITORY = ["HEAD", "objects", "refs"];

export interface ScanOptions {
  hidden: string[];
  maxEntries: number;
  /** Of the files that are copied, together. */
  maxBytes: number;
  /** After a call, what had a copy before it is read again, even if the call has made it ignored. */
  closing: boolean;
  signal?: AbortSignal;
}

/** One walk through a folder. It reads only the files whose status differs from that in an earlier scan. */
export class Scan {
  readonly gaps: Gap[] = [];
  readonly #reader: Reader;
  readonly #root: string;
  readonly #options: ScanOptions;
  readonly #hidden: Set<string>;
  #entries = 0;
  #bytes = 0;

  constructor(reader: Reader, root: string, options: ScanOptions) {
    this.#reader = reader;
    this.#root = root;
    this.#options = options;
    this.#hidden = new Set(options.hidden);
  }

  /** Gives nothing if the folder has too many entries. */
  async run(earlier: Entry): Promise<Entry | undefined> {
    const found = await this.#reader.look(this.#root);
    if (found.kind !== "folder") return found;

    const entry = await this.#folder(this.#root, found.mode, earlier, new IgnoreRules(this.#root)).catch(entryAfter);
    if (this.#bytes > this.#options.maxBytes) this.gaps.push({ path: this.#root, cause: "too_large" });
    if (entry.kind === "uncopied") this.gaps.push({ path: this.#root, cause: entry.cause });
    return this.#entries > this.#options.maxEntries ? undefined : entry;
  }

  async #folder(folder: string, mode: number, earlier: Entry, outer: IgnoreRules): Promise<Entry> {
    const names = readdirSync(folder);
    if (BARE_REPOSITORY.every((name) => names.includes(name)))
      return { kind: "uncopied", cause: "bare_repository", stamp: "" };
    this.#entries += names.length;

    const old = this.#reader.copies.treeOf(earlier);
    const rules = await rulesOf(folder, names, outer);
    const tree: Tree = { rules: rules.key, entries: new Map() };
    let changed = old.rules !== rules.key;

    for (const name of names) {
      if (this.#entries > this.#options.maxEntries) return ABSENT;
      const path = folder + sep + name;
      if (isOwnData(name) || this.#hidden.has(path)) continue;

      await yieldToEventLoop();
      this.#options.signal?.throwIfAborted();
      const was = old.entries.get(name) ?? ABSENT;
      const entry = await this.#child(path, was, rules, old.rules === rules.key, tree);
      if (entry.kind !== "absent") tree.entries.set(name, entry);
      changed ||= entry !== was && JSON.stringify(entry) !== JSON.stringify(was);
    }

    changed ||= tree.entries.size !== old.entries.size || tree.rules !== old.rules;
    if (!changed && earlier.kind === "folder") return { ...earlier, mode };
    return { kind: "folder", mode, tree: await this.#reader.copies.saveTree(tree) };
  }

  async #child(path: string, was: Entry, rules: IgnoreRules, sameRules: boolean, parent: Tree): Promise<Entry> {
    let stats: Stats | undefined;
    try {
      stats = lstatSync(path, { throwIfNoEntry: false });
      if (!stats) return isMangled(path) ? { kind: "uncopied", cause: "special", stamp: "" } : ABSENT;

      const isFolder = stats.isDirectory();
      const hadCopy = was.kind !== "absent" && was.kind !== "uncopied";
      const mustCopy = hadCopy && this.#options.closing;
      const knownAsCovered = sameRules && hadCopy && isFolder === (was.kind === "folder");

      if (!knownAsCovered && rules.ignores(path, isFolder)) {
        if (!mustCopy) return this.#ignored(path, stats);
        // This listing departs from the rules, so the next scan must apply them afresh.
        parent.rules = "";
      }
      if (isFolder) return await this.#folder(path, stats.mode & 0o7777, was, rules);

      if (stats.isFile() && stats.size <= this.#reader.maxFileBytes) {
        this.#bytes += stats.size;
        if (was.kind === "file" && was.stamp === stampOf(stats)) return was;
        if (!hadCopy && this.#bytes > this.#options.maxBytes) return uncopied("over_budget", stats);
      }
      return await this.#reader.read(path, stats);
    } catch (error) {
      return entryAfter(error, stats);
    }
  }

  #ignored(path: string, stats: Stats): Entry {
    if (stats.isDirectory()) this.gaps.push({ path, cause: "unwatched" });
    return uncopied("ignored", stats);
  }
}

/** Whether a scan of `root` passes over a path under it, which need not exist. */
export async function isIgnored(root: string, path: string, isFolder: boolean): Promise<boolean> {
  let rules = new IgnoreRules(root);
  let place = root;
  for (const name of relative(root, path).split(sep).filter(Boolean)) {
    rules = await rulesOf(
      place,
      [".git", ".gitignore"].filter((file) => existsSync(place + sep + file)),
      rules,
    );
    place += sep + name;
    if (rules.ignores(place, isFolder || place !== path)) return true;
  }
  return false;
}

/** As in git, a nested repository does not inherit rules, and a .gitignore that cannot be read has none. */
async function rulesOf(folder: string, names: string[], outer: IgnoreRules): Promise<IgnoreRules> {
  const inherited = names.includes(".git") ? new IgnoreRules(folder) : outer;
  if (!names.includes(".gitignore")) return inherited;

  const bytes = await readRegular(`${folder}${sep}.gitignore`, MAX_IGNORE_FILE_BYTES).catch(() => undefined);
  return bytes ? new IgnoreRules(folder, new TextDecoder().decode(bytes), inherited) : inherited;
}
