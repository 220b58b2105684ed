import type { McpHints } from "../../tools/tool.ts";
import type { Assessment, Finding } from "./risk/assessment.ts";
import { assess, unknown } from "./risk/assessment.ts";
import { judgeSql } from "./risk/sql.ts";
import type { Grant, Ruling, Situation } from "./rules.ts";
import { allow, askUnlessGranted, denyByRule, describeRule, rulesFor } from "./rules.ts";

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

/** Rules go by the tool's name. A `match` means nothing here, so with one a rule for this tool denies and never allows. */
export function ruleOnMcp(tool: string, assessment: McpAssessment, situation: Situation): Ruling {
  const refusal = refuseByName(tool, situation);
  if (refusal) return refusal;
  if (situation.mode === "yolo") return allow("mode", situation.mode);

  const rule = rulesFor(situation.config.rules, [tool], "allow").find(({ match }) => !match);
  return rule ? allow("rule", describeRule(rule)) : askUnlessGranted(situation, [grantFor(tool, assessment)]);
}

/** For a call with nothing that a `match` could be held against. A `*` rule that has one is meant for other tools. */
export function refuseByName(tool: string, { config }: Situation): Ruling | undefined {
  const rules = config.rules.filter((rule) => rule.tool !== "*" || !rule.match);
  return denyByRule(rules, [tool], () => true);
}

function grantFor(tool: string, { risk, queries }: McpAssessment): Grant {
  if (queries.length === 0) return { key: `mcp ${tool}`, scope: `calls of ${tool}` };
  if (risk === "unknown")
    return { key: `mcp ${tool} ${JSON.stringify(queries)}`, scope: `exactly this query with ${tool}` };
  return {
    key: `mcp ${tool} ${risk}`,
    scope: `${risk === "read_only" ? "read-only" : "non-destructive"} queries with ${tool}`,
  };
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
  if (readOnlyHint) return { risk: "read_only", text: "Its server says that the tool only reads." };
  if (destructiveHint) return { risk: "destructive", text: "Its server says that the tool can destroy data." };
  if (destructiveHint === false) return { risk: "changing", text: "Its server says that the tool changes things." };
  return unknown("Its server does not say what the tool can change.");
}

function findQueries(value: unknown, key: string, isDatabase: boolean): string[] {
  if (typeof value === "string") {
    const isSql = SQL_KEY.test(key) || (isDatabase && QUERY_KEY.test(key)) || SQL_START.test(value);
    return isSql && value.trim() ? [value] : [];
  }
  if (Array.isArray(value)) return value.flatMap((item) => findQueries(item, key, isDatabase));
  return Object.entries(value ?? {}).flatMap(([name, item]) => findQueries(item, name, isDatabase));
}
