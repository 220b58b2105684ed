import { type Assessment, assess, type Finding, quote, unknown } from "./assessment.ts";
import { judgeDatabaseClient } from "./databases.ts";
import { programName, readOptions } from "./options.ts";
import { readScript, type Script, type SimpleCommand, type Word } from "./script.ts";
import { DEVELOPMENT } from "./tables/development.ts";
import { GIT } from "./tables/git.ts";
import { type Row, splitNames } from "./tables/row.ts";
import { SYSTEM } from "./tables/system.ts";
import { judgeOptions, lateArguments } from "./wrappers.ts";

export const ROWS: Row[] = [...SYSTEM, ...GIT, ...DEVELOPMENT];

const ROWS_BY_PROGRAM = Map.groupBy(
  ROWS.flatMap((row) => splitNames(row.names).map((name) => ({ name, words: name.split(" "), row }))),
  ({ words }) => words[0],
);
const SYSTEM_PROGRAM = /^(?:\/(?:usr\/(?:local\/)?|opt\/homebrew\/)?s?bin\/)?[^/A-Z]+$/;
const GIT_OPTIONS = { flags: "-P --no-pager --no-optional-locks --version", valued: "-C -c --git-dir --work-tree" };

export interface JudgedCommand extends Assessment {
  /** As they were typed, without quotes. */
  words: string[];
  /** `words` without the program's folder, and without git's options before its subcommand. */
  essence: string[];
  /** `words`, with those of any wrappers before them. */
  outer: string[];
  /** The leading words by which it was recognised, such as "git status". */
  name: string;
}

export interface CommandAssessment extends Assessment, Pick<Script, "plain" | "unread"> {
  commands: JudgedCommand[];
}

/** Judges a shell script from its text. It informs a person and limits an "always"; the sandbox does not rely on it. */
export async function classifyCommand(source: string): Promise<CommandAssessment> {
  const script = await readScript(source);
  const judged = await Promise.all(script.commands.map(judge));
  const assessment = assess([...judged.flatMap(({ findings }) => findings), ...script.findings]);
  const commands = judged.map(({ findings, ...command }) => ({ ...command, ...assess(findings) }));
  return { ...assessment, commands, plain: script.plain, unread: script.unread };
}

type Judgement = Omit<JudgedCommand, keyof Assessment> & { findings: Finding[] };

async function judge({ words, input, outer = words, wraps }: SimpleCommand): Promise<Judgement> {
  const typed = words[0]?.value ?? "";
  const program = programName(typed).replace(/^mkfs\..*/, "mkfs");
  const { args, doubts } = skipGitOptions(program, words.slice(1));
  const essence = [programName(typed), ...valuesOf(args)];

  if (!words[0]?.fixed) doubts.push(unknown(`Which program ${quote(typed)} names is known only when it runs.`));
  else if (!SYSTEM_PROGRAM.test(typed)) doubts.push(unknown(`Belay does not know what ${quote(typed)} does.`));

  const own = wraps ?? (await judgeDatabaseClient(program, args, input));
  const { name, findings } = own ? { name: program, findings: own } : lookUp(program, args, doubts.length > 0);
  return { words: valuesOf(words), outer: valuesOf(outer), essence, name, findings: [...findings, ...doubts] };
}

function skipGitOptions(program: string, args: Word[]): { args: Word[]; doubts: Finding[] } {
  if (program !== "git") return { args, doubts: [] };

  const { operands, values, strange } = readOptions(args, GIT_OPTIONS, "operand");
  const doubts = judgeOptions("git", strange);
  if (values.some(({ option, word }) => option !== "-C" || !word.fixed)) {
    doubts.push(unknown("`git` is given other settings, which can name programs to run."));
  }
  return { args: operands.length > 0 ? operands : args, doubts };
}

function lookUp(program: string, args: Word[], doubted: boolean): { name: string; findings: Finding[] } {
  const values = [program, ...valuesOf(args)];
  const rows = ROWS_BY_PROGRAM.get(program) ?? [];
  const named = rows.filter(({ words }) => words.every((word, place) => word === values[place]));
  const found = named.find(({ words, row }) => holds(row, values.slice(words.length)));

  if (!found) {
    const hasSubcommands = rows.some(({ words }) => words.length > 1);
    const name = values.slice(0, hasSubcommands ? 2 : 1).join(" ");
    return { name, findings: doubted ? [] : [unknown(`Belay does not know what ${quote(name)} does.`)] };
  }

  const { name, row } = found;
  const findings = [{ risk: row.risk, text: `${quote(name)} ${row.does}.` }];
  const dependsOnArguments = named.some(({ row }) => row.any || row.every || row.shape);
  if (dependsOnArguments && args.some(({ fixed }) => !fixed)) findings.push(unknown(lateArguments(name)));
  return { name, findings };
}

function holds({ any, every, shape }: Row, args: string[]): boolean {
  if (any) return args.some((arg) => any.test(arg));
  if (every) return args.every((arg) => every.test(arg));
  return shape?.test(args.map((arg) => `${arg}\0`).join("")) ?? true;
}

function valuesOf(words: Word[]): string[] {
  return words.map(({ value }) => value);
}
