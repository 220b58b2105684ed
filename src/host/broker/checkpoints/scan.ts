import { existsSync, lstatSync, readdirSync, type Stats, statfsSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { hashOf, type Listing, type Tree } from "./copies.ts";
import { ABSENT, type Entry } from "./entry.ts";
import { type LookAhead, lookAhead } from "./look-ahead.ts";
import type { Reader } from "./reader.ts";
import { entryAfter, isMangled, isOwnData, isSettled, readRegular, sizeIn, stampOf, uncopied } from "./reader.ts";
import type { Gap } from "./summary.ts";

const BARE_REPOSITORY = ["HEAD", "objects", "refs"];
const NAMES_PER_STEP = 64;
const IF_THERE = { throwIfNoEntry: false };
/** Linux's ext4, XFS, Btrfs and tmpfs, where a folder's times change with its names. On a share or FAT they may not. */
const EXACT_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x01021994];

const DEFAULT_IGNORES = ["node_modules/", ".venv/", "__pycache__/", ".mypy_cache/", ".pytest_cache/", ".DS_Store"].join(
  "\n",
);
const MAX_IGNORE_FILE_BYTES = 1_000_000;

interface ScanOptions {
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
  /** By the folder that they lie in. */
  readonly #hidden: Map<string, string[]>;
  /** The device of the root, if the times of its folders can be trusted. */
  #exactDevice: number | undefined;
  #ahead: LookAhead | undefined;
  #entries = 0;
  #bytes = 0;

  constructor(reader: Reader, root: string, options: ScanOptions) {
    this.#reader = reader;
    this.#root = root;
    this.#options = options;
    const inside = options.hidden.filter((path) => isWithin(root, path));
    this.#hidden = Map.groupBy(inside, dirname);
  }

