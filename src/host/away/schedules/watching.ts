import { glob, lstat, stat } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { usageError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Schedule } from "../../../protocol/schedules.ts";
import type { Stamps } from "../../store/schedules.ts";

const MAX_WATCHED_FILES = 10_000;
const NEVER_WATCHED = [".git", "node_modules"];
/** Some filesystems, such as shared ones, tell of no changes. */
const LOOK_ANYWAY_MS = 60_000;
/** A file counts once it has stayed the same for this long. */
const SETTLE_MS = 1500;

export type FileChanges = Record<"added" | "changed" | "removed", string[]>;

/** A pattern that names a folder stands for all in it. Links are not followed. */
export async function readStamps(folder: string, pattern: string): Promise<Stamps> {
  // A folder that is gone for now, such as an unplugged disk, has not had its files removed.
  await stat(folder);
  const stamps = new Map<string, string>();
  const exclude = (path: string): boolean => NEVER_WATCHED.includes(basename(path));
  const isFolder = (await stat(join(folder, pattern)).catch(() => undefined))?.isDirectory();

  for await (const path of glob(isFolder ? `${pattern}/**` : pattern, { cwd: folder, exclude })) {
    const found = await lstat(join(folder, path)).catch(() => undefined);
    if (found?.isFile()) stamps.set(path, `${found.size} ${found.mtimeMs}`);
    if (stamps.size > MAX_WATCHED_FILES) {
      const message = say("away.tooManyWatched", {
        pattern: String(pattern),
        limit: MAX_WATCHED_FILES.toLocaleString("en"),
      });
      throw usageError("INVALID_INPUT", message, say("away.narrowPattern"));
    }
  }
  return Object.fromEntries(stamps);
}

export function changedAtOf(stamp: string): number {
  return Number(stamp.split(" ")[1]);
}

export function compareStamps(before: Stamps, after: Stamps): FileChanges {
  const paths = Object.keys(after).sort();
  return {
    added: paths.filter((path) => !Object.hasOwn(before, path)),
    changed: paths.filter((path) => Object.hasOwn(before, path) && before[path] !== after[path]),
    removed: Object.keys(before).filter((path) => !Object.hasOwn(after, path)),
  };
}

interface Watched {
  place: string;
  watcher: FSWatcher;
  lookAt: number;
  /** Of the last look, which the next must equal. */
  unsettled?: string;
}

/** Says when the files of a schedule are worth a look. What has changed is told by their stamps, which are stored. */
export class Watchers {
  readonly #watched = new Map<string, Watched>();

  /** Watches these schedules' folders, and no others. */
  async follow(schedules: Schedule[]): Promise<void> {
    const placeOf = ({ workspace, trigger }: Schedule): string => JSON.stringify([workspace, trigger]);

    for (const [id, { place, watcher }] of this.#watched) {
      if (schedules.some((schedule) => schedule.id === id && placeOf(schedule) === place)) continue;
      this.#watched.delete(id);
      await watcher.close();
    }

    for (const schedule of schedules) {
      const { id, workspace = "", trigger } = schedule;
      if (this.#watched.has(id) || trigger.kind !== "watch") continue;

      const watched = { place: placeOf(schedule), watcher: watchPattern(workspace, trigger.glob), lookAt: 0 };
      const stir = (): void => this.lookSoon(id);
      watched.watcher
        .on("all", stir)
        .on("ready", stir)
        .on("error", () => {});
      this.#watched.set(id, watched);
    }
  }

  lookSoon(id: string): void {
    const watched = this.#watched.get(id);
    if (watched && !watched.unsettled) watched.lookAt = 0;
  }

  isDue(id: string): boolean {
    return performance.now() >= (this.#watched.get(id)?.lookAt ?? Infinity);
  }

  /** Gives the files' stamps once they differ from `seen` and have settled. */
  async look({ id, workspace = "", trigger }: Schedule, seen: () => Stamps): Promise<Stamps | undefined> {
    const watched = this.#watched.get(id);
    if (!watched || trigger.kind !== "watch") return undefined;

    const { unsettled } = watched;
    watched.unsettled = undefined;
    watched.lookAt = performance.now() + LOOK_ANYWAY_MS;
    const stamps = await readStamps(workspace, trigger.glob);
    const changes = Object.values(compareStamps(seen(), stamps)).flat();
    if (changes.length === 0) return undefined;

    const state = JSON.stringify(changes.map((path) => [path, stamps[path]]));
    if (state === unsettled) return stamps;
    watched.unsettled = state;
    watched.lookAt = performance.now() + SETTLE_MS;
    return undefined;
  }
}

/** From the folder down, since the pattern's own folder may not be there yet, but only where a match can lie. */
function watchPattern(folder: string, pattern: string): FSWatcher {
  const parts = pattern.split("/");
  const firstWild = parts.findIndex((part) => /[*?[{(]/.test(part));
  const fixed = firstWild === -1 ? parts : parts.slice(0, firstWild);
  const depth = firstWild === -1 || pattern.includes("**") ? undefined : parts.length - 1;

  function ignored(path: string): boolean {
    const below = relative(folder, path).split("/").filter(Boolean);
    return below.some((name, index) => NEVER_WATCHED.includes(name) || name !== (fixed[index] ?? name));
  }
  return watch(folder, { ignored, depth, ignoreInitial: true, followSymlinks: false, persistent: false });
}
