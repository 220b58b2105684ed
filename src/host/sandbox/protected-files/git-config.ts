import { basename, dirname } from "node:path";

const HEADING = /^\[([a-z]+)(?: "[^"\\]*")?\]$/i;
/** No continued line, and no value that names a transport helper or reads as an option. */
const SETTING = /^([a-z-]+) *= *(?!-|.*::)[^\\]*$/i;

/** What `git init`, `git clone` and everyday work write. None of these names a program or another file to obey. */
const HARMLESS: Record<string, string> = {
  core: "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf",
  extensions: "objectformat refstorage",
  remote: "url fetch tagopt promisor partialclonefilter",
  branch: "remote merge rebase vscode-merge-base",
  submodule: "url active",
  user: "name email",
  init: "defaultbranch",
  pull: "rebase ff",
};

export function isGitConfig(path: string): boolean {
  return basename(path) === "config" && /\.(?:git|bare)(?:$|\/modules\/)/.test(dirname(path));
}

/** Sorts the lines of a repository's configuration. Whatever is not plainly harmless is notable, with its heading. */
export function sortConfig(path: string, text: string): { harmless: string; notable: string } {
  const sorted = { harmless: "", notable: "" };
  let heading = "";

  for (const whole of text.split("\n")) {
    const line = whole.trim();
    if (line === "") continue;
    if (line.startsWith("[")) heading = line;

    if (HEADING.test(line) || isHarmless(path, heading, line)) sorted.harmless += `${whole}\n`;
    else sorted.notable += `${heading} ${line}\n`;
  }
  return sorted;
}

function isHarmless(path: string, heading: string, line: string): boolean {
  const section = HEADING.exec(heading)?.[1]?.toLowerCase() ?? "";
  const key = SETTING.exec(line)?.[1]?.toLowerCase() ?? "";
  if (section === "core" && key === "worktree") return path.includes(".git/modules/");
  return Object.entries(HARMLESS).some(([name, keys]) => name === section && keys.split(" ").includes(key));
}
