import { existsSync, mkdirSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import { BelayError, causeOf, type Failure } from "../../../protocol/failure.ts";
import { asSentence, PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import { type Lock, tryLock } from "../../base/locks.ts";
import { currentView, inView } from "../../base/view.ts";
import { OpenView } from "../../sandbox/view/open-view.ts";
import type { Change, Entry } from "../checkpoints/entry.ts";
import type { Limits } from "../checkpoints/snapshot.ts";
import { writeSteps } from "./apply.ts";
import { type DraftPlace, Layers } from "./layers.ts";
import { DraftRecorder } from "./recorder.ts";

/** Another process may only be looking. */
const LOCK_WAIT_MS = 3000;
/** Between two looks at a running command's changes: at least this long, and this many times as long as one takes. */
const REST = { leastMs: 200, factor: 20 };

const OPEN_ELSEWHERE: Failure = worded({
  layer: "store",
  code: "BUSY",
  message: say("changes.draftOpenElsewhere"),
  hint: say("changes.endThatFirst"),
});

export interface DraftParts {
  place: DraftPlace;
  locks: string;
  limits(): Limits;
  /** Whether another process works in its conversation. */
  runsElsewhere(): boolean;
  /** Runs work among the files that this is a draft of. */
  outside<Result>(work: () => Promise<Result>): Promise<Result>;
}

/** One draft in this process. Its view is open while something works in it, and in one process at a time. */
export class Draft {
  readonly place: DraftPlace;
  readonly layers: Layers;
  readonly #parts: DraftParts;
  readonly #inTurn = pLimit(1);
  #recorder: DraftRecorder | undefined;
  #open: { view: OpenView; lock: Lock; release(): void } | undefined;
  #users = 0;

  constructor(parts: DraftParts) {
    this.#parts = parts;
    this.place = parts.place;
    this.layers = new Layers(parts.place);
  }

  get recorder(): DraftRecorder {
    this.#recorder ??= new DraftRecorder(this.place, this.layers, this.#parts.limits);
    return this.#recorder;
  }

  get isIdle(): boolean {
    return this.#users === 0 && !this.#open;
  }

  /** If the draft cannot be opened, the work runs in a view that shows nothing and says why. */
  async inside<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    using _use = this.#use();
    const view = await this.#inTurn(() => this.#ensureOpen()).catch((error) => {
      const message = say("changes.draftNotOpened", { cause: asSentence(causeOf(error)) });
      const failure: Failure = worded({ layer: "sandbox", code: "DRAFT_UNAVAILABLE", message });
      return new OpenView([this.place.shownAt], error instanceof BelayError ? error.failure : failure);
    });
    return await inView(view, work);
  }

  /** Works among the person's files, once the record is up to date. Where it cannot be opened, the last one counts. */
  async outside<Result>(work: () => Promise<Result>): Promise<Result> {
    using _use = this.#use();
    if (this.layers.made() || this.layers.arePacked()) await this.inside(() => this.recorder.catchUp());
    return await this.#parts.outside(work);
  }

  /** Gives a new draft the work that this one has on record, and its layers if they hold more, such as commits. */
  async copyTo(other: Draft): Promise<void> {
    await this.outside(async () => {
      mkdirSync(other.place.root, { recursive: true, mode: 0o700 });
      this.recorder.database.run("VACUUM INTO ?", join(other.place.root, "checkpoints.db"));
      const large = (draft: Draft): string => join(draft.place.root, "large");
      if (existsSync(large(this))) await cp(large(this), large(other), { recursive: true });
      if (this.recorder.records.needsLayers()) await this.layers.copyTo(other.layers);
    });
    other.recorder.database.run("DELETE FROM sets");
    other.recorder.records.remove("delivery");
  }

  /** Puts these in the draft, as no turn's doing. Paths are from its folder. */
  async write(entries: [path: string, entry: Entry][]): Promise<void> {
    const { recorder } = this;
    const { shownAt } = this.place;
    const steps: Change[] = [];
    for (const [path, after] of entries)
      steps.push({ path, before: await recorder.reader().look(join(shownAt, path)), after });

    // A folder stays that holds what the person has added since.
    const failures = await writeSteps({ recorder, folder: shownAt, locks: this.#parts.locks }, steps);
    const failed = steps.find(({ path, before }) => failures.has(path) && before.kind !== "folder");
    if (failed)
      throw new PhrasedError(
        say("changes.notPutInDraft", { path: failed.path, cause: failures.get(failed.path) ?? "" }),
      );
  }

  /** Ends what still runs in it, and drops its files. They are made again, with the work on record, when next needed. */
  drop({ withWork }: { withWork: boolean }): Promise<void> {
    return this.#inTurn(async () => {
      await this.#close();
      using _lock = await this.#lock();
      if (withWork) this.recorder.records.remove("touched");
      this.layers.dropPacked();
      await this.layers.drop();
      this.recorder.startAfresh();
    });
  }

  /** It can be used again. */
  async close(): Promise<void> {
    await this.#inTurn(() => this.#close());
    // A copy with nothing in it only takes room.
    const seemsSpent = this.#recorder && this.layers.made()?.kind === "copy" && this.#recorder.records.isEmpty();
    if (seemsSpent && !this.#parts.runsElsewhere()) await this.#dropIfEmpty().catch(() => {});
    this.#recorder?.database.close();
    this.#recorder = undefined;
  }

  /** A job may have written in it since the last look. */
  async #dropIfEmpty(): Promise<void> {
    await this.inside(() => {
      currentView()?.enter();
      return this.recorder.catchUp();
    });
    if (this.recorder.records.isEmpty()) await this.drop({ withWork: false });
  }

  #use(): Disposable {
    this.#users++;
    return {
      [Symbol.dispose]: () => {
        this.#users--;
        this.#closeIfIdle();
      },
    };
  }

  /** So each turn sees the folder afresh, where an overlay that stayed mounted would remember what it once showed. */
  #closeIfIdle(): void {
    if (this.#users === 0 && !this.#open?.view.isBusy) void this.#close();
  }

  async #lock(): Promise<Lock> {
    mkdirSync(this.place.root, { recursive: true, mode: 0o700 });
    const deadline = performance.now() + (this.#parts.runsElsewhere() ? 0 : LOCK_WAIT_MS);
    for (;;) {
      const lock = tryLock(join(this.place.root, "open.lock"), "exclusive");
      if (lock) return lock;
      if (performance.now() >= deadline) throw new BelayError(OPEN_ELSEWHERE);
      await setTimeout(20);
    }
  }

  async #keepBasesWhile(view: OpenView): Promise<void> {
    for (let restMs = REST.leastMs; ; ) {
      await setTimeout(restMs, undefined, { ref: false });
      if (this.#open?.view !== view) return;

      const start = performance.now();
      // If this fails, the worst that follows is a conflict.
      if (this.#users > 0 && view.isBusy) await this.recorder.keepBases().catch(() => {});
      restMs = Math.max(REST.leastMs, (performance.now() - start) * REST.factor);
    }
  }

  async #ensureOpen(): Promise<OpenView> {
    const { view } = this.#open ?? (await this.#mount());
    const { records } = this.recorder;
    const owed = [...records.all("touched")].filter(([, { isOwed }]) => isOwed);
    if (owed.length === 0) return view;

    await inView(view, () => this.write(owed.map(([path, { now }]) => [path, now])));
    this.recorder.database.transaction(() => {
      for (const [path, record] of owed) records.set("touched", path, { ...record, isOwed: undefined });
    });
    return view;
  }

  /** What it is a draft of stays open as long as it does. */
  async #mount(): Promise<{ view: OpenView }> {
    const lock = await this.#lock();
    const opened = Promise.withResolvers<{ view: OpenView }>();

    const hold = async (): Promise<void> => {
      const outer = currentView();
      outer?.enter();
      if (this.layers.arePacked()) await this.layers.unpack();
      if (!this.layers.made() && this.recorder.records.needsLayers()) this.layers.followMove();
      const view = await this.layers.open(() => this.recorder.startAfresh());
      view.onIdle = () => this.#closeIfIdle();
      this.recorder.views = { inner: view, outer };

      await new Promise<void>((release) => {
        this.#open = { view, lock, release };
        opened.resolve({ view });
        void this.#keepBasesWhile(view);
      });
    };
    this.#parts.outside(hold).catch((error) => {
      lock.release();
      opened.reject(error);
    });
    return opened.promise;
  }

  async #close(): Promise<void> {
    const open = this.#open;
    if (!open) return;

    this.#open = undefined;
    this.recorder.views = undefined;
    const closing = open.view.close();
    if (open.view.isBusy) await closing;
    open.lock.release();
    open.release();
  }
}
