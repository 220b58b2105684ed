import { type FSWatcher, renameSync, rmSync, watch, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect, isSmallFile, openReal, readSmallFile } from "../inspect.ts";
import { type ConfigLine, notablePart, readConfig, textOf } from "./git-config.ts";

/** What in a git folder decides which settings git obeys. */
const SETTINGS_FILES = ["config", "config.worktree", "commondir"];
/** The kernel tells of a change at once, but not of every kind. */
const LOOK_EVERY_MS = 100;
const MAX_UNDONE = 10;
const MAX_SHOWN_CHARS = 120;

interface GuardedFile {
  stamp: string;
  mode: number;
  /** The last that was acceptable. Nothing if there was no such file. */
  content: string | undefined;
}

/** Whether a guard can stand in for a read-only mount of this file. */
export function isGuardable(path: string): boolean {
  return SETTINGS_FILES.includes(basename(path)) && isSmallFile(inspect(path));
}

/**
 * Everyday git rewrites its configuration, so a command must be able to. While it runs, this undoes any change to a
 * setting that could make git run a program, and keeps the harmless ones.
 */
export class SettingsGuard implements Disposable {
  /** For each file in which something was undone, the settings. */
  readonly undone = new Map<string, Set<string>>();
  readonly #boundary: Boundary;
  readonly #files = new Map<string, GuardedFile>();
  readonly #watchers: FSWatcher[];
  readonly #timer: NodeJS.Timeout;
  readonly #overrun = new AbortController();
  #times = 0;

  constructor(boundary: Boundary, gitFolders: string[], isApproved: (path: string) => boolean) {
    this.#boundary = boundary;
    for (const path of gitFolders.flatMap((folder) => SETTINGS_FILES.map((name) => join(folder, name)))) {
      const stats = inspect(path);
      if (isApproved(path) || (stats && !isSmallFile(stats))) continue;
      this.#files.set(path, { stamp: "", mode: stats?.mode ?? 0o644, content: stats && readSmallFile(path) });
    }

    this.#watchers = gitFolders.flatMap((folder) => {
      const watcher = attempt(() =>
        watch(folder, { persistent: false }, (_, name) => this.#look(join(folder, `${name}`))),
      );
      return watcher?.on("error", () => {}) ?? [];
    });
    this.#timer = setInterval(() => this.#lookAtAll(), LOOK_EVERY_MS).unref();
  }

  /** Fires if a change cannot be undone, or comes again and again. The command must then be stopped. */
  get overrun(): AbortSignal {
    return this.#overrun.signal;
  }

  /** Takes a last look. */
  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    for (const watcher of this.#watchers) watcher.close();

    for (const [path, file] of this.#files) {
      file.stamp = "";
      const isLost = basename(path) === "config" && !inspect(path) && inspect(join(dirname(path), "HEAD"));
      if (isLost && file.content) attempt(() => replace(path, file));
    }
    this.#lookAtAll();
    this.#files.clear();
  }

  #lookAtAll(): void {
    for (const path of this.#files.keys()) this.#look(path);
  }

  #look(path: string): void {
    const file = this.#files.get(path);
    const stats = file && inspect(path);
    if (!file || !stats) return;

    const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
    if (stamp === file.stamp) return;
    file.stamp = stamp;

    const content = isSmallFile(stats) ? readSmallFile(path) : undefined;
    if (content !== undefined && content === file.content) return;

    const read = (text = ""): ConfigLine[] => readConfig(this.#boundary, path, text);
    const [before, now] = [read(file.content), read(content)];
    const isSettings = content !== undefined && content !== "" && basename(path) !== "commondir";
    if (isSettings && notablePart(now) === notablePart(before)) {
      file.content = content;
      return;
    }

    const allowed = new Set(before.map(({ notable }) => notable));
    const isNew = ({ notable }: ConfigLine): boolean => notable !== undefined && !allowed.has(notable);
    const rest = textOf(now.filter((line) => !isNew(line)));
    if (isSettings && notablePart(read(rest)) === notablePart(before)) file.content = rest;

    const settings = now
      .filter(isNew)
      .map(({ notable = "" }) => notable.trim().slice(0, MAX_SHOWN_CHARS).toWellFormed());
    this.undone.set(path, new Set([...(this.undone.get(path) ?? []), ...settings]));
    if (!attempt(() => replace(path, file)) || ++this.#times >= MAX_UNDONE) this.#overrun.abort();
  }
}

function replace(path: string, { content, mode }: GuardedFile): true {
  using folder = openReal(dirname(path));
  const place = join(folder.path, basename(path));
  if (content === undefined || inspect(place)?.isDirectory()) rmSync(place, { recursive: true, force: true });
  if (content === undefined) return true;

  const draft = `${place}.${crypto.randomUUID()}`;
  writeFileSync(draft, content, { flag: "wx", mode });
  renameSync(draft, place);
  return true;
}
