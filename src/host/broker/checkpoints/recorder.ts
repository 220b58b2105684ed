import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { spellTyped } from "../../base/byte-paths.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { AUTHOR, type Author, authorsDuring } from "./authors.ts";
import type { ChangeSet, Extent } from "./checkpoints.ts";
import { Comparison } from "./comparison.ts";
import { ABSENT, type Change, type Entry, isFullySame, isOfRepository, isSame } from "./entry.ts";
import { GitScan } from "./git/scan.ts";
import { namesOf, withNames } from "./hard-links.ts";
import { hold } from "./large.ts";
import { Reader } from "./reader.ts";
import { chooseHeld, copyNamed, type Rescue } from "./rescue.ts";
import { makeBudget, placesOf } from "./scan.ts";
import type { OpenCall, Opening, Reach } from "./sets.ts";
import { covers, isLent, type Limits, type Looking, NEW_REPOSITORY, type Snapshot, takeSnapshot } from "./snapshot.ts";
import { CheckpointStorage } from "./storage.ts";
import type { Gap } from "./summary.ts";
import { UncopiedPaths } from "./uncopied.ts";

/** A checkpoint of whole folders that is still open, as round another agent's turn. */
interface Enclosing {
  entries: Map<string, Entry>;
  sinceMs: number;
  /** Files that it left out, and whose changes the calls inside it have recorded. */
  covered: Set<string>;
  /** Files that the calls inside it were to write. */
  named: Set<string>;
}

interface Beginning {
  signal?: AbortSignal;
  command?: string;
  intended?: Opening["intended"];
}

/** What is known of the call that a checkpoint went round. */
interface Closing {
  /** Others may have been at work since it ended. */
  late?: boolean;
  /** Whether a change that is found late is known to date from the call. */
  isOfCall?(path: string): boolean;
  command?: string;
}

/** Takes a checkpoint on each side of a call, and records the difference as that call's. */
export class Recorder extends CheckpointStorage {
  readonly uncopied: UncopiedPaths = new UncopiedPaths();
  readonly #limits: () => Limits;
  /** The calls that this process is going to close itself. */
  readonly #running = new Map<number, Rescue>();
  /**
   * For each run, a checkpoint of its repositories that stays open until it ends. That finds whatever the quick looks
   * round each of its calls have missed.
   */
  readonly #lasting = new Map<string, number>();
  readonly #enclosing = new Map<string, Enclosing>();

  constructor(file: string, limits: () => Limits) {
    super(file);
    this.#limits = limits;
  }

  /** A rewind's, which copies even an oversized file that it is to replace. */
  reader(): Reader {
    const { maxFileBytes, maxSmallBytes, maxTotalBytes } = this.#limits();
    return new Reader(this.copies, Math.max(maxFileBytes, maxTotalBytes / 2), maxSmallBytes);
  }

  /** A git folder as it stands, with each object checked. */
  checkRepository(path: string): Promise<Entry> {
    const { maxEntries, maxTotalBytes } = this.#limits();
    const budget = makeBudget(maxEntries, maxTotalBytes);
    return new GitScan(this.reader(), path, { budget, depth: "thorough" }).run(this.copies.latestScan(path));
  }

  /** Decides what to look at, and records what has to be left out. */
  reachOf({ id, boundary }: ChangeSet, extent: Extent): Reach {
    if (Array.isArray(extent)) {
      const covered = extent.filter((path) => !isHidden(boundary, path) && !isWithin(boundary.own.scratch, path));
      return { whole: false, paths: [...new Set(covered.flatMap(withMissingFolders).map(spellTyped))] };
    }

    const folders = placesOf(boundary).filter((folder) => !isHidden(boundary, folder));
    if (extent !== "anywhere") {
      const isCovered = (path: string): boolean => folders.some((folder) => isWithin(folder, path));
      const paths = extent.beyond.filter((path) => !isHidden(boundary, path) && !isCovered(path));
      return { whole: true, paths: paths.sort(), beside: folders };
    }

    const homes = folders.filter((folder) => isWithin(folder, boundary.userHome));
    const unscanned = homes.map((path): Gap => ({ path, cause: "holds_home" }));
    this.sets.addGaps(id, [{ path: boundary.workspace, cause: "commands" }, ...unscanned]);

    // Each comes before those inside it, and what is only lent gets what the others leave of the budget.
    const scanned = folders.filter((folder) => !homes.includes(folder)).sort();
    return {
      whole: true,
      paths: scanned.sort((one, other) => Number(isLent(boundary, one)) - Number(isLent(boundary, other))),
    };
  }

