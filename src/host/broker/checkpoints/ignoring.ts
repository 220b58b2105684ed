import { existsSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { hashOf } from "./copies.ts";
import { readRegular } from "./reader.ts";

const MAX_IGNORE_FILE_BYTES = 1_000_000;

/** These count as ignored even where no .gitignore says so. */
export const ALWAYS_REBUILT = ["node_modules", ".venv", "__pycache__", ".mypy_cache", ".pytest_cache"];
const REBUILT = new Set([
  ...ALWAYS_REBUILT,
  ...[".ruff_cache", ".tox", ".nox", ".gradle", ".dart_tool", ".stack-work", ".zig-cache", "bower_components"],
  ...[".next", ".nuxt", ".svelte-kit", ".angular", ".turbo", ".parcel-cache", ".pnpm-store"],
]);
/** Mostly a build's output, but not surely so. They are copied as far as the budget goes. */
const OUTPUT = new Set(["dist", "build", "target", "obj", "coverage", ".cache"]);
/** A tool leaves one of these in a folder that it fills. */
const MARKS = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
/** Names that are a tool's only beside its project file. */
const BESIDE = new Map([
  ["target", ["pom.xml", "Cargo.toml", "build.sbt"]],
  ["build", ["build.gradle", "build.gradle.kts"]],
  ["vendor", ["composer.json"]],
  ["Pods", ["Podfile"]],
]);

/** The patterns of one .gitignore file, on top of those of the folders above it. */
export class IgnoreRules {
  /** Equal for rules that decide alike. */
  readonly key: string;
  readonly #folder: string;
  readonly #text: string;
  readonly #outer: IgnoreRules | undefined;
  #matcher: Ignore | undefined;

  constructor(folder: string, text = "", outer?: IgnoreRules) {
    this.key = hashOf(JSON.stringify([outer?.key, folder, text]));
    this.#folder = folder;
    this.#text = text;
    this.#outer = outer;
  }

  ignores(path: string, isFolder: boolean): boolean {
    if (!this.#outer) return isFolder && ALWAYS_REBUILT.includes(basename(path));
    this.#matcher ??= ignore({ ignorecase: false, allowRelativePaths: true }).add(this.#text);

    const { ignored, unignored } = this.#matcher.test(path.slice(this.#folder.length + 1) + (isFolder ? "/" : ""));
    return ignored || (!unignored && this.#outer.ignores(path, isFolder));
  }

  /** As in git, a nested repository does not inherit rules, and a .gitignore that cannot be read has none. */
  async inside(folder: string, names: string[]): Promise<IgnoreRules> {
    const inherited = names.includes(".git") ? new IgnoreRules(folder) : this;
    if (!names.includes(".gitignore")) return inherited;

    const bytes = await readRegular(`${folder}${sep}.gitignore`, MAX_IGNORE_FILE_BYTES).catch(() => undefined);
    return bytes ? new IgnoreRules(folder, new TextDecoder().decode(bytes), inherited) : inherited;
  }
}

/** Whether an ignored folder's place shows that a tool can make it again. */
export function isNamedAsRebuilt(folder: string): boolean {
  const name = basename(folder);
  return REBUILT.has(name) || (BESIDE.get(name)?.some((file) => existsSync(join(dirname(folder), file))) ?? false);
}

/** Takes a path from the scanned folder. */
export function isInBuildOutput(path: string): boolean {
  return path.split(sep).some((name) => OUTPUT.has(name));
}

/** Whether the names in an ignored folder show it. */
export function isMarkedAsRebuilt(names: string[]): boolean {
  return MARKS.some((mark) => names.includes(mark));
}
