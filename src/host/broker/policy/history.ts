import { join, resolve } from "node:path";
import { absolutePath } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { type Denial, denialOf, READERS } from "../../sandbox/boundary/denials.ts";
import { findRepository } from "../../sandbox/git.ts";
import type { JudgedCommand } from "./risk/command.ts";

/** These print a file that is named to them, or copy it to another name, although git is told that it is not text. */
const COPIES = ["blame", "annotate", "cat-file", "archive", "checkout-index", "difftool", "format-patch", "mv"];
const COMPARES = ["show", "log", "diff", "grep", "diff-tree", "diff-index", "whatchanged"];
const AS_TEXT = /^(?:-[a-z]*a[a-z]*|--text|--binary|-L.*)$/;
/** As in `HEAD~2:.env` and `:0:.env`, but not `:!.env`, which leaves a file out. */
const IN_REVISION = /^(?::\d|[^:]*):(?![!^(/])(.+)$/;

/** Each git command of a script, with the folder in which it runs. */
export function gitCommands(commands: JudgedCommand[], boundary: Boundary): { args: string[]; folder: string }[] {
  const enter = (from: string, typed = "~"): string => resolve(absolutePath(typed, from, boundary.userHome));
  let folder = boundary.workspace;

  return commands.flatMap(({ words, essence: [program, ...args] }) => {
    if (program === "cd") folder = enter(folder, words.slice(1).at(-1));
    if (program !== "git") return [];

    const steps = words.slice(0, words.length - args.length).filter((_, place) => words[place - 1] === "-C");
    return { args, folder: steps.reduce((from, step) => enter(from, step), folder) };
  });
}

/** The rule that denies a file which a script asks git for by name. A mask hides the file, and not git's copies of it. */
export function deniedInHistory(commands: JudgedCommand[], boundary: Boundary): Denial | undefined {
  if (boundary.denials.length === 0) return undefined;

  return gitCommands(commands, boundary)
    .flatMap(({ args, folder }) => pathsToPrint(args, folder))
    .map((path) => denialOf(boundary, READERS, path))
    .find(Boolean);
}

function pathsToPrint([name = "", ...args]: string[], folder: string): string[] {
  const compares = COMPARES.includes(name);
  if (!compares && !COPIES.includes(name)) return [];

  const top = findRepository(folder)?.top ?? folder;
  const operands = args.filter((arg) => !arg.startsWith("-"));
  const inRevisions = operands.flatMap((arg) => IN_REVISION.exec(arg)?.[1] ?? []);
  const inRanges = args.flatMap((arg) => /^-L.*:(.+)$/.exec(arg)?.[1] ?? []);
  const named = !compares || args.some((arg) => AS_TEXT.test(arg)) ? operands.filter((arg) => !arg.includes(":")) : [];

  return [
    ...inRevisions.map((path) => join(/^\.\.?\//.test(path) ? folder : top, path)),
    ...[...inRanges, ...named].map((path) => resolve(folder, path)),
  ];
}
