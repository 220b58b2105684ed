import { type FSWatcher, renameSync, rmSync, type Stats, watch, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { currentView } from "../../base/view.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect, isSmallFile, openReal, readSmallFile } from "../inspect.ts";
import { type ConfigLine, findRedirects, notablePart, readConfig, textOf, withLines } from "./git-config.ts";

/** What in a git folder decides which settings git obeys. */
const SETTINGS_FILES = ["config", "config.worktree", "commondir"];
/** The kernel tells of a change at once, but not of every kind. */
const LOOK_EVERY_MS = 100;
const MAX_UNDONE = 10;
/** What is kept is also shown, all of it. */
const MAX_KEPT_LINES = 100;
const MAX_KEPT_CHARS = 2000;

interface GuardedFile {
  stamp: string;
  mode: number;
  /** The last that was acceptable. Nothing if there was no such file. */
  content: string | undefined;
  /** What it held when the guard began. */
  first: string | undefined;
}

/** What was undone in one file. A guard cannot tell who made a change, so this is kept for the person. */
export interface Undone {
  path: string;
  added: ConfigLine[];
  removed: ConfigLine[];
}

/** Conversations can share a repository, and none may undo what the person has approved for another. */
const guards = new Map<SettingsGuard, unknown>();

/** In a draft, the same path is another file. */
function guardsInView(): SettingsGuard[] {
  return [...guards].flatMap(([guard, view]) => (view === currentView() ? guard : []));
}

/** Whether a guard can stand in for a read-only mount of this file. */
export function isGuardable(path: string): boolean {
  return SETTINGS_FILES.includes(basename(path)) && isSmallFile(inspect(path));
}

/**
 * Everyday git rewrites its configuration, so a command must be able to. While it runs, this undoes any change to a
 * setting that could make git run a program or push elsewhere, and keeps the harmless ones.
 */
export class SettingsGuard implements Disposable {
  readonly #undone = new Map<string, Undone>();
  readonly #boundary: Boundary;
  readonly #isApproved: (path: string) => boolean;
  readonly #files = new Map<string, GuardedFile>();
  readonly #watchers: FSWatcher[];
  readonly #timer: NodeJS.Timeout;
  readonly #overrun = new AbortController();
  #timesLeft: number;

  /** Makes a change after all, on top of what the file holds now. */
  static redo(boundary: Boundary, { path, added, removed }: Undone): void {
    const stats = inspect(path);
    if (stats && !isSmallFile(stats)) throw new PhrasedError(say("sandbox.notPlainFile"));

    for (const guard of guardsInView()) guard.#look(path);
    const lines = readConfig(boundary, path, readSmallFile(path));
    const rest = without(lines, [...removed, ...added]);
    const content = withLines(textOf(rest), added);
    replace(path, { content, mode: stats?.mode ?? 0o644 });

    for (const guard of guardsInView()) Object.assign(guard.#files.get(path) ?? {}, { content, first: content });
  }

  /** It is overrun once it has undone `patience` changes. */
  constructor(boundary: Boundary, gitFolders: string[], isApproved: (path: string) => boolean, patience = MAX_UNDONE) {
    this.#boundary = boundary;
    this.#isApproved = isApproved;
    this.#timesLeft = patience;

    for (const path of gitFolders.flatMap((folder) => SETTINGS_FILES.map((name) => join(folder, name)))) {
      // What another guard is about to undo must not become this one's starting point.
      for (const guard of guardsInView()) guard.#look(path);

      const stats = inspect(path);
      if (isApproved(path) || (stats && !isSmallFile(stats))) continue;
      const content = stats && readSmallFile(path);
      this.#files.set(path, { stamp: "", mode: stats?.mode ?? 0o644, content, first: content });
    }

    this.#watchers = gitFolders.flatMap((folder) => {
      const watcher = attempt(() =>
        watch(folder, { persistent: false }, (_, name) => this.#look(join(folder, `${name}`))),
      );
      return watcher?.on("error", () => {}) ?? [];
    });
    this.#timer = setInterval(() => this.#lookAtAll(), LOOK_EVERY_MS).unref();
    guards.set(this, currentView());
  }

  /** Fires if a change cannot be undone, or comes again and again. The command must then be stopped. */
  get overrun(): AbortSignal {
    return this.#overrun.signal;
  }

  /** Takes a thorough look, and gives what has been undone since the last one. */
  takeUndone(): Undone[] {
    for (const [path, file] of this.#files) {
      file.stamp = "";
      const isLost = basename(path) === "config" && !inspect(path) && inspect(join(dirname(path), "HEAD"));
      if (isLost && file.content) attempt(() => replace(path, file));
    }
    this.#lookAtAll();

    const undone = [...this.#undone.values()];
    this.#undone.clear();
    return undone;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    for (const watcher of this.#watchers) watcher.close();

    // What it approved must be seen while that still counts.
    for (const guard of guardsInView()) if (guard !== this) guard.#lookAtAll();
    guards.delete(this);
    this.#files.clear();
  }

  #lookAtAll(): void {
    for (const path of this.#files.keys()) this.#look(path);
  }

  #look(path: string, isLastTry = false): void {
    const file = this.#files.get(path);
    const stats = file && inspect(path);
    if (!file || !stats) return;

    const stamp = stampOf(stats);
    if (stamp === file.stamp) return;
    file.stamp = stamp;

    const content = isSmallFile(stats) ? readSmallFile(path) : undefined;
    if (content !== undefined && content === file.content) return;
    if (guardsInView().some((guard) => guard.#isApproved(path))) {
      Object.assign(file, { content, first: content });
      return;
    }

    const read = (text = ""): ConfigLine[] => readConfig(this.#boundary, path, text);
    const [first, before, now] = [read(file.first), read(file.content), read(content)];
    const isSettings = content !== undefined && content !== "" && basename(path) !== "commondir";
    const redirects = findRedirects(first, now);
    if (isSettings && notablePart(now) === notablePart(before) && redirects.length === 0) {
      file.content = content;
      return;
    }

    const added = [...without(now, before).filter(({ notable }) => notable), ...redirects];
    const redirected = new Set(redirects.map(({ heading }) => heading.toLowerCase()));
    const addresses = without(first, now).filter(({ url, heading }) => url && redirected.has(heading.toLowerCase()));
    const removed = [...without(before, now).filter(({ notable }) => notable), ...addresses];
    const rest = withLines(textOf(without(now, added)), addresses);
    const keepsRest = isSettings && notablePart(read(rest)) === notablePart(before);

    // Git may have saved a harmless setting meanwhile, which the undoing must not take with it.
    if (!isLastTry && stampOf(inspect(path) ?? stats) !== stamp) {
      this.#look(path, true);
      return;
    }
    if (keepsRest) file.content = rest;

    const isUndone = attempt(() => replace(path, file));
    // Which guard sees it first is chance.
    for (const guard of guardsInView().filter((other) => other.#files.has(path))) {
      guard.#remember(isSettings ? { path, added, removed } : { path, added: [], removed: [] });
      if (!isUndone || --guard.#timesLeft <= 0) guard.#overrun.abort();
    }
  }

  #remember({ path, added, removed }: Undone): void {
    const earlier = this.#undone.get(path) ?? { added: [], removed: [] };
    const merge = (old: ConfigLine[], lines: ConfigLine[]): ConfigLine[] =>
      [...without(old, lines), ...lines].filter((line) => keyOf(line).length <= MAX_KEPT_CHARS).slice(-MAX_KEPT_LINES);
    this.#undone.set(path, {
      path,
      added: merge(earlier.added, added),
      removed: merge(earlier.removed, removed),
    });
  }
}

function stampOf({ ino, size, ctimeMs }: Stats): string {
  return `${ino} ${size} ${ctimeMs}`;
}

function keyOf({ heading, text }: ConfigLine): string {
  return `${heading} ${text.trim()}`;
}

/** Those of the lines that are not among the others. */
function without(lines: ConfigLine[], others: ConfigLine[]): ConfigLine[] {
  const keys = new Set(others.map(keyOf));
  return lines.filter((line) => !keys.has(keyOf(line)));
}

function replace(path: string, { content, mode }: Pick<GuardedFile, "content" | "mode">): true {
  using folder = openReal(dirname(path));
  const place = join(folder.path, basename(path));
  if (content === undefined || inspect(place)?.isDirectory()) rmSync(place, { recursive: true, force: true });
  if (content === undefined) return true;

  const draft = `${place}.${crypto.randomUUID()}`;
  writeFileSync(draft, content, { flag: "wx", mode });
  renameSync(draft, place);
  return true;
}
