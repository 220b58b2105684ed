import { existsSync } from "node:fs";
import { relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { hashOf } from "./copies.ts";
import { readRegular } from "./reader.ts";

const DEFAULTS = ["node_modules/", ".venv/", "__pycache__/", ".mypy_cache/", ".pytest_cache/", ".DS_Store"].join("\n");
const MAX_IGNORE_FILE_BYTES = 1_000_000;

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

/** Whether a scan of `root` passes over a path under it, which need not exist. */
export async function isIgnored(root: string, path: string, isFolder: boolean): Promise<boolean> {
  let rules = new IgnoreRules(root);
  let place = root;
  for (const name of relative(root, path).split(sep).filter(Boolean)) {
    rules = await rulesOf(
      place,
      [".git", ".gitignore"].filter((file) => existsSync(place + sep + file)),
      rules,
    );
    place += sep + name;
    if (rules.ignores(place, isFolder || place !== path)) return true;
  }
  return false;
}

/** As in git, a nested repository does not inherit rules, and a .gitignore that cannot be read has none. */
export async function rulesOf(folder: string, names: string[], outer: IgnoreRules): Promise<IgnoreRules> {
  const inherited = names.includes(".git") ? new IgnoreRules(folder) : outer;
  if (!names.includes(".gitignore")) return inherited;

  const bytes = await readRegular(`${folder}${sep}.gitignore`, MAX_IGNORE_FILE_BYTES).catch(() => undefined);
  return bytes ? new IgnoreRules(folder, new TextDecoder().decode(bytes), inherited) : inherited;
}
