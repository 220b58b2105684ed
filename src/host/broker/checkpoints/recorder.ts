import { lstatSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { inspect, outermost } from "../../sandbox/inspect.ts";
import { AUTHOR, type Author, authorsDuring } from "./authors.ts";
import type { ChangeSet } from "./checkpoints.ts";
import type { Copies } from "./copies.ts";
import { ABSENT, type Change, type Entry, foldersAbove, isSame } from "./entry.ts";
import { ALWAYS_REBUILT } from "./ignoring.ts";
import { lastingPart, Reader, stampOf } from "./reader.ts";
import { makeBudget, Scan } from "./scan.ts";
import type { OpenCall, Opening, Reach } from "./sets.ts";
import { CheckpointStorage } from "./storage.ts";
import type { Gap } from "./summary.ts";

interface Snapshot {
  entries: Map<string, Entry>;
  gaps: Gap[];
}

export interface Limits {
  maxFileBytes: number;
  maxTotalBytes: number;
  /** Files, links and folders in one checkpoint. */
  maxEntries: number;
}

/** A checkpoint of whole folders that is still open, as round another agent's turn. */
interface Enclosing {
  entries: Map<string, Entry>;
  sinceMs: number;
  /** Files that it left out, and whose changes the calls inside it have recorded. */
  covered: Set<string>;
  /** Files that the calls inside it were to write. */
  named: Set<string>;
}

/** What is known of the call that a checkpoint went round. */
interface Closing {
  /** Others may have been at work since it ended. */
  late?: boolean;
  command?: string;
}

/** Takes a checkpoint on each side of a call, and records the difference as that call's. */
export class Recorder extends CheckpointStorage {
  readonly #limits: () => Limits;
  /** The calls that this process is going to close itself. */
  readonly #running = new Set<number>();
  readonly #enclosing = new Map<string, Enclosing>();

  constructor(file: string, limits: () => Limits) {
    super(file);
    this.#limits = limits;
  }

  reader(): Reader {
    return new Reader(this.copies, this.#limits().maxFileBytes);
  }

  /** Decides what to look at, and records what has to be left out. */
  reachOf({ id, boundary }: ChangeSet, paths: string[] | "anywhere"): Reach {
    if (paths !== "anywhere") {
      const covered = paths.filter((path) => !isHidden(boundary, path) && !isWithin(boundary.own.scratch, path));
      return { whole: false, paths: [...new Set(covered.flatMap(withMissingFolders))] };
    }

    const folders = boundary.folders.filter((folder) => !isHidden(boundary, folder));
    const homes = folders.filter((folder) => isWithin(folder, boundary.userHome));
    const unscanned = homes.map((path): Gap => ({ path, cause: "holds_home" }));
    this.sets.addGaps(id, [{ path: boundary.workspace, cause: "commands" }, ...unscanned]);
    return { whole: true, paths: outermost(folders.filter((folder) => !homes.includes(folder))) };
  }

  /** Leaves out what an open checkpoint of the same set covers, so that no change is recorded twice. */
  narrow(setId: string, reach: Reach): Reach {
    const enclosing = this.#enclosing.get(setId);
    if (!enclosing || reach.whole) return reach;

    const paths: string[] = [];
    for (const path of reach.paths) {
      enclosing.named.add(path);
      if ([...enclosing.entries].some(([root, entry]) => covers(this.copies, root, entry, path))) continue;

      paths.push(path);
      if ((inspect(path)?.ctimeMs ?? 0) < enclosing.sinceMs) enclosing.covered.add(path);
    }
    return { whole: false, paths };
  }

  async open(set: ChangeSet, reach: Reach, signal?: AbortSignal, intended?: Opening["intended"]): Promise<OpenCall> {
    const call = this.sets.beginCall(set.id, reach);
    const sinceMs = Date.now();
    this.#running.add(call);

    try {
      const { entries } = await this.capture(
        () => this.#snapshot(set.boundary, reach, signal),
        (snapshot) => {
          this.#keep(set.id, reach, snapshot);
          this.sets.setOpening(call, { before: [...snapshot.entries], intended });
        },
      );
      if (reach.whole) this.#enclosing.set(set.id, { entries, sinceMs, covered: new Set(), named: new Set() });
      return { call, reach, opening: { before: [...entries], intended } };
    } catch (error) {
      this.#running.delete(call);
      throw error;
    }
  }

  /** If it throws, the call stays open for `settle`. */
  async close(
    setId: string,
    boundary: Boundary,
    { call, reach, opening }: OpenCall,
    { late, command }: Closing = {},
  ): Promise<void> {
    const before = new Map(opening?.before);
    const intended = opening?.intended && new Map(opening.intended);

    const { covered, named } = this.#enclosing.get(setId) ?? {};
    if (reach.whole) this.#enclosing.delete(setId);

    let duringCommand: ((path: string) => Author) | undefined;
    function authorOf(path: string, after: Entry): Author {
      const isDoubtful = intended ? !isOnTheWay(before.get(path) ?? ABSENT, after, intended.get(path) ?? ABSENT) : late;
      if (isDoubtful) return AUTHOR.anyone;
      if (!reach.whole || named?.has(path)) return AUTHOR.call;
      return duringCommand?.(path) ?? AUTHOR.callOrPerson;
    }

    const read = async (): Promise<Snapshot & { changes: Change[] }> => {
      const { entries, gaps } = await this.#snapshot(
        boundary,
        { ...reach, paths: [...before.keys()] },
        undefined,
        before,
      );
      const found: Differences = { changes: [], gaps, vanished: [] };
      for (const [path, after] of entries) compare(this.copies, path, before.get(path) ?? ABSENT, after, found);
      found.gaps = found.gaps.filter(({ path }) => !covered?.has(path));
      if (command && found.changes.length > 0) duringCommand = await authorsDuring(command, boundary.workspace);
      return { entries, ...keepMoved(found) };
    };

    try {
      await this.capture(read, (found) => {
        this.#keep(setId, reach, found);
        this.sets.endCall(call, found.changes, authorOf);
      });
    } finally {
      this.#running.delete(call);
    }
  }

  /** Closes the calls that a crash or a failure left open. */
  async settle(setId: string, boundary: Boundary): Promise<void> {
    for (const call of this.sets.openCalls(setId)) {
      if (!this.#running.has(call.call)) await this.close(setId, boundary, call, { late: true });
    }
  }

  /** `before` is the opening checkpoint, when this is the closing one. */
  async #snapshot(
    { hidden }: Boundary,
    reach: Reach,
    signal?: AbortSignal,
    before?: Snapshot["entries"],
  ): Promise<Snapshot> {
    const { maxEntries, maxFileBytes, maxTotalBytes } = this.#limits();
    const budget = makeBudget(maxEntries, maxTotalBytes);
    const reader = new Reader(this.copies, maxFileBytes);
    const snapshot: Snapshot = { entries: new Map(), gaps: [] };

    for (const path of reach.paths) {
      await yieldToEventLoop();
      if (!reach.whole) {
        snapshot.entries.set(path, await reader.look(path));
        continue;
      }

      const scan = new Scan(reader, path, { hidden, budget, closing: !!before, signal });
      snapshot.entries.set(path, await scan.run(before?.get(path) ?? this.copies.latestScan(path)));
      snapshot.gaps = snapshot.gaps.concat(scan.gaps);
    }
    return snapshot;
  }

  #keep(setId: string, { whole }: Reach, { entries, gaps }: Snapshot): void {
    this.sets.addGaps(setId, gaps);
    if (whole) for (const [folder, entry] of entries) this.copies.setLatestScan(folder, entry);
  }
}