  /** Leaves out what an open checkpoint of the same set covers, so that no change is recorded twice. */
  narrow(setId: string, reach: Reach): Reach {
    const enclosing = this.#enclosing.get(setId);
    if (!enclosing || reach.whole) return reach;

    const paths: string[] = [];
    for (const path of reach.paths) {
      enclosing.named.add(path);
      if ([...enclosing.entries].some(([root, entry]) => !entry.git && covers(this.copies, root, entry, path)))
        continue;

      paths.push(path);
      if ((inspect(path)?.ctimeMs ?? 0) < enclosing.sinceMs) enclosing.covered.add(path);
    }
    return { whole: false, paths };
  }

  async open(set: ChangeSet, reach: Reach, { signal, command, intended }: Beginning): Promise<OpenCall> {
    const encloses = reach.whole && !reach.beside;
    const isFirst = encloses && !this.#lasting.has(set.id);
    // It begins first, since what it has found is also what that call found.
    const lasting = isFirst && this.sets.beginCall(set.id, { whole: true, paths: [], lasting: true });
    const call = this.sets.beginCall(set.id, reach);
    const sinceMs = Date.now();
    const rescue: Rescue = { held: new Map(), copied: new Map(), bytes: 0 };
    this.#running.set(call, rescue);

    try {
      const { entries, oversized, irreplaceable, spareBytes } = await this.capture(
        () => this.#snapshot(set.boundary, reach, { signal, isRewind: !!intended, isQuick: !isFirst && !reach.beside }),
        (snapshot) => {
          this.#keep(set.id, reach, snapshot);
          this.sets.setOpening(call, { before: [...snapshot.entries], intended });
          if (lasting) this.sets.setOpening(lasting, { before: [...snapshot.entries].filter(([, { git }]) => git) });
        },
      );
      if (lasting) this.#lasting.set(set.id, lasting);
      rescue.bytes = spareBytes;
      for (const { path } of chooseHeld(oversized, command)) {
        const handle = hold(path);
        if (handle) rescue.held.set(path, handle);
      }
      if (command && rescue.held.size > 0)
        await copyNamed(this.reader(), this.#limits(), command, set.boundary, rescue);
      if (encloses && !intended) this.uncopied.noteOpening(set, irreplaceable, rescue.copied);
      if (encloses) this.#enclosing.set(set.id, { entries, sinceMs, covered: new Set(), named: new Set() });
      return { call, reach, opening: { before: [...entries], intended } };
    } catch (error) {
      this.#release(call);
      throw error;
    }
  }

  #release(call: number): void {
    for (const handle of this.#running.get(call)?.held.values() ?? []) handle[Symbol.dispose]();
    this.#running.delete(call);
  }

  /** Gives how things stand now. If it throws, the call stays open for `settle`. */
  async close(
    setId: string,
    boundary: Boundary,
    { call, reach, opening }: OpenCall,
    { late, isOfCall, command }: Closing = {},
  ): Promise<Map<string, Entry>> {
    const before = new Map(opening?.before);
    const intended = opening?.intended && new Map(opening.intended);

    const { covered, named } = this.#enclosing.get(setId) ?? {};
    if (reach.whole && !reach.watch && !reach.lasting && !reach.beside) this.#enclosing.delete(setId);

    let duringCommand: ((path: string) => Author) | undefined;
    function authorOf({ path, before: old, after }: Change): Author {
      if (reach.watch) return AUTHOR.jobOrPerson;
      const isDoubtful = intended
        ? !isOnTheWay(before.get(path) ?? ABSENT, after, intended.get(path) ?? ABSENT)
        : late && !isOfCall?.(path);
      if (isDoubtful) return AUTHOR.anyone;
      if (!reach.whole || named?.has(path)) return AUTHOR.call;
      const author = duringCommand?.(path) ?? AUTHOR.callOrPerson;
      const isWrittenElsewhere = namesOf(old).some((name) => duringCommand?.(name) === AUTHOR.call);
      return author === AUTHOR.another && isWrittenElsewhere ? AUTHOR.callOrPerson : author;
    }

    const rescue = this.#running.get(call) ?? { held: new Map(), copied: new Map(), bytes: 0 };
    const read = async (): Promise<Snapshot & { changes: Change[] }> => {
      const paths = [...before.keys()];
      const snapshot = await this.#snapshot(
        boundary,
        { ...reach, paths },
        { before, isRewind: !!intended, isQuick: !late && !reach.watch && !reach.beside },
      );
      const comparison = new Comparison(this.reader());
      for (const [path, after] of snapshot.entries) comparison.add({ path, before: before.get(path) ?? ABSENT, after });

      const { changes: found, gaps } = await comparison.finish(rescue, reach.whole ? covered : undefined);
      const changes = await withNames(this.reader(), found, boundary, reach.whole ? before : undefined);
      if (command && changes.length > 0) duringCommand = await authorsDuring(command, boundary.workspace);
      return { ...snapshot, changes, gaps: [...snapshot.gaps, ...gaps] };
    };

    try {
      const { entries } = await this.capture(read, (found) => {
        const changes = reach.watch ? untilLaterCalls(found.changes, this.sets.foundAfter(call)) : found.changes;
        this.#keep(setId, reach, found);
        if (!reach.watch && !reach.beside) this.uncopied.noteClosing(setId, found.irreplaceable);
        this.sets.endCall(call, changes, authorOf);
      });
      return entries;
    } finally {
      this.#release(call);
    }
  }

