import { createHash } from "node:crypto";
import { constants, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Substitute } from "../access.ts";
import { findRepository } from "../git.ts";
import { standIn } from "../home/settings.ts";
import { attempt, inspect, isSmallFile, openReal, readSmallFile } from "../inspect.ts";
import { findProjects } from "../protected-files/nested.ts";
import { OPENS_NO_FILE, plainCommands } from "../protected-files/work-tree.ts";
import type { Command } from "../sandbox.ts";
import type { Boundary } from "./boundary.ts";
import { denialOf, patternsFor, READERS } from "./denials.ts";

const RUNS_GIT = /(?<![\w.-])git\s/;
/** Published to show what the real file looks like. */
export const TEMPLATE = /[._-](?:example|sample|template|dist|defaults)(?:\.\w+)?$/i;

/** How a command's git is kept working among the files that may not be read. */
interface GitView {
  /** Those that stay masked. */
  denied: string[];
  shown: string[];
  /** Those that are shown, but that a rule for every tool keeps from being written. */
  readOnly: string[];
  /** Lists of what not to print, and of what to ignore, so that `git add -A` passes over a masked file that is not tracked. */
  substitutes: Substitute[];
}

/**
 * Git gives up on a tracked file that it cannot open. One that holds just what git has of it tells no more than
 * `git show` does, so it is shown to a command that only runs git. A template is shown to any that runs git, unless that
 * names it. This keeps a file from being printed in passing, and need not be proof against a command that is after it.
 */
export async function viewForGit(command: Command, masked: string[]): Promise<GitView> {
  const { script, boundary, channels } = command;
  const attributes = await hideHistory(command, masked);
  if (masked.length === 0 || !(channels || RUNS_GIT.test(script)))
    return { denied: masked, shown: [], readOnly: [], substitutes: attributes };

  const isOnlyGit = !channels && (await runsOnlyGit(script));
  const wanted = masked.filter((path) => isOnlyGit || (TEMPLATE.test(path) && !script.includes(basename(path))));
  const shown = keptByGit(wanted);
  const denied = masked.filter((path) => !shown.includes(path));

  const substitutes = byRepository(denied).flatMap(({ top, commonFolder, paths }) => {
    const lines = paths.map((path) => `${literal(top, path)}\n`);
    return extend(boundary, join(commonFolder, "info", "exclude"), lines);
  });
  const readOnly = shown.filter((path) => denialOf(boundary, ["*"], path));
  return { denied, shown, readOnly, substitutes: [...attributes, ...substitutes] };
}

/**
 * Has git take denied files for binary, so that `git log -p`, `git show`, `git diff` and `git grep` print none of their
 * versions, and `git archive` packs none. That goes by the rules, since a file that was deleted long ago is still in the history.
 */
async function hideHistory(command: Command, masked: string[]): Promise<Substitute[]> {
  const { boundary } = command;
  const patterns = boundary.denials.length > 0 ? patternsFor(boundary, READERS) : [];
  if (patterns.length === 0) return [];

  const folders = [...boundary.folders, ...(await findProjects(command)).nested, ...masked.map(dirname)];
  const repositories = [...new Set(folders)].flatMap((folder) => findRepository(folder) ?? []);
  return [...Map.groupBy(repositories, ({ commonFolder }) => commonFolder)].flatMap(([commonFolder, trees]) => {
    const globs = [...new Set(trees.map(({ top }) => top))].flatMap((top) => [
      ...patterns.flatMap(({ root, glob, matches }) => {
        if (matches(top)) return "**";
        if (isWithin(top, root)) return withoutBraces(glob).map((one) => join(literal(top, root), one));
        return isWithin(root, top) && glob.startsWith("**/") ? withoutBraces(glob) : [];
      }),
      ...masked.filter((path) => isWithin(top, path)).map((path) => literal(top, path)),
    ]);
    const list = join(commonFolder, "info", "attributes");
    if (globs.length === 0) return [];
    if (!inspect(list) && boundary.folders.some((folder) => trees.some(({ top }) => isWithin(folder, top))))
      attempt(() => makeEmpty(list));

    const lines = globs
      .flatMap((glob) => [glob, `${glob}/**`])
      .map((glob) => `${JSON.stringify(glob)} -diff export-ignore\n`);
    return extend(boundary, list, lines);
  });
}

