import type { Risk } from "../../../../../protocol/permission.ts";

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
