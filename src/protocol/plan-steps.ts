import type { PlanStep } from "./acp.ts";
import type { ToolCall } from "./messages.ts";

export const CHECKLIST = "the checklist";

export const MARKS: Record<PlanStep["status"], string> = { completed: "[x]", in_progress: "[>]", pending: "[ ]" };

/** A checklist as plain text. */
export function drawPlan(steps: PlanStep[]): string {
  return ["Plan:", ...steps.map(({ text, status }) => `${MARKS[status]} ${text}`)].join("\n");
}

/** An extension may have a tool of the same name, whose call shows as any other. */
export function setsChecklist({ name, target }: ToolCall): boolean {
  return name === "update_plan" && target === CHECKLIST;
}