  /** Closes the calls that a crash or a failure left open. */
  async settle(setId: string, boundary: Boundary, isOfCall?: Closing["isOfCall"]): Promise<void> {
    for (const open of this.sets.openCalls(setId)) {
      const isGoingOn = this.#running.has(open.call) || open.reach.watch || this.#lasting.get(setId) === open.call;
      if (!isGoingOn) await this.close(setId, boundary, open, { late: true, isOfCall });
    }
  }

  /** Closes all that belongs to a run that has ended. */
  async settleRun(setId: string, boundary: Boundary, isOfCall?: Closing["isOfCall"]): Promise<void> {
    this.#lasting.delete(setId);
    this.uncopied.endRun(setId);
    await this.settle(setId, boundary, isOfCall);
  }

  /** Keeps a closing checkpoint as the opening one of the time that follows, in which a background job is at work. */
  watch(setId: string, entries: Map<string, Entry>): void {
    this.database.transaction(() => {
      const call = this.sets.beginCall(setId, { whole: true, paths: [...entries.keys()], watch: true });
      this.sets.setOpening(call, { before: [...entries] });
    });
  }

  #snapshot(
    boundary: Boundary,
    reach: Reach,
    { isRewind, ...looking }: Looking & { isRewind: boolean },
  ): Promise<Snapshot> {
    const limits = this.#limits();
    const reader = isRewind ? this.reader() : new Reader(this.copies, limits.maxFileBytes, limits.maxSmallBytes);
    return takeSnapshot(reader, limits, boundary, reach, looking);
  }

  #keep(setId: string, { whole }: Reach, { entries, gaps }: Snapshot): void {
    this.sets.addGaps(setId, gaps);
    if (!whole) return;
    for (const [folder, entry] of entries) if (entry !== NEW_REPOSITORY) this.copies.setLatestScan(folder, entry);
  }
}

/** A watch lasts through later calls, whose changes are their own. */
function untilLaterCalls(changes: Change[], found: Map<string, Entry>): Change[] {
  return changes.flatMap((change) => {
    const after = found.get(change.path);
    if (!after || isOfRepository(change)) return [change];
    return isFullySame(change.before, after) ? [] : [{ ...change, after }];
  });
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
