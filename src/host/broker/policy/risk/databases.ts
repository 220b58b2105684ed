import { type Finding, quote, unknown } from "./assessment.ts";
import { type Options, readOptions } from "./options.ts";
import type { Word } from "./script.ts";
import { judgeSql } from "./sql.ts";
import { judgeOptions, lateArguments } from "./wrappers.ts";

interface Client extends Options {
  names: string;
  /** The options whose value is a query. */
  queries: string;
  /** Whether the operands after the database are queries. */
  trailing?: boolean;
  /** Each ends where a query can follow. */
  examples: string[];
}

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

/** Nothing if the program is no database client. */
export async function judgeDatabaseClient(name: string, args: Word[], input?: Word): Promise<Finding[] | undefined> {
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
  const findings = judgeOptions(
    name,
    strange.map((option) => /^--[^=]*|^-p/.exec(option)?.[0] ?? option),
  );
  const readsOn = !input && values.some(({ option }) => option === "-cmd");
  if (queries.length === 0 || readsOn) findings.push(unknown(`${quote(name)} runs queries that are not shown here.`));
  if (![...args, ...queries].every(({ fixed }) => fixed)) findings.push(unknown(lateArguments(name)));
  return findings.concat(...(await Promise.all(queries.map(({ value }) => judgeSql(value)))));
}
