import type { Stats } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { listNames } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { IgnoreRules, isMarkedAsRebuilt, isNamedAsRebuilt } from "../checkpoints/ignoring.ts";
import { isOwnData } from "../checkpoints/reader.ts";

const NAMES_PER_STEP = 256;

export function namesIn(folder: string): string[] {
  return attempt(() => listNames(folder)) ?? [];
}

/**
 * Gives `visit` each path under `top`, from there and with each folder ahead of what it holds. It follows no link, and
 * goes into a folder only if `enters` agrees.
 */
export async function walk(
  top: string,
  enters: (path: string) => Promise<boolean>,
  visit: (path: string, stats: Stats | undefined) => void,
): Promise<void> {
  const queue = [""];
  for (const folder of queue) {
    for (const [index, name] of namesIn(top + sep + folder).entries()) {
      if (index % NAMES_PER_STEP === 0) await yieldToEventLoop();
      const path = folder + name;
      const stats = inspect(top + sep + path);
      visit(path, stats);
      if (stats?.isDirectory() && (await enters(path))) queue.push(path + sep);
    }
  }
}

/** Tells a project's own files from what git and tools keep there, as checkpoints do. Paths are from its folder. */
export class Ignoring {
  readonly #root: string;
  /** An ignored folder has none. */
  readonly #rules = new Map<string, Promise<IgnoreRules | undefined>>();

  constructor(root: string) {
    this.#root = root;
  }

  async isIgnored(path: string, isFolder: boolean): Promise<boolean> {
    return (await this.#rulesIn(dirname(path)))?.ignores(join(this.#root, path), isFolder) ?? true;
  }

  /** Whether it is git's or an agent's own data, or a folder that a tool rebuilds. An apply brings neither along. */
  async isLeftOut(path: string): Promise<boolean> {
    if (isOwnData(basename(path))) return true;

    const whole = join(this.#root, path);
    if (!inspect(whole)?.isDirectory()) return false;
    return (isNamedAsRebuilt(whole) || isMarkedAsRebuilt(namesIn(whole))) && (await this.isIgnored(path, true));
  }

  #rulesIn(folder: string): Promise<IgnoreRules | undefined> {
    const rules = this.#rules.get(folder) ?? this.#readRules(folder);
    this.#rules.set(folder, rules);
    return rules;
  }

  async #readRules(folder: string): Promise<IgnoreRules | undefined> {
    const whole = join(this.#root, folder);
    const outer = folder === "." ? new IgnoreRules(whole) : await this.#rulesIn(dirname(folder));
    return folder !== "." && outer?.ignores(whole, true) ? undefined : outer?.inside(whole, namesIn(whole));
  }
}
