import { lstatSync, type Stats, statfsSync } from "node:fs";
import { dirname, sep } from "node:path";
import { listNames, onDisk } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Listing } from "./copies.ts";
import { ABSENT, type Entry, isOversized, type Uncopied, type UncopiedCause } from "./entry.ts";
import { IgnoreRules, isInBuildOutput, isMarkedAsRebuilt, isNamedAsRebuilt } from "./ignoring.ts";
import { type LookAhead, lookAhead } from "./look-ahead.ts";
import { readMetadata } from "./metadata.ts";
import type { Reader } from "./reader.ts";
import { entryAfter, isOwnData, isSettled, sizeIn, stampOf, uncopied } from "./reader.ts";
import type { Gap } from "./summary.ts";

const BARE_REPOSITORY = ["HEAD", "objects", "refs"];
const NAMES_PER_STEP = 64;
const IF_THERE = { throwIfNoEntry: false };
/** Linux's ext4, XFS, Btrfs and tmpfs, where a folder's times change with its names. On a share or FAT they may not. */
const EXACT_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x01021994];
/** What was left out for one of these before a call is left out after it, as there is nothing to compare it with. */
const LEFT_OUT: UncopiedCause[] = ["ignored", "rebuilt", "too_many", "over_budget"];
const IRREPLACEABLE: UncopiedCause[] = ["too_many", "over_budget", "unreadable"];
const SPARED_SHARE = 0.25;
const MAX_PLAIN_BYTES = 1024 ** 3;

/** What a checkpoint may still take in. */
interface Allowance {
  entries: number;
  bytes: number;
}

/**
 * Each kind has its own, so that a build's output crowds out neither the sources nor an ignored `.env`. Past the one for
 * what is new in `git`, objects are linked, and `unlinked` is for copying those that cannot be.
 */
export type Budget = Record<
  "plain" | "large" | "ignoredFiles" | "ignoredFolders" | "largeInIgnored" | "git" | "unlinked",
  Allowance
>;

/** A file that has no copy for its size. */
export interface Oversized {
  path: string;
  bytes: number;
  isIgnored: boolean;
}

export function makeBudget(maxEntries: number, maxTotalBytes: number): Budget {
  const plainBytes = Math.min(MAX_PLAIN_BYTES, maxTotalBytes / 2);
  const lesser = (): Allowance => ({ entries: maxEntries / 4, bytes: maxTotalBytes / 12 });
  return {
    plain: { entries: maxEntries, bytes: plainBytes },
    large: { entries: maxEntries, bytes: maxTotalBytes / 4 },
    ignoredFiles: lesser(),
    ignoredFolders: lesser(),
    largeInIgnored: lesser(),
    git: { ...lesser(), entries: maxEntries },
    unlinked: { entries: maxEntries, bytes: maxTotalBytes / 4 },
  };
}

/** The conversation's folders, and what else is lent for writing but for a repository's own data. */
export function placesOf({ folders, writable }: Boundary): string[] {
  return [...new Set([...folders, ...writable.filter((path) => !path.split(sep).some(isOwnData))])];
}

interface ScanOptions {
  hidden: string[];
  budget: Budget;
  /** After a call, what had a copy before it is read again, whatever the call has made of it. */
  closing: boolean;
  /** It may be anything, such as a cache, so it is treated as an ignored folder is. */
  isLent: boolean;
  signal?: AbortSignal;
}

/** One walk through a folder. It reads only the files whose status differs from that in an earlier scan. */
export class Scan {
  readonly gaps: Gap[] = [];
  /** Their own data is no part of this scan. */
  readonly repositories: string[] = [];
  readonly oversized: Oversized[] = [];
  /** The files and folders that have no copy, and that no tool makes again. */
  readonly irreplaceable: string[] = [];
  readonly #reader: Reader;
  readonly #root: string;
  readonly #options: ScanOptions;
  /** By the folder that they lie in. */
  readonly #hidden: Map<string, string[]>;
  /** The device of the root, if the times of its folders can be trusted. */
  #exactDevice: number | undefined;
  #ahead: LookAhead | undefined;

  constructor(reader: Reader, root: string, options: ScanOptions) {
    this.#reader = reader;
    this.#root = root;
    this.#options = options;
    const inside = options.hidden.filter((path) => isWithin(root, path));
    this.#hidden = Map.groupBy(inside, dirname);
  }

