import { resolve } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { classifyCommand } from "../policy/risk/command.ts";
import { readScript } from "../policy/risk/script.ts";

/** Who made a change. The numbers are stored. */
export const AUTHOR = {
  call: 0,
  /** It was found only later, as after a crash. */
  anyone: 1,
  /** A command that may write anywhere was running. */
  callOrPerson: 2,
  /** It came while a command ran that cannot have made it. */
  another: 3,
  /** It came between calls, while a background job ran. */
  jobOrPerson: 4,
} as const;
export type Author = (typeof AUTHOR)[keyof typeof AUTHOR];

/** These write only what their operands name. */
const FILE_PROGRAMS = ["rm", "unlink", "rmdir", "mkdir", "touch", "cp", "mv", "tee", "chmod"];
const PLAIN_OPTION = /^-(?:-|[afinprRv]+)$/;
const EXPANDS = /^~|[*?[{]/;

/** Tells a command's changes from those that the person saved meanwhile, as far as its text allows. */
export async function authorsDuring(command: string, workspace: string): Promise<(path: string) => Author> {
  const named = await findWritten(command);
  if (!named) return () => AUTHOR.callOrPerson;

  const places = named.map((name) => resolve(workspace, name));
  const reached = [...places, ...places.flatMap((place) => attempt(() => realPath(place)) ?? [])];
  return (path) =>
    reached.some((place) => isWithin(place, path) || isWithin(path, place)) ? AUTHOR.call : AUTHOR.another;
}

/** Nothing, unless the text names all that the command can write. */
async function findWritten(command: string): Promise<string[] | undefined> {
  const [script, { commands }] = await Promise.all([readScript(command), classifyCommand(command)]);
  if (script.findings.some(({ risk }) => risk !== "changing")) return undefined;

  const written = [...script.written];
  for (const [index, { findings, name }] of commands.entries()) {
    if (findings.every(({ risk }) => risk === "read_only")) continue;

    const [program, ...words] = script.commands[index]?.words ?? [];
    const isStrange = words.some(({ value }) => value.startsWith("-") && !PLAIN_OPTION.test(value));
    if (!FILE_PROGRAMS.includes(name) || program?.value !== name || isStrange) return undefined;
    written.push(...words);
  }

  const movesAbout = commands.some(({ words }) => words[0] === "cd" || words[0] === "env" || words[0] === "find");
  const isUnknown = written.some(({ value, fixed }) => movesAbout || !fixed || EXPANDS.test(value));
  return isUnknown ? undefined : written.map(({ value }) => value);
}