/** A path as one of git's patterns. */
function literal(top: string, path: string): string {
  const escaped = relative(top, path).replace(/[\\*?[ ]/g, "\\$&");
  return `/${escaped.replace(/[\r\n]/g, "?")}`;
}

/** Git knows no `{a,b}`. */
function withoutBraces(glob: string): string[] {
  const [, before, choices, after] = /^([^{]*)\{([^{}]*)\}(.*)$/s.exec(glob) ?? [];
  return choices ? choices.split(",").flatMap((choice) => withoutBraces(`${before}${choice}${after}`)) : [glob];
}

/** A file can be covered only if it is there. */
function makeEmpty(path: string): void {
  using gitFolder = openReal(dirname(dirname(path)));
  mkdirSync(join(gitFolder.path, basename(dirname(path))), { recursive: true });
  using folder = openReal(dirname(path));
  writeFileSync(join(folder.path, basename(path)), "", { flag: "wx" });
}

/** Shows one of git's lists with more lines. */
function extend(boundary: Boundary, list: string, lines: string[]): Substitute[] {
  if (!isSmallFile(inspect(list)) || attempt(() => realPath(list)) !== list) return [];
  return [{ ...standIn(boundary, list, `${readSmallFile(list)}\n${lines.join("")}`), kind: "cover" }];
}

/** Whether a script is git's commands, with at most a `cd` or a `| head` among them. */
async function runsOnlyGit(script: string): Promise<boolean> {
  const commands = await plainCommands(script);
  return commands.length > 0 && commands.every((words) => words[0] === "git" || OPENS_NO_FILE.test(words.join(" ")));
}

/**
 * The files whose very content is in their repository's index. A command can write the index, but cannot put there the
 * hash of what it has never seen.
 */
export function keptByGit(files: string[]): string[] {
  return byRepository(files).flatMap(({ top, gitFolder, paths }) => {
    const index = readPlain(join(gitFolder, "index"));
    return paths.filter((path) => {
      const content = index && isSmallFile(inspect(path)) && readPlain(path);
      return content && blobIds(content).some((id) => hasEntry(index, id, relative(top, path)));
    });
  });
}

/** Whether git has lately stored a file's very content, and not yet packed it. */
export function storedByGit(path: string): boolean {
  const common = findRepository(dirname(path))?.commonFolder;
  const content = isSmallFile(inspect(path)) ? readPlain(path) : undefined;
  if (!common || !content) return false;

  return blobIds(content).some((id) =>
    inspect(join(common, "objects", id.toString("hex", 0, 1), id.toString("hex", 1))),
  );
}

function byRepository(paths: string[]): { top: string; gitFolder: string; commonFolder: string; paths: string[] }[] {
  const found = paths.flatMap((path) => {
    const repository = findRepository(dirname(path));
    return repository ? { repository, path } : [];
  });
  return [...Map.groupBy(found, ({ repository }) => repository.top).values()].flatMap((group) =>
    group.slice(0, 1).map(({ repository }) => ({ ...repository, paths: group.map(({ path }) => path) })),
  );
}

function readPlain(path: string): Buffer | undefined {
  if (!inspect(path)?.isFile()) return undefined;
  return attempt(() => {
    using file = openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    return readFileSync(file.fd);
  });
}

/** Git may have changed the line ends on the way out. */
function blobIds(content: Buffer): Buffer[] {
  const forms = [content, Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1")];
  return ["sha1", "sha256"].flatMap((algorithm) =>
    forms.map((form) => createHash(algorithm).update(`blob ${form.length}\0`).update(form).digest()),
  );
}

/** An entry's name follows its id and two or four bytes of flags. Version 4 shortens names, so there the id must do. */
function hasEntry(index: Buffer, id: Buffer, name: string): boolean {
  const wanted = Buffer.from(`${name}\0`);
  for (let at = index.indexOf(id); at !== -1; at = index.indexOf(id, at + 1)) {
    const names = [2, 4].map((flags) => index.subarray(at + id.length + flags).subarray(0, wanted.length));
    if (index[7] === 4 || names.some((found) => found.equals(wanted))) return true;
  }
  return false;
}
