import ignore, { type Ignore } from "ignore";
import { hashOf } from "./copies.ts";

const DEFAULTS = ["node_modules/", ".venv/", "__pycache__/", ".mypy_cache/", ".pytest_cache/", ".DS_Store"].join("\n");

/** The patterns of one .gitignore file, on top of those of the folders above it. */
export class IgnoreRules {
  /** Equal for rules that decide alike. */
  readonly key: string;
  readonly #folder: string;
  readonly #text: string;
  readonly #outer: IgnoreRules | undefined;
  #matcher: Ignore | undefined;

  constructor(folder: string, text = DEFAULTS, outer?: IgnoreRules) {
    this.key = hashOf(JSON.stringify([outer?.key, folder, text]));
    this.#folder = folder;
    this.#text = text;
    this.#outer = outer;
  }

  ignores(path: string, isFolder: boolean): boolean {
    this.#matcher ??= ignore({ ignorecase: false, allowRelativePaths: true }).add(this.#text);

    const { ignored, unignored } = this.#matcher.test(path.slice(this.#folder.length + 1) + (isFolder ? "/" : ""));
    return ignored || (!unignored && (this.#outer?.ignores(path, isFolder) ?? false));
  }
}
