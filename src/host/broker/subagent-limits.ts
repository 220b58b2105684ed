import type { Parent } from "../../protocol/subagents.ts";
import type { Ruling } from "./policy/rules.ts";

/** A team is one level deep. Only its parent speaks to the person, and leaves things for later conversations. */
const PARENTS_ONLY = ["task", "ask", "memory", "schedule"];
/** The card on which a process asks for a host, and the way to MCP tools that are found on demand. */
const ALWAYS = ["connect", "search_tools"];

const READ_ONLY: Ruling = {
  kind: "deny",
  decision: {
    allowed: false,
    by: "boundary",
    detail: "this subagent only reads. Do not try another way. Say in your report what should be changed.",
  },
};

export function hasTool({ tools, withoutTools = [], readOnly }: Parent, tool: string): boolean {
  const name = tool.toLowerCase();
  const fits = (listed: string): boolean =>
    listed.endsWith("*") ? name.startsWith(listed.slice(0, -1)) : name === listed;

  if (PARENTS_ONLY.includes(name) || withoutTools.some(fits)) return false;
  if (readOnly && (name === "write" || name === "edit")) return false;
  return ALWAYS.includes(name) || (tools?.some(fits) ?? true);
}

/** A subagent that only reads is held both to its parent's mode and to plan mode. Neither may loosen the other. */
export function ruleReadOnly(inMode: Ruling, inPlan: Ruling): Ruling {
  if (inPlan.kind === "deny") return inPlan.decision.by === "mode" ? READ_ONLY : inPlan;
  return inMode.kind === "allow" && inPlan.kind === "ask" ? inPlan : inMode;
}