/** Whether the scan of `root` that gave this entry, and the next one, see a path, which need not exist. */
function covers(copies: Copies, root: string, scanned: Entry, path: string): boolean {
  if (!isWithin(root, path)) return false;

  let entry = scanned;
  for (const name of relative(root, path).split(sep).filter(Boolean)) {
    if (entry.kind === "uncopied") return false;
    entry = copies.treeOf(entry).entries.get(name) ?? ABSENT;
    if (entry.kind === "absent" && ALWAYS_REBUILT.includes(name)) return false;
  }
  return entry.kind !== "uncopied";
}

/** A write makes the folders that its file needs. */
function withMissingFolders(path: string): string[] {
  const folder = dirname(path);
  try {
    return lstatSync(folder, { throwIfNoEntry: false }) ? [path] : [...withMissingFolders(folder), path];
  } catch {
    // The write will fail for the same reason, and say so.
    return [path];
  }
}

/** Whether a rewind, perhaps cut short, explains what is at a path now. */
function isOnTheWay(before: Entry, now: Entry, intended: Entry): boolean {
  if (now.kind === "absent") return before.kind !== intended.kind;
  return now.kind === "folder" || isSame(now, intended);
}

interface Differences {
  changes: Change[];
  gaps: Gap[];
  /** The stamps of what had no copy, and has changed or gone. */
  vanished: string[];
}

/** Adds what differs at and under a path. A side with no copy makes a gap, so a rewind never acts on it. */
function compare(
  copies: Copies,
  path: string,
  before: Entry,
  after: Entry,
  found: Differences,
  inIgnored?: true,
): void {
  if (before === after) return;
  const ignored = inIgnored ?? before.ignored ?? after.ignored;

  const lacking = [before, after].find((entry) => entry.kind === "uncopied");
  if (lacking) {
    const stamps = [before, after].map((entry) => ("stamp" in entry ? entry.stamp : undefined));
    if (stamps[0] !== stamps[1] || lacking.cause === "repository") found.gaps.push({ path, cause: lacking.cause });
    if (before.kind === "uncopied" && stamps[0] !== stamps[1]) found.vanished.push(before.stamp);
    return;
  }

  if (!isSame(before, after)) found.changes.push({ path, before, after: { ...after, ignored } });
  if (listingOf(before) === listingOf(after)) return;

  const old = copies.treeOf(before).entries;
  const now = copies.treeOf(after).entries;
  for (const name of new Set([...old.keys(), ...now.keys()])) {
    compare(copies, path + sep + name, old.get(name) ?? ABSENT, now.get(name) ?? ABSENT, found, ignored);
  }
}

/** What had no copy cannot be put back where it was, so it must not be deleted from where it was moved to. */
function keepMoved({ changes, gaps, vanished }: Differences): Omit<Differences, "vanished"> {
  if (vanished.length === 0) return { changes, gaps };

  const lost = new Set(vanished.map(lastingPart));
  const moved = changes.filter(({ path, after }) => {
    const stats = after.kind === "absent" ? undefined : lstatSync(path, { throwIfNoEntry: false });
    return stats && lost.has(lastingPart(stampOf(stats)));
  });
  const places = new Set(moved.map(({ path }) => path));
  const isMoved = (path: string): boolean => [path, ...foldersAbove(path)].some((place) => places.has(place));
  return {
    changes: changes.filter(({ path }) => !isMoved(path)),
    gaps: [...gaps, ...moved.map(({ path }): Gap => ({ path, cause: "moved" }))],
  };
}

function listingOf(entry: Entry): string | undefined {
  return entry.kind === "folder" ? entry.tree : undefined;
}
