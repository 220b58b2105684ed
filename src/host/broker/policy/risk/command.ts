import { say } from "../../../../protocol/phrases/say.ts";
import { type Assessment, assess, type Finding, holds, quote, unknown } from "./assessment.ts";
import { type Options, programName, readOptions } from "./options.ts";
import { ROWS, splitNames } from "./programs.ts";
import { judgeOptions, lateArguments, readScript, type Script, type SimpleCommand, type Word } from "./script.ts";
import { judgeSql } from "./sql.ts";

const ROWS_BY_PROGRAM = Map.groupBy(
  ROWS.flatMap((row) => splitNames(row.subject).map((name) => ({ name, words: name.split(" "), row }))),
  ({ words }) => words[0],
);
const SYSTEM_PROGRAM = /^(?:\/(?:usr\/(?:local\/)?|opt\/homebrew\/)?s?bin\/)?[^/A-Z]+$/;
const GIT_OPTIONS = { flags: "-P --no-pager --no-optional-locks --version", valued: "-C -c --git-dir --work-tree" };

/** An option that is not listed, such as one that runs or writes a file, makes the command unknown. */
export const CLIENTS: Client[] = [
  {
    names: "psql",
    flags: "-A -t -q -X -x -w -1 --csv --no-align --tuples-only --quiet --no-psqlrc",
    valued: "-d -h -p -U -F --dbname --host --port --username",
    queries: "-c --command",
    examples: ["psql -h db -U me shop -c", "psql -Atc"],
  },
  {
    names: "mysql mariadb",
    flags: "-B -N -s -t -v -E --batch --silent --table --password",
    valued: "-u -h -P -D -S --user --host --port --database",
    queries: "-e --execute",
    examples: ["mysql -u me shop -e", "mariadb --execute"],
  },
  {
    names: "sqlite3 duckdb",
    flags: "-header -noheader -column -csv -json -line -list -box -table -markdown -readonly -batch -bail",
    valued: "-separator",
    queries: "-cmd -c",
    trailing: true,
    examples: ["sqlite3 -header shop.db", "duckdb shop.db -c"],
  },
  { names: "sqlcmd", flags: "-C -E", valued: "-S -U -P -d", queries: "-Q -q", examples: ["sqlcmd -S db -Q"] },
];

export interface JudgedCommand {
  /** As they were typed, without quotes. */
  words: string[];
  /** `words` without the program's folder, and without git's options before its subcommand. */
  essence: string[];
  /** `words`, with those of any wrappers before them. */
  outer: string[];
  /** The leading words by which it was recognised, such as "git status". */
  name: string;
  /** What follows the program, without git's own options. */
  args: Word[];
  findings: Finding[];
}

export interface CommandAssessment extends Assessment, Pick<Script, "plain" | "unread" | "findings"> {
  commands: JudgedCommand[];
}

/** Judges a shell script from its text. It informs a person and limits an "always"; the sandbox does not rely on it. */
export async function classifyCommand(source: string): Promise<CommandAssessment> {
  const script = await readScript(source);
  const commands = await Promise.all(script.commands.map(judge));
  const assessment = assess([...commands.flatMap(({ findings }) => findings), ...script.findings]);
  return { ...assessment, commands, plain: script.plain, unread: script.unread, findings: script.findings };
}

async function judge({ words, input, outer = words, wraps }: SimpleCommand): Promise<JudgedCommand> {
  const typed = words[0]?.value ?? "";
  const program = programName(typed).replace(/^mkfs\..*/, "mkfs");
  const { args, doubts } = skipGitOptions(program, words.slice(1));
  const essence = [programName(typed), ...valuesOf(args)];

  if (!words[0]?.fixed) doubts.push(unknown(say("risks.programUnknown", { typed: quote(typed) })));
  else if (!SYSTEM_PROGRAM.test(typed)) doubts.push(unknown(say("risks.unknown", { name: quote(typed) })));

  const own = wraps ?? (await judgeDatabaseClient(program, args, input));
  const { name, findings } = own ? { name: program, findings: own } : lookUp(program, args, doubts.length > 0);
  return { words: valuesOf(words), outer: valuesOf(outer), essence, name, args, findings: [...findings, ...doubts] };
}

function skipGitOptions(program: string, args: Word[]): { args: Word[]; doubts: Finding[] } {
  if (program !== "git") return { args, doubts: [] };

  const { operands, values, strange } = readOptions(args, GIT_OPTIONS, "operand");
  const doubts = judgeOptions("git", strange);
  if (values.some(({ option, word }) => option !== "-C" || !word.fixed)) {
    doubts.push(unknown(say("risks.gitSettings")));
  }
  return { args: operands.length > 0 ? operands : args, doubts };
}

function lookUp(program: string, args: Word[], doubted: boolean): Pick<JudgedCommand, "name" | "findings"> {
  const values = [program, ...valuesOf(args)];
  const rows = ROWS_BY_PROGRAM.get(program) ?? [];
  const named = rows.filter(({ words }) => words.every((word, place) => word === values[place]));
  const found = named.find(({ words, row }) => holds(row, values.slice(words.length)));

  if (!found) {
    const hasSubcommands = rows.some(({ words }) => words.length > 1);
    const name = values.slice(0, hasSubcommands ? 2 : 1).join(" ");
    const finding = { ...unknown(say("risks.unknown", { name: quote(name) })), usual: true as const };
    return { name, findings: doubted ? [] : [finding] };
  }

  const { name, row } = found;
  const findings: Finding[] = [
    { risk: row.risk, text: say("risks.does", { subject: quote(name), does: row.does }), usual: row.usual },
  ];
  const dependsOnArguments = named.some(({ row }) => row.any || row.every || row.shape);
  if (dependsOnArguments && args.some(({ fixed }) => !fixed)) findings.push(lateArguments(name));
  return { name, findings };
}

function valuesOf(words: Word[]): string[] {
  return words.map(({ value }) => value);
}

interface Client extends Options {
  names: string;
  /** The options whose value is a query. */
  queries: string;
  /** Whether the operands after the database are queries. */
  trailing?: boolean;
  /** Each ends where a query can follow. */
  examples: string[];
}

/** Nothing if the program is no database client. */
async function judgeDatabaseClient(name: string, args: Word[], input?: Word): Promise<Finding[] | undefined> {
  const client = CLIENTS.find(({ names }) => names.split(" ").includes(name));
  if (!client) return undefined;

  const options = { flags: client.flags, valued: `${client.valued} ${client.queries}` };
  const { values, operands, strange } = readOptions(args, options, "end");
  const queries = [
    ...values.filter(({ option }) => client.queries.split(" ").includes(option)).map(({ word }) => word),
    ...(client.trailing ? operands.slice(1) : []),
    ...(input ? [input] : []),
  ];

  // Only the option's name is repeated: what is attached to it may be a password.
  const strangeNames = strange.map((option) => /^--[^=]*|^-p/.exec(option)?.[0] ?? option);
  const findings = judgeOptions(name, strangeNames);
  const readsOn = !input && values.some(({ option }) => option === "-cmd");
  if (queries.length === 0 || readsOn) findings.push(unknown(say("risks.hiddenQueries", { name: quote(name) })));
  if (![...args, ...queries].every(({ fixed }) => fixed)) findings.push(lateArguments(name));
  return findings.concat(...(await Promise.all(queries.map(({ value }) => judgeSql(value)))));
}
