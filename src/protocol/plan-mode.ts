import type { PlanApproval, Snapshot } from "./conversations.ts";
import type { Mode } from "./permission.ts";

/** The mode in which an approved plan is carried out, unless the person names one. */
export function modeAfterPlan(defaultMode: Mode): Exclude<Mode, "plan"> {
  return defaultMode === "plan" ? "auto" : defaultMode;
}

/** The message that starts the work. */
export function goAhead({ text, plan }: PlanApproval): string {
  if (plan === undefined) return text ?? "The plan is approved. Carry it out.";
  return `${text ?? "I have edited the plan. Carry out this version, in place of yours."}\n\n${plan}`;
}

/** The plan to edit: the agent's last reply. */
export function planIn({ messages }: Pick<Snapshot, "messages">): string {
  const said = messages.flatMap((message) => (message.type === "text" && message.position === "left" ? message : []));
  const last = said.filter(({ msgId }) => msgId === said.at(-1)?.msgId);
  return last.map(({ content }) => content.content).join("\n");
}
