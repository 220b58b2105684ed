import { say } from "../../../../protocol/phrases/say.ts";
import { changes, destroys, doubts, type Finding, holds, quote, type Row, reads, unknown } from "./assessment.ts";

const MAX_CHARACTERS = 200_000;
/** A statement's type shows in its start, and the library's time grows faster than the text. */
const IDENTIFIED_CHARACTERS = 4000;
const STRING_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|--(?=\s|$)[^\n]*|\/\*.*?(?:\*\/|$)/gs;
/** Escaped quotes, comments that MySQL runs, and nested comments: each ends elsewhere in another database. */
const DISPUTED_TOKEN = /\\['"]$|^\/\*M?!|^\/\*.*\/\*|^--.*\r(?!$)|^`[^'";]*['";]/s;
const DISPUTED_SYNTAX = /['"`#\\]|--|\$\w*\$|\[[^[\]?]*\?|^[ \t]*(?:system|source|pager|tee|delimiter|!!|:r)[ \t]/im;

const READS = /^(?:SELECT|VALUES|SHOW.*|EXPLAIN|DESCRIBE|DESC|WITH)$/;

/**
 * A row's subject matches the type that sql-query-identifier gives, or the first word where it gives none. Its conditions see
 * the statement in upper case, without its strings and comments.
 */
export const STATEMENTS: Row<RegExp>[] = [
  destroys(/^DROP/, say("risks.dropsData"), ["DROP TABLE t", "drop role r"]),
  destroys(/^TRUNCATE$/, say("risks.truncates"), ["TRUNCATE t"]),
  destroys(/^DELETE$/, say("risks.deletesAllRows"), ["DELETE FROM t"], { lacks: /\bWHERE\b/ }),
  destroys(/^(?:DELETE|MERGE)$/, say("risks.deletesRows"), ["DELETE FROM t WHERE a = 1"], { any: /\bDELETE\b/ }),
  destroys(
    /^UPDATE$/,
    say("risks.updatesAllRows"),
    ["UPDATE t SET a = 'where'", "UPDATE t SET a = (SELECT b FROM u WHERE c)"],
    { lacks: /\bWHERE\b/ },
  ),
  destroys(/^ALTER/, say("risks.dropsColumn"), ["ALTER TABLE t DROP COLUMN a"], { any: /\b(?:DROP|TRUNCATE)\b/ }),
  destroys(/^CREATE/, say("risks.replacesTable"), ["CREATE OR REPLACE TABLE t (a int)"], {
    any: /\bREPLACE\s+TABLE\b/,
  }),
  doubts(
    /^(?!CREATE|ALTER|GRANT|REVOKE)/,
    say("risks.holdsStatement"),
    ["WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "EXPLAIN ANALYZE DELETE FROM t"],
    { any: /.\b(?:DELETE|TRUNCATE|DROP)\b/s },
  ),
  doubts(
    READS,
    say("risks.mayWrite"),
    ["WITH u AS (UPDATE t SET a = 1 RETURNING a) SELECT 1", "EXPLAIN ANALYZE SELECT 1"],
    { any: /\b(?:INSERT|UPDATE|MERGE|INTO|ALTER|EXEC|EXECUTE|CALL|GRANT|ANALY[SZ]E)\b/ },
  ),
  reads(READS, ["SELECT count(*) FROM t WHERE a = 'drop; it'", "SHOW TABLES"]),
  reads(/^(?:BEGIN_TRANSACTION|BEGIN|COMMIT|ROLLBACK|USE)$/, ["BEGIN", "USE shop"]),
  reads(/^PRAGMA$/, ["PRAGMA table_info(t)"], {
    any: /^PRAGMA\s+(?:TABLE_X?INFO|TABLE_LIST|INDEX_LIST|INDEX_INFO|FOREIGN_KEY_LIST|INTEGRITY_CHECK)\b/,
  }),
  changes(/^(?:INSERT|UPDATE|MERGE|REPLACE|SELECT_INTO)$/, say("risks.changesRows"), [
    "INSERT INTO t VALUES (1)",
    "UPDATE t SET a = 1 WHERE b = 2",
  ]),
  changes(/^(?:CREATE|ALTER)/, say("risks.changesSchema"), ["CREATE TABLE t (a int)"]),
  changes(/^(?:GRANT|REVOKE)$/, say("risks.changesAccess"), ["GRANT DELETE ON t TO r"]),
];

/** The words that may stand before a bracket in a read. Any other is a function that could change something. */
const HARMLESS_CALLS = new Set(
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
const HARMLESS_CLIENT_COMMAND =
  /^(?:\\(?:d[a-zA-Z]{0,2}\+?|l\+?|x|q|timing)|\.(?:tables|schema|indexes|databases|dump|headers?|mode|width|quit))(?: [\w.*% ]*)?$/;

type Identify = typeof import("sql-query-identifier").identify;

export async function judgeSql(query: string): Promise<Finding[]> {
  if (query.length > MAX_CHARACTERS) return [unknown(say("risks.queryTooLong"))];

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
      if (!HARMLESS_CLIENT_COMMAND.test(line)) findings.push(unknown(say("risks.unknownLine", { line: quote(line) })));
      return ";";
    });

  if (disputed || DISPUTED_SYNTAX.test(bare)) {
    findings.push(unknown(say("risks.ambiguousQuery")));
  }
  const statements = bare.split(";").map((statement) => statement.trim().toUpperCase());
  return [...findings, ...statements.filter(Boolean).map((statement) => judgeStatement(statement, identify))];
}

function judgeStatement(statement: string, identify: Identify): Finding {
  const type = typeOf(statement, identify);
  const row = STATEMENTS.find(
    (row) => row.subject.test(type) && holds(row, [statement]) && !row.lacks?.test(outsideBrackets(statement)),
  );
  if (!row) return unknown(say("risks.unknownQuery", { statement: quote(statement, 30) }));

  if (row.risk === "read_only") {
    const calls = [...statement.matchAll(/(?<![\p{L}\w$])([\p{L}\w$]+|\?)\s*\(/gu)].map(([, name = ""]) => name);
    const stranger = calls.find((name) => !HARMLESS_CALLS.has(name));
    if (stranger) return unknown(say("risks.callsFunction", { name: quote(stranger.toLowerCase()) }));
  }
  return { risk: row.risk, text: say("risks.query", { does: row.does }) };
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