  async run(earlier: Entry): Promise<Entry> {
    const found = await this.#reader.look(this.#root);
    if (isOversized(found)) this.oversized.push({ path: this.#root, bytes: sizeIn(found.stamp), isIgnored: false });
    if (found.kind !== "folder") return found;

    const entry = await this.#top(earlier).catch(entryAfter);
    const isOver = this.oversized.some(({ bytes }) => bytes <= this.#reader.maxFileBytes);
    if (isOver) this.gaps.push({ path: this.#root, cause: "too_large" });
    if (entry.kind === "uncopied" && entry.cause !== "rebuilt")
      this.gaps.push({ path: this.#root, cause: entry.cause });
    if (entry.kind === "uncopied") this.#noteUncopied(this.#root, entry, false);
    return entry;
  }

  async #top(earlier: Entry): Promise<Entry> {
    const stats = lstatSync(this.#root);
    if (!stats.isDirectory()) return await this.#reader.look(this.#root);

    const isExact = process.platform === "linux" && EXACT_FILE_SYSTEMS.includes(statfsSync(this.#root).type);
    if (isExact) this.#exactDevice = stats.dev;
    using ahead = await lookAhead(this.#reader.copies, this.#root, earlier);
    this.#ahead = ahead;
    return await this.#folder(
      this.#root,
      stats,
      earlier,
      this.#options.isLent ? undefined : new IgnoreRules(this.#root),
    );
  }

  /** An ignored folder has no rules: all that it holds is ignored. */
  async #folder(folder: string, stats: Stats, earlier: Entry, outer: IgnoreRules | undefined): Promise<Entry> {
    const { budget, closing } = this.#options;
    const allowance = outer ? budget.plain : budget.ignoredFolders;
    const mayLeaveOut = !closing || earlier.kind !== "folder";
    if (mayLeaveOut && !outer && isNamedAsRebuilt(folder)) return this.#leaveOut(folder, uncopied("rebuilt", stats));

    const counted = earlier.kind === "uncopied" && earlier.stamp === stampOf(stats) ? earlier.names : undefined;
    if (counted && counted > allowance.entries) return this.#leaveOut(folder, earlier);

    const old = this.#reader.copies.treeOf(earlier);
    const listing = this.#list(folder, stats, old.listing);
    const { names } = listing;
    if (names.includes(".git")) this.repositories.push(`${folder}${sep}.git`);
    if (BARE_REPOSITORY.every((name) => names.includes(name))) {
      this.repositories.push(folder);
      return { kind: "uncopied", cause: "bare_repository", stamp: "" };
    }
    if (mayLeaveOut && !outer && isMarkedAsRebuilt(names)) return this.#leaveOut(folder, uncopied("rebuilt", stats));
    if (mayLeaveOut && names.length > allowance.entries)
      return this.#leaveOut(folder, { ...uncopied("too_many", stats), names: names.length });
    allowance.entries -= names.length;

    const rules = await outer?.inside(folder, names);
    const key = rules?.key ?? "ignored";
    const sameRules = old.rules === key;
    const isVouchedFor = this.#ahead?.take(folder) && sameRules;
    const hidden = this.#hidden.get(folder);
    const prefix = folder + sep;
    const updates = new Map<string, Entry>();
    const present: string[] = [];

    for (const [index, name] of names.entries()) {
      if (index % NAMES_PER_STEP === 0) await this.#pause();
      const path = prefix + name;
      if (isOwnData(name) || hidden?.includes(path)) continue;

      const was = old.entries.get(name) ?? ABSENT;
      const charged = was.ignored ? budget.ignoredFiles : allowance;
      const knownBytes = isVouchedFor && was.kind === "file" && was.stamp ? sizeIn(was.stamp) : Infinity;
      if (knownBytes <= this.#reader.maxSmallBytes) {
        charged.bytes -= knownBytes;
        present.push(name);
        continue;
      }

      let entry = was;
      let now: Stats | undefined;
      try {
        now = lstatSync(onDisk(path), IF_THERE);
        // Nearly every file ends here, so this path awaits nothing and makes nothing.
        if (sameRules && now && now.size <= this.#reader.maxSmallBytes && isUnchanged(was, now))
          charged.bytes -= now.size;
        else entry = await this.#child(path, now, was, rules, sameRules);
      } catch (error) {
        entry = entryAfter(error, now);
      }

      if (isOversized(entry)) this.oversized.push({ path, bytes: sizeIn(entry.stamp), isIgnored: !rules });
      if (entry.kind === "uncopied") this.#noteUncopied(path, entry, !rules);
      if (entry.kind !== "absent") present.push(name);
      if (entry !== was && (was === ABSENT || JSON.stringify(entry) !== JSON.stringify(was))) updates.set(name, entry);
    }

    const [mode, modifiedMs, metadata] = [stats.mode & 0o7777, stats.mtimeMs, readMetadata(folder, stats)];
    if (updates.size === 0 && present.length === old.entries.size && sameRules && earlier.kind === "folder") {
      old.listing = listing;
      return { ...earlier, mode, modifiedMs, metadata };
    }

    const entries = new Map(present.map((name) => [name, updates.get(name) ?? old.entries.get(name) ?? ABSENT]));
    return {
      kind: "folder",
      mode,
      modifiedMs,
      metadata,
      tree: await this.#reader.copies.saveTree({ rules: key, entries, listing }),
    };
  }

  #noteUncopied(path: string, { cause, ignored }: Uncopied, inIgnored: boolean): void {
    const isOutput = (inIgnored || ignored) && isInBuildOutput(path.slice(this.#root.length));
    if (cause === "oversized" || (!isOutput && IRREPLACEABLE.includes(cause))) this.irreplaceable.push(path);
  }

  #list(folder: string, stats: Stats, earlier: Listing | undefined): Listing {
    const isTrusted = stats.dev === this.#exactDevice && isSettled(stats);
    const stamp = isTrusted ? `${stats.dev} ${stampOf(stats)}` : undefined;
    return stamp && earlier?.stamp === stamp ? earlier : { stamp, names: listNames(folder) };
  }

  async #child(
    path: string,
    stats: Stats | undefined,
    was: Entry,
    rules: IgnoreRules | undefined,
    sameRules: boolean,
  ): Promise<Entry> {
    if (!stats) return ABSENT;

    const { budget, closing } = this.#options;
    if (closing && was.kind === "uncopied" && LEFT_OUT.includes(was.cause)) {
      return was.stamp === stampOf(stats) ? was : uncopied(was.cause, stats);
    }

    const isFolder = stats.isDirectory();
    const hadCopy = was.kind !== "absent" && was.kind !== "uncopied";
    const isKnown = sameRules && hadCopy && isFolder === (was.kind === "folder");
    const ignored = (isKnown ? was.ignored : rules?.ignores(path, isFolder)) || undefined;
    const forSmall = ignored ? budget.ignoredFiles : rules ? budget.plain : budget.ignoredFolders;
    const forLarge = rules ? budget.large : budget.largeInIgnored;
    const allowance = stats.size > this.#reader.maxSmallBytes ? forLarge : forSmall;

    const entry = isFolder
      ? await (ignored ? this.#ignoredFolder(path, stats, was) : this.#folder(path, stats, was, rules))
      : await this.#file(path, stats, was, allowance);
    return entry.ignored === ignored ? entry : { ...entry, ignored };
  }

  /** It leaves some of the budget for the next. */
  async #ignoredFolder(path: string, stats: Stats, was: Entry): Promise<Entry> {
    const allowance = this.#options.budget.ignoredFolders;
    const spared = { entries: allowance.entries * SPARED_SHARE, bytes: allowance.bytes * SPARED_SHARE };
    allowance.entries -= spared.entries;
    allowance.bytes -= spared.bytes;
    try {
      return await this.#folder(path, stats, was, undefined);
    } finally {
      allowance.entries += spared.entries;
      allowance.bytes += spared.bytes;
    }
  }

  async #file(path: string, stats: Stats, was: Entry, allowance: Allowance): Promise<Entry> {
    if (stats.isFile() && stats.size <= this.#reader.maxFileBytes) {
      const hadCopy = was.kind !== "absent" && was.kind !== "uncopied";
      if (!hadCopy && stats.size > allowance.bytes) return uncopied("over_budget", stats);

      allowance.bytes -= stats.size;
      if (isUnchanged(was, stats)) return was;
    }
    const entry = await this.#reader.read(path, stats);
    await this.#pause();
    return entry;
  }

  async #pause(): Promise<void> {
    await yieldToEventLoop();
    this.#options.signal?.throwIfAborted();
  }

  #leaveOut(path: string, entry: Entry): Entry {
    this.gaps.push({ path, cause: entry.kind === "uncopied" && entry.cause === "rebuilt" ? "unwatched" : "too_many" });
    return entry;
  }
}

function isUnchanged(was: Entry, stats: Stats): boolean {
  return was.kind === "file" && stats.isFile() && was.stamp === stampOf(stats);
}
