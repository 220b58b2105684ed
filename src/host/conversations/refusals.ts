import { BelayError } from "../../protocol/failure.ts";
import type { Ability } from "../../protocol/status.ts";
import type { AgentDriver } from "../agents/driver.ts";

const ABILITY_WORDS: Record<Ability, string> = {
  steer: "be steered during a run",
  branch: "go back to an earlier point of a conversation",
  compact: "be asked to compact",
  thinking: "be given a thinking level",
};

export function conflict(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "CONFLICT", message });
}

export function notFound(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "NOT_FOUND", message });
}

export function requireAbility({ info }: AgentDriver, ability: Ability): void {
  if (info.abilities.includes(ability)) return;
  throw new BelayError({
    layer: "usage",
    code: "NOT_SUPPORTED",
    message: `${info.name} cannot ${ABILITY_WORDS[ability]}.`,
  });
}
