import { say } from "../../protocol/phrases/say.ts";
import type { Parent } from "../../protocol/subagents.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import { matchesHost } from "../sandbox/boundary/hosts.ts";
import type { Need } from "../tools/tool.ts";
import { coverScript } from "./policy/commands.ts";
import { classifyCommand } from "./policy/risk/command.ts";
import { deny, matchesPath, type Ruling } from "./policy/rules.ts";

/** A team is one level deep. Only its parent speaks to the person, and leaves things for later conversations. */
const PARENTS_ONLY = ["task", "ask", "memory", "schedule"];
/** The card on which a process asks for a host, and the way to MCP tools that are found on demand. */
const ALWAYS = ["connect", "search_tools"];

const READ_ONLY = deny("boundary", say("approvals.subagentReads"));

export function hasTool({ tools, withoutTools = [], readOnly }: Parent, tool: string): boolean {
  const name = tool.toLowerCase();
  const fits = (listed: string): boolean =>
    listed.endsWith("*") ? name.startsWith(listed.slice(0, -1)) : name === listed;

  if (PARENTS_ONLY.includes(name) || withoutTools.some(fits)) return false;
  if (readOnly && (name === "write" || name === "edit")) return false;
  return ALWAYS.includes(name) || (tools?.some(fits) ?? true);
}

/** Denies a call that goes beyond a definition's pattern, such as `Bash(git diff:*)`, or that does not say. */
export async function refuseBeyondPatterns(
  { patterns = {} }: Parent,
  tool: string,
  needs: Need[],
  boundary: Boundary,
): Promise<Ruling | undefined> {
  async function fits(need: Need, only: string[]): Promise<boolean> {
    if (need.kind === "command") return coverScript(only, await classifyCommand(need.command));
    if (need.kind === "host") return only.some((pattern) => matchesHost(pattern, need.host));
    return "path" in need && only.some((pattern) => matchesPath(pattern, need.path, boundary));
  }

  for (const need of needs) {
    for (const name of toolsBehind(need, tool)) {
      const only = Object.hasOwn(patterns, name) && patterns[name];
      if (!only || (await fits(need, only))) continue;

      const plainly = name === "bash" ? say("approvals.plainly") : "";
      return deny("boundary", say("approvals.subagentOnly", { name, only, plainly }));
    }
  }
  return undefined;
}

/** Whose patterns bind a need. The paths and hosts that a command asks for are the boundary's business. */
function toolsBehind(need: Need, tool: string): string[] {
  if (need.kind === "command") return ["bash"];
  if (need.kind === "untold") return need.tools;
  return tool !== "bash" && ["read", "write", "host"].includes(need.kind) ? [tool] : [];
}

/** A subagent that only reads is held both to its parent's mode and to plan mode. Neither may loosen the other. */
export function ruleReadOnly(inMode: Ruling, inPlan: Ruling): Ruling {
  if (inPlan.kind === "deny") return inPlan.decision.by === "mode" ? READ_ONLY : inPlan;
  return inMode.kind === "allow" && inPlan.kind === "ask" ? inPlan : inMode;
}
