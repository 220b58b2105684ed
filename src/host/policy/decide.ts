import type { Reason } from "../../protocol/permission.ts";
import type { Need, Tool } from "../tools/tool.ts";
import { ruleOnCommand, ruleOnMount, ruleOnNetwork } from "./commands.ts";
import { ruleOnRead, ruleOnWrite } from "./files.ts";
import { allow, deny, type Ruling, type Situation } from "./ruling.ts";

const UNRESOLVED: Reason = {
  code: "unresolved",
  text: "An earlier call may or may not have run. Until you resolve it, every change asks.",
};

type Subject = Pick<Tool, "name" | "category">;

/** Rules on each need of a call. One denial denies it, and otherwise one question makes it ask. */
export function decide(tool: Subject, needs: Need[], situation: Situation): Ruling {
  const rulings = needs.map((need) => ruleOn(tool, need, needs, situation));
  if (situation.unresolved && tool.category !== "info") rulings.push({ kind: "ask", reasons: [UNRESOLVED] });

  const denial = rulings.find(({ kind }) => kind === "deny");
  const questions = rulings.filter((ruling) => ruling.kind === "ask");
  if (denial) return denial;
  if (questions.length === 0) return rulings[0] ?? deny("boundary", "the call does not say what it needs.");

  return {
    kind: "ask",
    reasons: questions.flatMap(({ reasons }) => reasons),
    risk: questions.find(({ risk }) => risk)?.risk,
    grants: questions.every(({ grants }) => grants) ? questions.flatMap(({ grants }) => grants ?? []) : undefined,
  };
}

function ruleOn(tool: Subject, need: Need, _all: Need[], situation: Situation): Ruling {
  switch (need.kind) {
    case "read":
      return ruleOnRead(tool.name, need.path, situation);
    case "write":
      return ruleOnWrite(need.path, situation);
    case "command":
      return ruleOnCommand(need, situation);
    case "network":
    case "host":
      return ruleOnNetwork({ kind: "network" });
    case "own":
      return allow("mode", situation.mode);
    case "mount":
      return ruleOnMount(need, situation);
  }
}
