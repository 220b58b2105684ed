import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { ChangeSet } from "./checkpoints.ts";
import { compare, type Differences, keepMoved } from "./compare.ts";
import { ABSENT, type Entry, isSame } from "./entry.ts";
import type { Gap } from "./gaps.ts";
import { isIgnored } from "./ignored.ts";
import { Reader } from "./reader.ts";
import { Scan } from "./scan.ts";
import type { OpenCall, Opening, Reach } from "./sets.ts";
import type { CheckpointStorage, Limits } from "./storage.ts";

const MAX_FOLDER_BYTES = 1024 ** 3;

interface Snapshot {
  entries: Map<string, Entry>;
  gaps: Gap[];
}

interface OpenOptions {
  intended?: Opening["intended"];
  signal?: AbortSignal;
}

interface SnapshotOptions {
  /** The opening checkpoint, when this is the closing one. */
  before?: Map<string, Entry>;
  signal?: AbortSignal;
}

/** A checkpoint of whole folders that is still open, as round another agent's turn. */
interface Enclosing {
  folders: string[];
  sinceMs: number;
  /** Ignored files whose changes the calls inside it have recorded. */
  covered: Set<string>;
}

/** Takes a checkpoint on each side of a call, and records the difference as that call's. */
export class Recorder {
  readonly #storage: CheckpointStorage;
  readonly #limits: () => Limits;
  /** The calls that this process is going to close itself. */
  readonly #running = new Set<number>();
  readonly #enclosing = new Map<string, Enclosing>();

  constructor(storage: CheckpointStorage, limits: () => Limits) {
    this.#storage = storage;
    this.#limits = limits;
  }

  reader(): Reader {
    return new Reader(this.#storage.copies, this.#limits().maxFileBytes);
  }

  /** Decides what to look at, and records what has to be left out. */
  reachOf({ id, boundary }: ChangeSet, paths: string[] | "anywhere"): Reach {
    if (paths !== "anywhere") {
      const covered = paths.filter((path) => !isHidden(boundary, path) && !isWithin(boundary.own.scratch, path));
      return { whole: false, paths: [...new Set(covered.flatMap(withMissingFolders))] };
    }

    const { sets } = this.#storage;
    const folders = boundary.folders.filter((folder) => !isHidden(boundary, folder));
    const homes = folders.filter((folder) => isWithin(folder, boundary.userHome));
    const unscanned = homes.map((path): Gap => ({ path, cause: "holds_home" }));
    sets.addGaps(id, [{ path: boundary.workspace, cause: "commands" }, ...unscanned]);

    const crowded = sets.gaps(id).flatMap(({ path, cause }) => (cause === "too_many" ? [path] : []));
    return { whole: true, paths: folders.filter((folder) => !homes.includes(folder) && !crowded.includes(folder)) };
  }

  /** Leaves out what an open checkpoint of the same set covers, so that no change is recorded twice. */
  async narrow(setId: string, reach: Reach): Promise<Reach> {
    const enclosing = this.#enclosing.get(setId);
    if (!enclosing || reach.whole) return reach;

    const paths: string[] = [];
    for (const path of reach.paths) {
      const root = enclosing.folders.find((folder) => isWithin(folder, path));
      const isFolder = reach.paths.some((other) => dirname(other) === path);
      if (root && !(await isIgnored(root, path, isFolder))) continue;

      paths.push(path);
      if ((inspect(path)?.ctimeMs ?? 0) < enclosing.sinceMs) enclosing.covered.add(path);
    }
    return { whole: false, paths };
  }

  async open(set: ChangeSet, reach: Reach, { intended, signal }: OpenOptions): Promise<Required<OpenCall>> {
    const { sets } = this.#storage;
    const call = sets.beginCall(set.id, reach);
    const sinceMs = Date.now();
    this.#running.add(call);

    try {
      const { entries } = await this.#storage.capture(
        () => this.#snapshot(set.boundary, reach, { signal }),
        (snapshot) => {
          this.#keep(set.id, reach, snapshot);
          sets.setOpening(call, JSON.stringify({ before: [...snapshot.entries], intended }));
        },
      );
      if (reach.whole) this.#enclosing.set(set.id, { folders: [...entries.keys()], sinceMs, covered: new Set() });
      return { call, reach, opening: { before: [...entries], intended } };
    } catch (error) {
      this.#running.delete(call);
      throw error;
    }
  }

  /** If it throws, the call stays open for `settle`. `late` says that others may have been at work since it ended. */
  async close(setId: string, boundary: Boundary, { call, reach, opening }: OpenCall, late = false): Promise<void> {
    const { sets, copies } = this.#storage;
    const before = new Map(opening?.before);
    const intended = opening?.intended && new Map(opening.intended);

    const covered = this.#enclosing.get(setId)?.covered;
    if (reach.whole) this.#enclosing.delete(setId);

    const isDoubtful = (path: string, after: Entry): boolean =>
      intended ? !isOnTheWay(before.get(path) ?? ABSENT, after, intended.get(path) ?? ABSENT) : late;

    const read = async (): Promise<Snapshot & Differences> => {
      const { entries, gaps } = await this.#snapshot(boundary, { ...reach, paths: [...before.keys()] }, { before });
      const found: Differences = { changes: [], gaps, vanished: [] };
      for (const [path, after] of entries) compare(copies, { path, before: before.get(path) ?? ABSENT, after }, found);
      found.gaps = found.gaps.filter(({ path, cause }) => cause !== "ignored" || !covered?.has(path));
      return { entries, ...keepMoved(found) };
    };

    try {
      await this.#storage.capture(read, (found) => {
        this.#keep(setId, reach, found);
        sets.endCall(
          call,
          found.changes.map((change) => ({ ...change, doubtful: isDoubtful(change.path, change.after) })),
        );
      });
    } finally {
      this.#running.delete(call);
    }
  }

  /** Closes the calls that a crash or a failure left open. */
  async settle(setId: string, boundary: Boundary): Promise<void> {
    for (const call of this.#storage.sets.openCalls(setId)) {
      if (!this.#running.has(call.call)) await this.close(setId, boundary, call, true);
    }
  }

  async #snapshot(
    { hidden }: Boundary,
    { whole, paths }: Reach,
    { before, signal }: SnapshotOptions,
  ): Promise<Snapshot> {
    const { maxEntries, maxFileBytes, maxTotalBytes } = this.#limits();
    const options = {
      hidden,
      maxEntries,
      maxBytes: Math.min(MAX_FOLDER_BYTES, maxTotalBytes / 2),
      closing: !!before,
      signal,
    };
    const reader = new Reader(this.#storage.copies, maxFileBytes);
    const snapshot: Snapshot = { entries: new Map(), gaps: [] };

    for (const path of paths) {
      await yieldToEventLoop();
      if (!whole) {
        snapshot.entries.set(path, await reader.look(path));
        continue;
      }

      const scan = new Scan(reader, path, options);
      const entry = await scan.run(before?.get(path) ?? this.#latestScan(path));
      if (entry) snapshot.entries.set(path, entry);
      snapshot.gaps = snapshot.gaps.concat(entry ? scan.gaps : { path, cause: "too_many" });
    }
    return snapshot;
  }

  #latestScan(folder: string): Entry {
    const stored = this.#storage.blobs.latestScan(folder);
    return stored ? JSON.parse(stored) : ABSENT;
  }

  #keep(setId: string, { whole }: Reach, { entries, gaps }: Snapshot): void {
    this.#storage.sets.addGaps(setId, gaps);
    if (whole) for (const [folder, entry] of entries) this.#storage.blobs.setLatestScan(folder, JSON.stringify(entry));
  }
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
