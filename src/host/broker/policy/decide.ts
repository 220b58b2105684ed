import type { Reason } from "../../../protocol/permission.ts";
import type { Need, Tool } from "../../tools/tool.ts";
import { ruleOnCommand, ruleOnNetwork, type Script } from "./commands.ts";
import { ruleOnMount, ruleOnRead, ruleOnWrite } from "./files.ts";
import { ruleOnHost } from "./hosts.ts";
import { classifyMcpCall, type McpAssessment, refuseByName, ruleOnMcp } from "./mcp.ts";
import type { Assessment } from "./risk/assessment.ts";
import { classifyCommand } from "./risk/command.ts";
import { allow, deny, type Ruling, type Situation } from "./rules.ts";

const MAX_RISK_REASONS = 4;
const INCOMPLETE = deny("boundary", "the call does not say what it needs.");
const UNRESOLVED: Reason = {
  code: "unresolved",
  text: "An earlier call may or may not have run. Until you resolve it, every change asks.",
};

/** A call, as the classifiers see it. */
interface Call {
  tool: string;
  script?: Script;
  mcp?: McpAssessment;
}

/** Rules on each need of a call. One denial denies it, and otherwise one question makes it ask. */
export async function decide(
  tool: Pick<Tool, "name" | "category">,
  needs: Need[],
  situation: Situation,
): Promise<Ruling> {
  const call = await classify(tool.name, needs);
  const assessment = call.script ?? call.mcp;
  const destructive = assessment?.risk === "destructive";

  // No "always" covers a destructive call, whichever of its needs the answer was for.
  const granted = destructive ? new Set<string>() : situation.granted;
  const rulings = needs.map((need) => ruleOn(call, need, { ...situation, granted }));
  if (situation.unresolved && tool.category !== "info") rulings.push({ kind: "ask", reasons: [UNRESOLVED] });

  const denial = rulings.find(({ kind }) => kind === "deny");
  const questions = rulings.filter((ruling) => ruling.kind === "ask");
  if (denial) return denial;
  if (questions.length === 0) return combineAllowances(rulings);

  const offersAlways = !destructive && questions.every(({ grants }) => grants);
  return {
    kind: "ask",
    reasons: [...questions.flatMap(({ reasons }) => reasons), ...explainRisk(assessment)],
    risk: assessment?.risk,
    grants: offersAlways ? questions.flatMap(({ grants }) => grants ?? []) : undefined,
  };
}

async function classify(tool: string, needs: Need[]): Promise<Call> {
  const command = needs.find((need) => need.kind === "command");
  const mcp = needs.find((need) => need.kind === "mcp");
  return {
    tool,
    script: command && { ...command, ...(await classifyCommand(command.command)) },
    mcp: mcp && (await classifyMcpCall(tool, mcp.args, mcp.hints)),
  };
}

function ruleOn({ tool, script, mcp }: Call, need: Need, situation: Situation): Ruling {
  switch (need.kind) {
    case "read":
      return ruleOnRead(tool, need.path, situation);
    case "write":
      return ruleOnWrite(tool, need.path, situation);
    case "mount":
      return ruleOnMount(need, situation);
    case "command":
      return script ? ruleOnCommand(tool, script, situation) : INCOMPLETE;
    case "network":
      return script ? ruleOnNetwork(need, script, situation) : INCOMPLETE;
    case "host":
      return ruleOnHost(tool, need.host, situation);
    case "mcp":
      return mcp ? ruleOnMcp(tool, mcp, situation) : INCOMPLETE;
    case "own":
      return refuseByName(tool, situation) ?? allow("mode", situation.mode);
  }
}

/** The audit names what opened the most: a rule or an "always" for the network says more than the mode does. */
function combineAllowances(rulings: Ruling[]): Ruling {
  return (
    rulings.findLast((ruling) => ruling.kind === "allow" && ruling.decision.by !== "mode") ?? rulings[0] ?? INCOMPLETE
  );
}

function explainRisk(assessment: Assessment | undefined): Reason[] {
  if (!assessment?.reasons.length) return [];

  const shown = assessment.reasons.slice(0, MAX_RISK_REASONS);
  const more = assessment.reasons.length - shown.length;
  return [{ code: "risk", text: `${shown.join(" ")}${more > 0 ? ` And ${more} more.` : ""}` }];
}
