import type { Config } from "../../protocol/config.ts";
import type { Patience, RouteInput } from "../../protocol/models.ts";
import { say } from "../../protocol/phrases/say.ts";
import { ModelConfig, type RouteConfig } from "../../protocol/route-config.ts";
import { usesIn } from "../../protocol/uses.ts";
import type { Change } from "../base/config/json-file.ts";
import { changedMeanwhile, changesBetween, mergeEdits } from "../base/config/merge.ts";
import type { ModelParts } from "./create.ts";
import { detailsOf } from "./definitions.ts";
import { badInput, check, findModels } from "./probe.ts";
import type { Route } from "./routes.ts";

/** The input's models, or the server's where it names none. Empty: the whole catalogue. Nothing: as they are. */
export async function chooseModels(parts: ModelParts, before: Route, input: RouteInput): Promise<RouteInput["models"]> {
  const hasCatalogue = before.provider || input.preset || before.config.preset;
  if (input.models?.length || hasCatalogue) return input.models;
  if (!input.models && before.config.models?.length) return undefined;

  const found = await findModels(parts, { ...input, routeId: before.id });
  if (found.length === 0) throw badInput(say("models.serverHasNoModels"), say("models.loadOne"));
  // Its windows are not written down, since the server may be started again with others.
  return found.map(({ id }) => id);
}

/** What saving a route changes in config.json. Throws if that conflicts with a change since the input's `base`. */
export function planRoute(config: Config, before: Route, input: RouteInput, fields: RouteConfig): Change[] {
  const { id } = before;
  const { configured, baseUrl } = input.base ?? {};
  const existing = config.routes[id];
  if (configured !== undefined && configured !== Boolean(existing))
    throw changedMeanwhile(say("models.theRoute", { id }));
  if (baseUrl !== undefined && input.baseUrl !== undefined && baseUrl !== before.baseUrl) {
    throw changedMeanwhile(say("models.theAddress", { id }));
  }

  const next = {
    ...existing,
    ...fields,
    ...planModels(config, before, input),
    ...planPatience(existing, input),
    ...planCompat(existing, input),
  };
  const offered = next.models?.map((model) => `${id}/${model.id}`);
  const isDropped = (ref: string): boolean => ref.startsWith(`${id}/`) && offered?.includes(ref) === false;
  const losesDefault = fields.enabled === false && config.defaultModel?.startsWith(`${id}/`);
  return [
    ...changesBetween(["routes", id], existing, next),
    ...(input.models ? forgetModels(config, isDropped) : []),
    ...(losesDefault ? [{ path: ["defaultModel"], value: undefined }] : []),
  ];
}

function planPatience(stored: RouteConfig = {}, { patience, base }: RouteInput): Patience {
  if (!patience) return {};

  const read = ({ retry = {}, idleTimeoutSeconds }: Patience): Patience => ({ retry, idleTimeoutSeconds });
  const versions = { base: read(base?.patience ?? stored), wanted: read(patience), current: read(stored) };
  const { retry = {}, idleTimeoutSeconds } = mergeEdits(["patience"], versions);
  return { retry: Object.keys(retry).length > 0 ? retry : undefined, idleTimeoutSeconds };
}

function planCompat({ compat: current = {} }: RouteConfig = {}, { compat: wanted, base }: RouteInput): RouteConfig {
  if (!wanted) return {};

  const compat = mergeEdits(["compat"], { base: base?.compat ?? current, wanted, current });
  return { compat: Object.keys(compat).length > 0 ? compat : undefined };
}

function planModels(config: Config, before: Route, input: RouteInput): Pick<RouteConfig, "models" | "modelDetails"> {
  if (!input.models && !input.modelDetails) return {};

  const stored = config.routes[before.id] ?? {};
  const typed = input.models?.map((model) => {
    const id = check("model", ModelConfig.shape.id, (typeof model === "string" ? model : model.id).trim());
    return typeof model === "string" ? detailsOf(stored, id) : { ...model, id };
  });

  function merge(name: "models" | "modelDetails", wanted: ModelConfig[] | undefined): ModelConfig[] {
    const current = stored[name] ?? [];
    const base = input.base?.[name] ?? current;
    if (!wanted) return current;

    // No models means all of them, which is no list to add to.
    const read = (list: ModelConfig[]): ModelConfig[] | undefined =>
      list.length > 0 || name === "modelDetails" ? list : undefined;
    const versions = { base: read(base), wanted: read(eachOnce(wanted)), current: read(current) };
    return eachOnce(mergeEdits(["routes", before.id, name], versions) ?? []);
  }

  const picked = merge("models", typed);
  // Picking from the whole catalogue unticks nothing, so the models that other settings name stay.
  const isFirstPick = picked.length > 0 && !stored.models;
  const inUse = isFirstPick
    ? before.models.filter(({ id }) => usesIn(config).some(({ model }) => model === `${before.id}/${id}`))
    : [];
  const aside = { modelDetails: merge("modelDetails", input.modelDetails) };
  const models = eachOnce([...picked, ...inUse.map(({ id }) => detailsOf(aside, id))]);

  // A model that is unticked keeps its details, for when it is ticked again.
  const modelDetails = eachOnce([...aside.modelDetails, ...(stored.models ?? [])]).filter(
    (model) => Object.keys(model).length > 1 && !models.some(({ id }) => id === model.id),
  );
  return {
    models: models.length > 0 ? models : undefined,
    modelDetails: modelDetails.length > 0 ? modelDetails : undefined,
  };
}

/** The first of each id. */
function eachOnce(models: ModelConfig[]): ModelConfig[] {
  return [...Map.groupBy(models, ({ id }) => id).values()].map(([first]) => first as ModelConfig);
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