  /** Gives nothing if the folder has too many entries. */
  async run(earlier: Entry): Promise<Entry | undefined> {
    const found = await this.#reader.look(this.#root);
    if (found.kind !== "folder") return found;

    const entry = await this.#top(earlier).catch(entryAfter);
    if (this.#bytes > this.#options.maxBytes) this.gaps.push({ path: this.#root, cause: "too_large" });
    if (entry.kind === "uncopied") this.gaps.push({ path: this.#root, cause: entry.cause });
    return this.#entries > this.#options.maxEntries ? undefined : entry;
  }

  async #top(earlier: Entry): Promise<Entry> {
    const stats = lstatSync(this.#root);
    if (!stats.isDirectory()) return await this.#reader.look(this.#root);

    const isExact = process.platform === "linux" && EXACT_FILE_SYSTEMS.includes(statfsSync(this.#root).type);
    if (isExact) this.#exactDevice = stats.dev;
    using ahead = await lookAhead(this.#reader.copies, this.#root, earlier);
    this.#ahead = ahead;
    return await this.#folder(this.#root, stats, earlier, new IgnoreRules(this.#root));
  }

  async #folder(folder: string, stats: Stats, earlier: Entry, outer: IgnoreRules): Promise<Entry> {
    const old = this.#reader.copies.treeOf(earlier);
    const listing = this.#list(folder, stats, old.listing);
    const { names } = listing;
    if (BARE_REPOSITORY.every((name) => names.includes(name)))
      return { kind: "uncopied", cause: "bare_repository", stamp: "" };
    this.#entries += names.length;

    const rules = await rulesOf(folder, names, outer);
    const sameRules = old.rules === rules.key;
    const isVouchedFor = this.#ahead?.take(folder) && sameRules;
    const hidden = this.#hidden.get(folder);
    const prefix = folder + sep;
    const updates = { rules: rules.key, entries: new Map<string, Entry>() };
    const present: string[] = [];

    for (const [index, name] of names.entries()) {
      if (this.#entries > this.#options.maxEntries) return ABSENT;
      if (index % NAMES_PER_STEP === 0) await this.#pause();
      const path = prefix + name;
      if (isOwnData(name) || hidden?.includes(path)) continue;

      const was = old.entries.get(name) ?? ABSENT;
      const knownBytes = isVouchedFor && was.kind === "file" && was.stamp ? sizeIn(was.stamp) : Infinity;
      if (knownBytes <= this.#reader.maxFileBytes) {
        this.#bytes += knownBytes;
        present.push(name);
        continue;
      }

      let entry = was;
      let now: Stats | undefined;
      try {
        now = lstatSync(path, IF_THERE);
        // Nearly every file ends here, so this path awaits nothing and makes nothing.
        if (sameRules && now && this.#isUnchanged(was, now)) this.#bytes += now.size;
        else entry = await this.#child(path, now, was, rules, sameRules, updates);
      } catch (error) {
        entry = entryAfter(error, now);
      }

      if (entry.kind !== "absent") present.push(name);
      if (entry !== was && JSON.stringify(entry) !== JSON.stringify(was)) updates.entries.set(name, entry);
    }

    const mode = stats.mode & 0o7777;
    const changed = updates.entries.size > 0 || present.length !== old.entries.size || updates.rules !== old.rules;
    if (!changed && earlier.kind === "folder") {
      old.listing = listing;
      return { ...earlier, mode };
    }

    const entries = new Map(
      present.map((name) => [name, updates.entries.get(name) ?? old.entries.get(name) ?? ABSENT]),
    );
    const tree = await this.#reader.copies.saveTree({ rules: updates.rules, entries, listing });
    return { kind: "folder", mode, tree };
  }

  #list(folder: string, stats: Stats, earlier: Listing | undefined): Listing {
    const isTrusted = stats.dev === this.#exactDevice && isSettled(stats);
    const stamp = isTrusted ? `${stats.dev} ${stampOf(stats)}` : undefined;
    return stamp && earlier?.stamp === stamp ? earlier : { stamp, names: readdirSync(folder) };
  }

  #isUnchanged(was: Entry, stats: Stats): boolean {
    return (
      was.kind === "file" && stats.isFile() && stats.size <= this.#reader.maxFileBytes && was.stamp === stampOf(stats)
    );
  }

  async #child(
    path: string,
    stats: Stats | undefined,
    was: Entry,
    rules: IgnoreRules,
    sameRules: boolean,
    parent: Tree,
  ): Promise<Entry> {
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
    if (isFolder) return await this.#folder(path, stats, was, rules);

    if (stats.isFile() && stats.size <= this.#reader.maxFileBytes) {
      this.#bytes += stats.size;
      if (this.#isUnchanged(was, stats)) return was;
      if (!hadCopy && this.#bytes > this.#options.maxBytes) return uncopied("over_budget", stats);
    }
    const entry = await this.#reader.read(path, stats);
    await this.#pause();
    return entry;
  }

  async #pause(): Promise<void> {
    await yieldToEventLoop();
    this.#options.signal?.throwIfAborted();
  }

  #ignored(path: string, stats: Stats): Entry {
    if (stats.isDirectory()) this.gaps.push({ path, cause: "unwatched" });
    return uncopied("ignored", stats);
  }
}

/** The patterns of one .gitignore file, on top of those of the folders above it. */
class IgnoreRules {
  /** Equal for rules that decide alike. */
  readonly key: string;
  readonly #folder: string;
  readonly #text: string;
  readonly #outer: IgnoreRules | undefined;
  #matcher: Ignore | undefined;

  constructor(folder: string, text = DEFAULT_IGNORES, outer?: IgnoreRules) {
    this.key = hashOf(JSON.stringify([outer?.key, folder, text]));
    this.#folder = folder;
    this.#text = text;
    this.#outer = outer;
  }

  ignores(path: string, isFolder: boolean): boolean {
    this.#matcher ??= ignore({ ignorecase: false, allowRelativePaths: true }).add(this.#text);

    const { ignored, unignored } = this.#matcher.test(path.slice(this.#folder.length + 1) + (isFolder ? "/" : ""));
    return ignored || (!unignored && (this.#outer?.ignores(path, isFolder) ?? false));
  }
}

/** Whether a scan of `root` passes over a path under it, which need not exist. */
export async function isIgnored(root: string, path: string, isFolder: boolean): Promise<boolean> {
  let rules = new IgnoreRules(root);
  let place = root;
  for (const name of relative(root, path).split(sep).filter(Boolean)) {
    const names = [".git", ".gitignore"].filter((file) => existsSync(place + sep + file));
    rules = await rulesOf(place, names, rules);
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
