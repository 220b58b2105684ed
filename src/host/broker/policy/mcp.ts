import type { McpAssessment } from "./risk/mcp.ts";
import { denyByRule, describeRule, rulesFor } from "./rules.ts";
import { allow, askUnlessGranted, type Grant, type Ruling, type Situation } from "./ruling.ts";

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
