import type { Stats } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import pLimit from "p-limit";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { inView, type View } from "../../base/view.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { inspect, isSmallFile } from "../../sandbox/inspect.ts";
import { AUTHOR } from "../checkpoints/authors.ts";
import type { ChangeSet, Extent } from "../checkpoints/checkpoints.ts";
import { ABSENT, type Change, type Entry, isSame } from "../checkpoints/entry.ts";
import { isBuiltOn, mergeEntries } from "../checkpoints/merge.ts";
import { isOwnData, isSettled, stampOf } from "../checkpoints/reader.ts";
import { Recorder } from "../checkpoints/recorder.ts";
import type { OpenCall, Reach } from "../checkpoints/sets.ts";
import type { Limits } from "../checkpoints/snapshot.ts";
import type { Gap } from "../checkpoints/summary.ts";
import { readCommitted } from "./branch.ts";
import type { DraftPlace, Layers } from "./layers.ts";
import { DRAFT_SCHEMA, DraftRecords, type Touched } from "./records.ts";
import { Ignoring, namesIn, walk } from "./walk.ts";

/** The draft, and what it is a draft of: the person's folder, or another draft of it. */
export interface Views {
  inner: View;
  outer: View | undefined;
}

interface Found {
  touched: Map<string, Touched>;
  changes: Change[];
  leftOut: Map<string, Gap["cause"]>;
}

/**
 * A draft's checkpoints. Nobody else writes in a draft and its layers say what it has touched, so nothing is copied
 * ahead of a command: the file as it was is still in the person's folder. The exception is a file that the person has
 * changed since the draft was made. An overlay may show either version of that, so what it shows is kept beforehand.
 */
export class DraftRecorder extends Recorder {
  readonly records: DraftRecords;
  /** Set while the draft is open. */
  views: Views | undefined;
  readonly #place: DraftPlace;
  readonly #layers: Layers;
  readonly #inTurn = pLimit(1);

  constructor(place: DraftPlace, layers: Layers, limits: () => Limits) {
    super(join(place.root, "checkpoints.db"), limits);
    this.database.exec(DRAFT_SCHEMA);
    this.records = new DraftRecords(this.database);
    this.#place = place;
    this.#layers = layers;
  }

  override pinned(): Entry[] {
    return this.records.entries();
  }

  /** Only what is lent beyond the draft is scanned. */
  override reachOf(set: ChangeSet, extent: Extent): Reach {
    const reach = super.reachOf(set, extent);
    const isLent = (path: string): boolean => !this.#holds(path) && set.boundary.writable.includes(path);
    return extent === "anywhere" ? { ...reach, paths: reach.paths.filter(isLent) } : reach;
  }

