import type { Risk } from "../../../../protocol/permission.ts";
import type { Finding } from "./assessment.ts";
import { quote, unknown } from "./assessment.ts";

const MAX_CHARACTERS = 200_000;
/** A statement's type shows in its start, and the library's time grows faster than the text. */
const IDENTIFIED_CHARACTERS = 4000;
const STRING_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|--(?=\s|$)[^\n]*|\/\*.*?(?:\*\/|$)/gs;
/** Escaped quotes, comments that MySQL runs, and nested comments: each ends elsewhere in another database. */
const DISPUTED_TOKEN = /\\['"]$|^\/\*M?!|^\/\*.*\/\*|^--.*\r(?!$)|^`[^'";]*['";]/s;
const DISPUTED_SYNTAX = /['"`#\\]|--|\$\w*\$|\[[^[\]?]*\?|^[ \t]*(?:system|source|pager|tee|delimiter|!!|:r)[ \t]/im;

const READS = /^(?:SELECT|VALUES|SHOW.*|EXPLAIN|DESCRIBE|DESC|WITH)$/;
const ONLY_READS = "only reads";

/** The first row that matches applies. */
export const STATEMENTS: StatementRow[] = [
  {
    type: /^DROP/,
    risk: "destructive",
    does: "drops part of the database, with its data",
    examples: ["DROP TABLE t", "drop role r"],
  },
  { type: /^TRUNCATE$/, risk: "destructive", does: "empties a table", examples: ["TRUNCATE t"] },
  {
    type: /^DELETE$/,
    lacks: /\bWHERE\b/,
    risk: "destructive",
    does: "deletes every row of a table",
    examples: ["DELETE FROM t"],
  },
  {
    type: /^(?:DELETE|MERGE)$/,
    text: /\bDELETE\b/,
    risk: "destructive",
    does: "deletes rows",
    examples: ["DELETE FROM t WHERE a = 1"],
  },
  {
    type: /^UPDATE$/,
    lacks: /\bWHERE\b/,
    risk: "destructive",
    does: "overwrites every row of a table",
    examples: ["UPDATE t SET a = 'where'", "UPDATE t SET a = (SELECT b FROM u WHERE c)"],
  },
  {
    type: /^ALTER/,
    text: /\b(?:DROP|TRUNCATE)\b/,
    risk: "destructive",
    does: "drops part of a table",
    examples: ["ALTER TABLE t DROP COLUMN a"],
  },
  {
    type: /^CREATE/,
    text: /\bREPLACE\s+TABLE\b/,
    risk: "destructive",
    does: "replaces a table",
    examples: ["CREATE OR REPLACE TABLE t (a int)"],
  },
  {
    type: /^(?!CREATE|ALTER|GRANT|REVOKE)/,
    text: /.\b(?:DELETE|TRUNCATE|DROP)\b/s,
    risk: "unknown",
    does: "holds another statement, which may delete data",
    examples: ["WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "EXPLAIN ANALYZE DELETE FROM t"],
  },
  {
    type: READS,
    text: /\b(?:INSERT|UPDATE|MERGE|INTO|ALTER|EXEC|EXECUTE|CALL|GRANT|ANALY[SZ]E)\b/,
    risk: "unknown",
    does: "looks like a read, but may also write",
    examples: ["WITH u AS (UPDATE t SET a = 1 RETURNING a) SELECT 1", "EXPLAIN ANALYZE SELECT 1"],
  },
  {
    type: READS,
    risk: "read_only",
    does: ONLY_READS,
    examples: ["SELECT count(*) FROM t WHERE a = 'drop; it'", "SHOW TABLES"],
  },
  {
    type: /^(?:BEGIN_TRANSACTION|BEGIN|COMMIT|ROLLBACK|USE)$/,
    risk: "read_only",
    does: ONLY_READS,
    examples: ["BEGIN", "USE shop"],
  },
  {
    type: /^PRAGMA$/,
    text: /^PRAGMA\s+(?:TABLE_X?INFO|TABLE_LIST|INDEX_LIST|INDEX_INFO|FOREIGN_KEY_LIST|INTEGRITY_CHECK)\b/,
    risk: "read_only",
    does: ONLY_READS,
    examples: ["PRAGMA table_info(t)"],
  },
  {
    type: /^(?:INSERT|UPDATE|MERGE|REPLACE|SELECT_INTO)$/,
    risk: "changing",
    does: "adds or changes rows",
    examples: ["INSERT INTO t VALUES (1)", "UPDATE t SET a = 1 WHERE b = 2"],
  },
  {
    type: /^(?:CREATE|ALTER)/,
    risk: "changing",
    does: "changes the database's structure",
    examples: ["CREATE TABLE t (a int)"],
  },
  {
    type: /^(?:GRANT|REVOKE)$/,
    risk: "changing",
    does: "changes who has access",
    examples: ["GRANT DELETE ON t TO r"],
  },
];

/** The words that may stand before a bracket in a read. Any other is a function that could change something. */
export const HARMLESS_CALLS = new Set(
  `SELECT FROM WHERE JOIN ON USING AND OR NOT IN EXISTS ANY ALL SOME AS BY OVER FILTER VALUES UNION EXCEPT INTERSECT
   DISTINCT HAVING WHEN THEN ELSE CASE BETWEEN LIKE LATERAL GROUP ROW ARRAY MATERIALIZED EXPLAIN LIMIT
   COUNT SUM AVG MIN MAX TOTAL STDDEV VARIANCE MEDIAN GROUP_CONCAT STRING_AGG ARRAY_AGG JSON_AGG JSON_EXTRACT
   ROW_NUMBER RANK DENSE_RANK NTILE LAG LEAD FIRST_VALUE LAST_VALUE PERCENTILE_CONT UNNEST GENERATE_SERIES
   CAST COALESCE NULLIF IFNULL IF IIF GREATEST LEAST TYPEOF NUMERIC DECIMAL VARCHAR CHAR VERSION
   ABS ROUND FLOOR CEIL CEILING MOD POWER SQRT RANDOM RAND LOWER UPPER LENGTH TRIM LTRIM RTRIM SUBSTR SUBSTRING REPLACE
   CONCAT LEFT RIGHT INSTR POSITION SPLIT_PART PRINTF FORMAT HEX NOW DATE TIME DATETIME STRFTIME JULIANDAY EXTRACT
   DATE_TRUNC DATE_PART DATE_FORMAT DATEDIFF TO_CHAR TO_DATE YEAR MONTH DAY
   TABLE_INFO TABLE_XINFO INDEX_LIST INDEX_INFO FOREIGN_KEY_LIST`.split(/\s+/),
);

/** The commands of psql and sqlite3 themselves that only show things, or set how they are shown. */
export const HARMLESS_CLIENT_COMMAND =
  /^(?:\\(?:d[a-zA-Z]{0,2}\+?|l\+?|x|q|timing)|\.(?:tables|schema|indexes|databases|dump|headers?|mode|width|quit))(?: [\w.*% ]*)?$/;

type Identify = typeof import("sql-query-identifier").identify;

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

interface StatementRow {
  /** Matches the type that sql-query-identifier gives, or the first word where it gives none. */
  type: RegExp;
  /** Matches the statement in upper case, without its strings and comments. */
  text?: RegExp;
  /** The same, for what must not stand outside brackets. */
  lacks?: RegExp;
  risk: Risk;
  /** Completes "The query …". */
  does: string;
  /** The tests run them. */
  examples: string[];
}
