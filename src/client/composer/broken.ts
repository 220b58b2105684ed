import type { Status } from "../../protocol/api.ts";
import type { Assistant } from "../../protocol/config.ts";
import { OWN_ROUTE } from "../../protocol/own-route.ts";
import type { SkillCommand } from "../../protocol/skills.ts";
import { isUsable } from "../state/host.ts";
import { t } from "../text/translate.ts";

/** Why something that names this agent and model cannot start a conversation. */
export function whyBroken({ agents, routes }: Status, named: { agent?: string; model?: string }): string | undefined {
  const { agent: id = "builtin", model } = named;
  const agent = agents.find((other) => other.id === id);
  if (!agent || agent.problem) return t("composer.broken.agent", { name: agent?.name ?? id });
  if (!model || agent.ownModels || (agent.signIn && model.startsWith(`${OWN_ROUTE}/`))) return undefined;

  const isOffered = routes.some(
    (route) =>
      (route.loading && model.startsWith(`${route.id}/`)) ||
      (isUsable(route) && route.models.some(({ ref, id }) => model === ref || model === id)),
  );
  return isOffered ? undefined : t("composer.broken.model", { name: model });
}

/** The same for an assistant, or else which of its skills it would lack, once those on offer are known. */
export function problemOf(status: Status, assistant: Assistant, offered?: SkillCommand[]): string | undefined {
  const names = offered ? missingSkills(assistant.skills ?? [], offered).join(", ") : "";
  return whyBroken(status, assistant) ?? (names ? t("composer.broken.skills", { names }) : undefined);
}

export function missingSkills(names: string[], offered: SkillCommand[]): string[] {
  return names.filter((name) => !offered.some((skill) => skill.name.toLowerCase() === name.toLowerCase()));
}