  /** A path in the draft is recorded by no other checkpoint. */
  override narrow(setId: string, reach: Reach): Reach {
    const narrowed = super.narrow(setId, reach);
    return {
      ...narrowed,
      paths: [...new Set([...narrowed.paths, ...reach.paths.filter((path) => this.#holds(path))])],
    };
  }

  override async open(set: ChangeSet, reach: Reach, beginning: Parameters<Recorder["open"]>[2]): Promise<OpenCall> {
    await this.catchUp();
    await this.keepSeen(reach.whole ? undefined : reach.paths);
    const paths = reach.paths.filter((path) => beginning.intended || !this.#holds(path));
    return super.open({ ...set, boundary: this.#around(set.boundary) }, { ...reach, paths }, beginning);
  }

  override async close(
    ...[setId, boundary, call, closing]: Parameters<Recorder["close"]>
  ): Promise<Map<string, Entry>> {
    const entries = await super.close(setId, this.#around(boundary), call, closing);
    // A rewind records its own changes.
    await this.catchUp({ isTurn: !call.opening?.intended });
    return entries;
  }

  override async settleRun(...args: Parameters<Recorder["settleRun"]>): Promise<void> {
    await super.settleRun(...args);
    await this.catchUp();
  }

  /** Records what has changed in the draft since the last look, as the latest turn's doing. */
  catchUp({ isTurn = true } = {}): Promise<void> {
    return this.#whileOpen(async () => {
      await this.capture(
        () => this.#findChanges(),
        ({ touched, changes, leftOut }) => {
          for (const [path, record] of touched) {
            this.records.set("touched", path, record);
            this.records.remove("read", path);
            this.records.remove("older", path);
          }
          this.records.remove("leftOut");
          for (const [path, cause] of leftOut) this.records.set("leftOut", path, cause);

          const run = isTurn && changes.length > 0 && this.sets.newestFirst().find(({ kind }) => kind === "run");
          if (run)
            this.sets.endCall(this.sets.beginCall(run.id, { whole: false, paths: [] }), changes, () => AUTHOR.call);
        },
      );
    });
  }

  /** Call it before these real paths are written, or any at all. */
  keepSeen(paths?: string[]): Promise<void> {
    const read = async (): Promise<Map<string, Entry>> => {
      const named = paths?.filter((path) => this.#holds(path)).map((path) => relative(this.#place.shownAt, path));
      const [touched, earlier] = [this.records.all("touched"), this.records.all("seen")];
      const seen = new Map<string, Entry>();

      for (const path of named ?? (await this.#outside(() => this.listChangedByPerson()))) {
        if (touched.has(path)) continue;
        await yieldToEventLoop();
        const entry = await this.#look(path, earlier.get(path));
        // A job may have got there first.
        if (entry === earlier.get(path) || this.#layers.isTouched(path)) continue;
        seen.set(path, entry);
        if (this.#cameLater(path) && !this.records.get("older", path)) this.records.set("older", path, ABSENT);
      }
      return seen;
    };
    return this.#keep(read);
  }

  /**
   * Keeps the base of what the draft has just touched, while the folder still has it. So the person can change the same
   * file during a long command.
   */
  keepBases(): Promise<void> {
    const read = async (): Promise<Map<string, Entry>> => {
      const ignoring = new Ignoring(this.#place.shownAt);
      const known = new Set([...this.records.keys("touched"), ...this.records.keys("seen")]);
      const bases = new Map<string, Entry>();

      for (const path of await this.#layers.listTouched(async (path) => !(await ignoring.isLeftOut(path)))) {
        const isFile = !known.has(path) && this.#outside(() => inspect(join(this.#place.folder, path))?.isFile());
        const found = isFile && (await this.#findBase(path, undefined));
        if (found && !found.isUnsure) bases.set(path, found.base);
      }
      return bases;
    };
    return this.#keep(read);
  }

  /** Call it before the agent reads this real path. */
  keepRead(whole: string): Promise<void> {
    const path = relative(this.#place.shownAt, whole);
    return this.#whileOpen(async () => {
      if (!this.#holds(whole) || !isSmallFile(inspect(whole))) return;

      const record = this.records.get("touched", path);
      if (record) {
        const isSound = record.older && (await isBuiltOn(this.copies, record.older, record.base, record.now));
        this.records.set("touched", path, { ...record, read: undefined, older: isSound ? undefined : record.older });
        return;
      }

      await this.capture(
        () => this.#look(path, this.records.get("read", path)),
        (entry) => this.records.set("read", path, entry),
      );
    });
  }

  /** Call it before another draft is applied to these real paths of the folder. */
  keepOlder(wholes: string[]): Promise<void> {
    const read = async (): Promise<Map<string, Entry>> => {
      const older = new Map<string, Entry>();
      for (const whole of wholes) {
        const path = relative(this.#place.folder, whole);
        if (this.records.get("older", path) || this.records.get("touched", path)) continue;
        const entry = isSmallFile(inspect(whole)) ? await this.reader().look(whole) : undefined;
        if (entry && !this.#cameLater(path)) older.set(path, entry);
      }
      return older;
    };
    return this.#whileOpen(async () => {
      if (!this.#layers.isOverlay) return;
      await this.capture(
        () => this.#outside(read),
        (older) => {
          for (const [path, entry] of older) this.records.set("older", path, entry);
        },
      );
    });
  }

  /** Whether an overlay may have shown something else at this path before. */
  #cameLater(path: string): boolean {
    const stats = this.#layers.isOverlay ? inspect(join(this.#place.folder, path)) : undefined;
    if (!stats?.isFile()) return false;

    const isLater = stats.ctimeMs % 1000 === 0 ? this.#isRecent(stats) : stats.ctimeMs > this.#layers.madeAtMs + 1;
    return isLater || this.#outside(() => this.#wasMovedHere(dirname(path)));
  }

  /** Nobody knows what a command has shown the agent. Failing a copy, git may have a version that is old enough. */
  async #findOlder(path: string): Promise<Entry | undefined> {
    const older = this.records.get("older", path);
    const head = older?.kind === "absent" && this.#layers.made()?.head;
    const content = head && (await this.#outside(() => readCommitted(this.#place, head, path)));
    return content ? { kind: "file", mode: 0, hash: await this.copies.save(content) } : older;
  }

  /**
   * An overlay shows the person's later edits, of which an agent that writes a whole file from memory knows nothing. A
   * version that lacks them starts from what it read, or an apply would take them for the draft's to undo.
   */
  async #withTrueBase(record: Touched): Promise<Touched> {
    const { read, ...rest } = record;
    if (!read || isSame(read, rest.base)) return rest;

    const merged = await mergeEntries(this.copies, read, rest.base, rest.now);
    return merged && isSame(merged, rest.now) ? record : { ...rest, base: read };
  }

  #keep(read: () => Promise<Map<string, Entry>>): Promise<void> {
    return this.#whileOpen(async () => {
      await this.capture(read, (seen) => {
        for (const [path, entry] of seen) this.records.set("seen", path, entry);
      });
    });
  }

  /** So that the scan of a lent folder round the draft passes it by. */
  #around(boundary: Boundary): Boundary {
    return { ...boundary, hidden: [...boundary.hidden, this.#place.shownAt] };
  }

  #whileOpen(work: () => Promise<void>): Promise<void> {
    return this.#inTurn(() => this.views && inView(this.views.inner, work));
  }

  #outside<Result>(work: () => Result): Result {
    return inView(this.views?.outer, work);
  }

  #holds(path: string): boolean {
    return isWithin(this.#place.shownAt, path);
  }

  async #look(path: string, earlier: Entry | undefined): Promise<Entry> {
    const whole = join(this.#place.shownAt, path);
    const stats = inspect(whole);
    const isUnchanged = earlier?.kind === "file" && stats?.isFile() && earlier.stamp === stampOf(stats);
    return isUnchanged ? earlier : this.reader().look(whole);
  }

  async #findChanges(): Promise<Found> {
    const { folder, shownAt } = this.#place;
    const [inDraft, inFolder] = [new Ignoring(shownAt), new Ignoring(folder)];
    // What the draft has removed is judged by the folder.
    const ask = (path: string, question: (side: Ignoring) => Promise<boolean>): Promise<boolean> =>
      inspect(join(shownAt, path)) ? question(inDraft) : this.#outside(() => question(inFolder));
    const isLeftOut = (path: string): Promise<boolean> => ask(path, (side) => side.isLeftOut(path));

    const [records, seen] = [this.records.all("touched"), this.records.all("seen")];
    const found: Found = { touched: new Map(), changes: [], leftOut: new Map() };
    if (this.#layers.hasUsedGit()) found.leftOut.set(".git", "draft_git");

    const listed = await this.#layers.listTouched(async (path) => !(await isLeftOut(path)));
    const queue = new Set([...listed, ...records.keys()]);
    for (const path of queue) {
      await yieldToEventLoop();
      const old = records.get(path);
      if (old?.isOwed) continue;
      if (!old && (await isLeftOut(path))) {
        const isNew = !this.#outside(() => inspect(join(folder, path)));
        if (!isOwnData(basename(path))) found.leftOut.set(path, "draft_rebuilt");
        else if (isNew && basename(path) === ".git") found.leftOut.set(path, "draft_git");
        continue;
      }

      const isTouched = this.#layers.isTouched(path);
      const shown = await this.#look(path, old?.now);
      const start = old ?? (await this.#findBase(path, seen.get(path)));
      // What is there untouched is the person's. So is a new file of theirs that the draft does not show.
      const isPersons = !isTouched && (shown.kind !== "absent" || (!old && start.isUnsure));
      if (isPersons && !old) continue;

      const isFolder = shown.kind === "folder" || (shown.kind === "absent" && start.base.kind === "folder");
      const before = old?.now ?? start.base;
      let now = isPersons ? start.base : shown;
      if (!old || !isSame(before, now)) {
        now = { ...now, ignored: (await ask(path, (side) => side.isIgnored(path, isFolder))) || undefined };
        const isKnown = before.kind !== "uncopied" && now.kind !== "uncopied";
        if (isKnown && !isSame(before, now)) found.changes.push({ path: join(shownAt, path), before, after: now });
        const read = old ? old.read : this.records.get("read", path);
        const older = old || read ? old?.older : await this.#findOlder(path);
        const record = { ...start, now, older };
        found.touched.set(path, isPersons ? record : await this.#withTrueBase({ ...record, read }));
      } else if (now !== before && now.kind === "file") {
        found.touched.set(path, { ...start, now: { ...now, ignored: before.ignored } });
      }

      if (start.base.kind !== "folder") continue;
      const present = new Set(now.kind === "folder" ? namesIn(join(shownAt, path)) : []);
      for (const name of this.#outside(() => namesIn(join(folder, path)))) {
        if (!present.has(name)) queue.add(join(path, name));
      }
    }
    return found;
  }

  async #findBase(path: string, seen: Entry | undefined): Promise<Omit<Touched, "now">> {
    if (seen) return { base: seen };

    return this.#outside(async () => {
      const base = await this.reader().look(join(this.#place.folder, path));
      // After the reading, so that a change during it counts.
      const stats = base.kind === "absent" ? undefined : inspect(join(this.#place.folder, path));
      const isUnsure = stats && (this.#isRecent(stats) || this.#wasMovedHere(dirname(path)));
      return isUnsure ? { base, isUnsure } : { base };
    });
  }

  /** Since the layers were made. Call it from outside the draft. */
  async listChangedByPerson(): Promise<string[]> {
    const ignoring = new Ignoring(this.#place.folder);
    const paths: string[] = [];
    const moved = new Set<string>();

    await walk(
      this.#place.folder,
      async (path) => !(await ignoring.isLeftOut(path)),
      (path, stats) => {
        const isInMoved = moved.size > 0 && moved.has(dirname(path));
        if (!stats || !(isInMoved || this.#isRecent(stats))) return;
        paths.push(path);
        if (isInMoved || this.#isMoved(stats)) moved.add(path);
      },
    );
    return paths;
  }

  #isRecent(stats: Stats): boolean {
    return !isSettled(stats, this.#layers.madeAtMs);
  }

  /** Moving a folder changes no time of what it holds. */
  #isMoved(stats: Stats | undefined): boolean {
    return stats?.isDirectory() === true && this.#isRecent(stats) && stats.ctimeMs !== stats.mtimeMs;
  }

  #wasMovedHere(path: string): boolean {
    return (
      path !== "." && (this.#isMoved(inspect(join(this.#place.folder, path))) || this.#wasMovedHere(dirname(path)))
    );
  }

  /** Keeps only the work that is not applied, for layers that are yet to be made. */
  startAfresh(): void {
    this.database.transaction(() => {
      this.records.remove("seen");
      this.records.remove("read");
      this.records.remove("older");
      this.records.remove("leftOut");
      for (const [path, record] of this.records.all("touched")) {
        if (isSame(record.base, record.now) || record.now.kind === "uncopied") this.records.remove("touched", path);
        else this.records.set("touched", path, { ...record, isOwed: true });
      }
    });
  }
}
