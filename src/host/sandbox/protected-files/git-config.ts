import { basename, dirname, join, resolve } from "node:path";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect } from "../inspect.ts";

const HEADING = /^\[([a-z]+)(?: "[^"\\]*")?\]$/i;
/** No continued line, and no value that names a transport helper or reads as an option. */
const SETTING = /^([a-z-]+) *=(?![\s"]*-|.*:"*:) *([^\\]*)$/is;

/** What `git init`, `git clone` and everyday work write. None of these names a program or another file to obey. */
const HARMLESS: Record<string, string> = {
  core: `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol
    safecrlf quotepath longpaths sparsecheckout sparsecheckoutcone`,
  extensions: "objectformat refstorage worktreeconfig",
  remote: "url pushurl fetch push prune tagopt promisor partialclonefilter pushdefault gh-resolved",
  branch: "remote pushremote merge rebase description vscode-merge-base gh-merge-base autosetupmerge autosetuprebase",
  submodule: "url active branch",
  user: "name email",
  init: "defaultbranch",
  pull: "rebase ff",
  push: "default autosetupremote followtags",
  fetch: "prune",
  merge: "ff conflictstyle",
  rebase: "autostash autosquash updaterefs",
  rerere: "enabled",
  index: "sparse",
  advice: "detachedhead",
  lfs: "repositoryformatversion",
};
const NAMES_REPOSITORY = /^(?:url|pushurl|remote|pushremote|pushdefault)$/;

/** A line of a repository's configuration. */
export interface ConfigLine {
  text: string;
  /** Set unless it is plainly harmless: the line with its heading. */
  notable?: string;
}

export function isGitConfig(path: string): boolean {
  return (
    /^config(?:\.worktree)?$/.test(basename(path)) &&
    /\.(?:git|bare)(?:$|\/(?:modules|worktrees)\/)/.test(dirname(path))
  );
}

export function readConfig(boundary: Boundary, path: string, content: string): ConfigLine[] {
  let heading = "";
  let isContinued = false;

  return content.split(/(?<=\n)/).map((text) => {
    const line = text.replace(/^[ \t\uFEFF]+|[ \t\r\n]+$/g, "");
    const wasContinued = isContinued;
    isContinued = line.endsWith("\\");
    if (line.startsWith("[") && !wasContinued) heading = line;

    const isPlain = line === "" || HEADING.test(line) || isHarmless(boundary, path, heading, line);
    return isPlain && !wasContinued ? { text } : { text, notable: `${heading} ${line}` };
  });
}

export function notablePart(lines: ConfigLine[]): string {
  return lines.flatMap(({ notable }) => notable ?? []).join("\n");
}

export function textOf(lines: ConfigLine[]): string {
  return lines.map(({ text }) => text).join("");
}

function isHarmless(boundary: Boundary, path: string, heading: string, line: string): boolean {
  const section = HEADING.exec(heading)?.[1]?.toLowerCase() ?? "";
  const [, name = "", value = ""] = SETTING.exec(line) ?? [];
  const key = name.toLowerCase();

  if (section === "core" && key === "worktree") return path.includes(".git/modules/");
  if (!Object.hasOwn(HARMLESS, section) || !HARMLESS[section]?.split(/\s+/).includes(key)) return false;
  return !NAMES_REPOSITORY.test(key) || !isInAgentsHands(boundary, dirname(dirname(path)), key, value);
}

/** A push to a repository on this machine runs that one's hooks. */
function isInAgentsHands({ writable, userHome }: Boundary, top: string, key: string, value: string): boolean {
  const named = value
    .replace(/^((?:"[^"]*"|[^"#;])*).*/s, "$1")
    .replaceAll('"', "")
    .trim();
  const local = named.replace(/^file:\/\/[^/]*/, "");
  if (local === "." || /^[^/]*:/.test(local)) return false;

  const path = attempt(() => realPath(resolve(absolutePath(local, top, userHome)))) ?? top;
  const mayBeRemotesName = !key.endsWith("url") && !inspect(join(path, "HEAD")) && !inspect(join(path, ".git"));
  return !mayBeRemotesName && writable.some((folder) => isWithin(folder, path));
}
