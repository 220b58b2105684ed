import { type Finding, quote, unknown } from "./assessment.ts";
import { HARMLESS_CALLS, HARMLESS_CLIENT_COMMAND, STATEMENTS } from "./tables/sql.ts";

type Identify = typeof import("sql-query-identifier").identify;

const MAX_CHARACTERS = 200_000;
/** A statement's type shows in its start, and the library's time grows faster than the text. */
const IDENTIFIED_CHARACTERS = 4000;
const STRING_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|--(?=\s|$)[^\n]*|\/\*.*?(?:\*\/|$)/gs;
/** Escaped quotes, comments that MySQL runs, and nested comments: each ends elsewhere in another database. */
const DISPUTED_TOKEN = /\\['"]$|^\/\*M?!|^\/\*.*\/\*|^--.*\r(?!$)|^`[^'";]*['";]/s;
const DISPUTED_SYNTAX = /['"`#\\]|--|\$\w*\$|\[[^[\]?]*\?|^[ \t]*(?:system|source|pager|tee|delimiter|!!|:r)[ \t]/im;

export async function judgeSql(query: string): Promise<Finding[]> {
  if (query.length > MAX_CHARACTERS) return [unknown("The query is too long to judge.")];

  // In a bundle, a CommonJS module has only its default export.
  const { identify } = (await import("sql-query-identifier")).default;
  const findings: Finding[] = [];
  let disputed = false;

  const bare = query
    .replace(STRING_OR_COMMENT, (token) => {
      disputed ||= DISPUTED_TOKEN.test(token);
      return /^[-/]/.test(token) ? " " : " ? ";
    })
    .replace(/^[ \t\uFEFF]*(\\|\.(?=[a-z]))[^;\n]*/gim, (text) => {
      const line = text.trim();
      if (!HARMLESS_CLIENT_COMMAND.test(line)) findings.push(unknown(`Belay cannot tell what ${quote(line)} does.`));
      return ";";
    });

  if (disputed || DISPUTED_SYNTAX.test(bare)) {
    findings.push(unknown("The query has quotes or comments that databases read in different ways."));
  }
  const statements = bare.split(";").map((statement) => statement.trim().toUpperCase());
  return [...findings, ...statements.filter(Boolean).map((statement) => judgeStatement(statement, identify))];
}

function judgeStatement(statement: string, identify: Identify): Finding {
  const type = typeOf(statement, identify);
  const row = STATEMENTS.find(
    (row) => row.type.test(type) && (row.text?.test(statement) ?? true) && !row.lacks?.test(outsideBrackets(statement)),
  );
  if (!row) return unknown(`Belay cannot tell what the query ${quote(statement, 30)} does.`);

  if (row.risk === "read_only") {
    const calls = [...statement.matchAll(/(?<![\p{L}\w$])([\p{L}\w$]+|\?)\s*\(/gu)].map(([, name = ""]) => name);
    const stranger = calls.find((name) => !HARMLESS_CALLS.has(name));
    if (stranger) return unknown(`The query calls ${quote(stranger.toLowerCase())}, which may change something.`);
  }
  return { risk: row.risk, text: `The query ${row.does}.` };
}

function typeOf(statement: string, identify: Identify): string {
  const firstWord = /\w+/.exec(statement)?.[0] ?? "";
  try {
    const type = identify(statement.slice(0, IDENTIFIED_CHARACTERS), { strict: false })[0]?.type;
    return type && type !== "UNKNOWN" ? type : firstWord;
  } catch {
    return "";
  }
}

function outsideBrackets(statement: string): string {
  let depth = 0;
  return statement.replace(/[()]|[^()]+/g, (part) => {
    if (part === "(") depth++;
    if (part === ")") depth--;
    return depth > 0 ? " " : part;
  });
}
