import { say } from "../../../../protocol/phrases/say.ts";
import type { McpHints } from "../../../tools/tool.ts";
import { type Assessment, assess, type Finding, unknown } from "./assessment.ts";
import { judgeSql } from "./sql.ts";

const SQL_KEY = /sql|^(?:statements?|stmt)$/i;
const QUERY_KEY = /^(?:query|queries|q|command)$/i;
const DATABASE_TOOL =
  /sql|postgres|maria|duckdb|snowflake|bigquery|clickhouse|supabase|database|(?:_|\b)(?:db|pg)(?:_|\b)/i;
/** Enough of a statement to tell it from a search for "delete a branch". */
const SQL_START =
  /^\s*(?:select\s[^;]*\bfrom\b|insert\s+into\b|update\s+\S+\s+set\b|delete\s+from\b|(?:drop|alter|create|truncate)\s+(?:table|database|schema|view|index)\b|with\s+\w+\s+as\s*\()/i;

export interface McpAssessment extends Assessment {
  /** The SQL that was found in the arguments. */
  queries: string[];
}

/** Judges a call by the SQL in its arguments, and otherwise by what the server says of the tool. */
export async function classifyMcpCall(tool: string, args: unknown, hints: McpHints = {}): Promise<McpAssessment> {
  const isDatabase = DATABASE_TOOL.test(tool);
  const queries = findQueries(args, "", isDatabase);
  const findings = (await Promise.all(queries.map(judgeSql))).flat();

  // A database tool's hints describe its worst query. Any other tool may just have been handed text that reads like SQL.
  const takesSql = queries.length > 0 && (isDatabase || Object.keys(args ?? {}).some((key) => SQL_KEY.test(key)));
  return { ...assess(takesSql ? findings : [...findings, judgeHints(hints)]), queries };
}

function judgeHints({ readOnlyHint, destructiveHint }: McpHints): Finding {
  if (readOnlyHint) return { risk: "read_only", text: say("risks.toolReads") };
  if (destructiveHint) return { risk: "destructive", text: say("risks.toolDestroys") };
  if (destructiveHint === false) return { risk: "changing", text: say("risks.toolChanges") };
  return unknown(say("risks.toolUntold"));
}

function findQueries(value: unknown, key: string, isDatabase: boolean): string[] {
  if (typeof value === "string") {
    const isSql = SQL_KEY.test(key) || (isDatabase && QUERY_KEY.test(key)) || SQL_START.test(value);
    return isSql && value.trim() ? [value] : [];
  }
  if (Array.isArray(value)) return value.flatMap((item) => findQueries(item, key, isDatabase));
  return Object.entries(value ?? {}).flatMap(([name, item]) => findQueries(item, name, isDatabase));
}
