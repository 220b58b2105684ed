import type { Config } from "../../../protocol/config.ts";
import type { ModelDefaults } from "../../../protocol/models.ts";
import type { Change } from "../../base/config/json-file.ts";
import type { SetupParts } from "./parts.ts";

export function readDefaults({ defaultModel, fallbackModels }: Config): ModelDefaults {
  return { defaultModel: defaultModel ?? null, fallbackModels };
}

export async function saveDefaults(
  { routes, settings }: SetupParts,
  { defaultModel, fallbackModels }: Partial<ModelDefaults>,
): Promise<ModelDefaults> {
  // A fallback that is listed already may stay while its route is off.
  const added = fallbackModels?.filter((ref) => !settings.current().fallbackModels.includes(ref)) ?? [];
  for (const ref of [defaultModel, ...added]) if (typeof ref === "string") await routes.find(ref);

  const changes: Change[] = [];
  if (defaultModel !== undefined) changes.push({ path: ["defaultModel"], value: defaultModel ?? undefined });
  if (fallbackModels) changes.push({ path: ["fallbackModels"], value: [...new Set(fallbackModels)] });
  return readDefaults(settings.update(() => changes));
}

/** Takes models that are gone out of the settings that name them. */
export function forgetModels(
  { defaultModel, fallbackModels, titles }: Config,
  isGone: (ref: string) => boolean,
): Change[] {
  const changes: Change[] = [];
  if (defaultModel && isGone(defaultModel)) changes.push({ path: ["defaultModel"], value: undefined });
  if (titles.model && isGone(titles.model)) changes.push({ path: ["titles", "model"], value: undefined });
  if (fallbackModels.some(isGone)) {
    changes.push({ path: ["fallbackModels"], value: fallbackModels.filter((ref) => !isGone(ref)) });
  }
  return changes;
}
