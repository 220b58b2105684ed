import { basename, dirname, join, resolve } from "node:path";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { isBare, unquote } from "../git.ts";
import { attempt, inspect } from "../inspect.ts";

const HEADING = /^\[([a-z]+)(?: "[^"\\]*")?\]$/i;
/** No continued line, and no value that names a transport helper or reads as an option. */
const SETTING = /^([a-z-]+) *=(?![\s"]*-|.*:"*:) *([^\\]*)$/is;

/** What `git init`, `git clone` and everyday work write. None of these names a program, another file to obey or what a push does. */
const HARMLESS: Record<string, string> = {
  core: `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol
    safecrlf quotepath longpaths sparsecheckout sparsecheckoutcone`,
  extensions: "objectformat refstorage worktreeconfig",
  remote: "url fetch prune tagopt promisor partialclonefilter gh-resolved",
  branch: "remote merge rebase description vscode-merge-base gh-merge-base autosetupmerge autosetuprebase",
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
const NAMES_REPOSITORY = /^(?:url|remote)$/;

/** A line of a repository's configuration. */
export interface ConfigLine {
  text: string;
  heading: string;
  /** Set if it gives a remote's address. */
  url?: string;
  /** Set unless it is plainly harmless: the line with its heading. */
  notable?: string;
}

export function isGitConfig(path: string): boolean {
  return (
    /^config(?:\.worktree)?$/.test(basename(path)) &&
    (/\.(?:git|bare)(?:$|\/(?:modules|worktrees)\/)/.test(dirname(path)) || isBare(dirname(path)))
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
    if (!isPlain || wasContinued) return { text, heading, notable: `${heading} ${line}` };

    const url = /^\[remote /i.test(heading) ? /^url *=(.*)/is.exec(line)?.[1] : undefined;
    return url === undefined ? { text, heading } : { text, heading, url: unquote(url) };
  });
}

/**
 * The lines that give a remote another address than it had, so that a push would go elsewhere. A remote whose address
 * lives on under another name has been renamed, and its old name is free.
 */
export function findRedirects(first: ConfigLine[], now: ConfigLine[]): ConfigLine[] {
  const keyOf = ({ heading, url }: ConfigLine): string => `${heading.toLowerCase()} ${url}`;
  const [old = [], present = []] = [first, now].map((lines) => lines.filter(({ url }) => url !== undefined));
  const [oldKeys, presentKeys] = [new Set(old.map(keyOf)), new Set(present.map(keyOf))];

  const added = present.filter((line) => !oldKeys.has(keyOf(line)));
  const addedUrls = new Set(added.map(({ url }) => url));
  const kept = old.filter((line) => presentKeys.has(keyOf(line)) || !addedUrls.has(line.url));
  const taken = new Set(kept.map(({ heading }) => heading.toLowerCase()));
  return added.filter(({ heading }) => taken.has(heading.toLowerCase()));
}

/** Adds each line at the end, under its heading. */
export function withLines(text: string, lines: ConfigLine[]): string {
  const added = lines.map((line, index) => {
    const hasHeading = line.heading === lines[index - 1]?.heading || line.text.trim() === line.heading;
    return (hasHeading ? "" : `${line.heading}\n`) + line.text.replace(/\n?$/, "\n");
  });
  return text.replace(/(?<=[^\n])$/, "\n") + added.join("");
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
  const local = unquote(value).replace(/^file:\/\/[^/]*/, "");
  if (local === "." || /^[^/]*:/.test(local)) return false;

  const path = attempt(() => realPath(resolve(absolutePath(local, top, userHome)))) ?? top;
  const mayBeRemotesName = !key.endsWith("url") && !inspect(join(path, "HEAD")) && !inspect(join(path, ".git"));
  return !mayBeRemotesName && writable.some((folder) => isWithin(folder, path));
}
