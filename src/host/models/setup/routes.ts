import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../../protocol/config.ts";
import type { ModelDefaults, RouteInput } from "../../../protocol/models.ts";
import { ModelConfig, type RouteConfig, RouteId } from "../../../protocol/route-config.ts";
import type { Change } from "../../base/config/json-file.ts";
import type { Route } from "../route.ts";
import { badInput, check, isElsewhere, readAddress, type SetupParts, type TypedAddress } from "./input.ts";
import { findModels } from "./probe.ts";

/** Changes only what the input names. Nothing is written until all of it has been checked. */
export async function saveRoute(parts: SetupParts, id: string, input: RouteInput): Promise<void> {
  check("route", RouteId, id);
  if (id in Object.prototype || /^\.+$/.test(id))
    throw badInput(`A route cannot be called ${id}.`, "Pick another name.");

  const address = readAddress(input);
  const before = await parts.routes.get(id);
  const isSwitch =
    input.enabled !== undefined && Object.values(input).filter((value) => value !== undefined).length === 1;
  if (isSwitch) await parts.routes.require(id, true);
  else checkAddress(parts, before, address);

  const { key, api, baseUrl, preset } = address;
  const fields: RouteConfig = {};
  if (preset) fields.preset = preset;
  if (api && !preset) fields.api = api;
  if (baseUrl && !(before.provider && baseUrl === before.baseUrl)) fields.baseUrl = baseUrl;
  if (input.enabled !== undefined) fields.enabled = input.enabled && undefined;
  if (!isSwitch) Object.assign(fields, await chooseModels(parts, before, input));

  // The key goes first: by itself it makes no route, so a crash between the two files leaves nothing half working.
  if (key) {
    parts.credentials.update(id, (stored) => {
      const [first = { name: "default" }, ...others] = stored.accounts;
      return { ...stored, accounts: [{ ...first, key }, ...others] };
    });
  }
  parts.settings.update((config) => planChanges(config, id, fields));
  parts.catalogues.forget(id);
  parts.windows.forget(before);
}

function checkAddress({ credentials }: SetupParts, before: Route, { key, baseUrl }: TypedAddress): void {
  if (!baseUrl && !before.baseUrl) throw badInput(`The route "${before.id}" needs the server's address.`);
  if (before.provider && before.problem?.code === "NO_KEY" && !key && !baseUrl)
    throw badInput(`${before.name} needs a key.`);

  const carried = credentials
    .read(before.id)
    .accounts.slice(key ? 1 : 0)
    .filter(({ endpoint }) => !endpoint);
  if (before.baseUrl && isElsewhere(baseUrl, before.baseUrl) && carried.length > 0) {
    const hint = "Remove its stored keys first, or add the new address under another name.";
    throw badInput(`The route "${before.id}" has a key for another address.`, hint);
  }
}

/** `models: undefined` makes the route follow its catalogue. */
async function chooseModels(parts: SetupParts, before: Route, input: RouteInput): Promise<Pick<RouteConfig, "models">> {
  const known = before.config.models;
  const keepDetails = (model: ModelConfig): ModelConfig => ({ ...model, ...known?.find(({ id }) => id === model.id) });

  if (input.models?.length) {
    const models = input.models.map((model) => {
      const id = check("model", ModelConfig.shape.id, (typeof model === "string" ? model : model.id).trim());
      return typeof model === "string" ? keepDetails({ id }) : { ...model, id };
    });
    return { models: [...new Map(models.map((model) => [model.id, model])).values()] };
  }

  const hasCatalogue = before.provider || input.preset || before.config.preset;
  if (!input.models && (hasCatalogue || known?.length)) return {};
  if (hasCatalogue) return { models: undefined };

  const found = await findModels(parts, { ...input, routeId: before.id });
  if (found.length === 0) throw badInput("The server has no models.", "Download or load one, then try again.");
  // Its windows are not written down, since the server may be started again with others.
  return { models: found.map(({ id }) => keepDetails({ id })) };
}

function planChanges(config: Config, id: string, fields: RouteConfig): Change[] {
  const existing = config.routes[id];
  const edits = Object.entries(fields)
    .filter(([name, value]) => !isDeepStrictEqual(value, existing?.[name as keyof RouteConfig]))
    .map(([name, value]) => ({ path: ["routes", id, name], value }));
  const changes: Change[] = existing ? edits : [{ path: ["routes", id], value: fields }];

  const kept = fields.models?.map((model) => `${id}/${model.id}`);
  const isDropped = (ref: string): boolean => ref.startsWith(`${id}/`) && kept !== undefined && !kept.includes(ref);
  const losesDefault = fields.enabled === false && config.defaultModel?.startsWith(`${id}/`);
  return [
    ...changes,
    ...forgetModels(config, isDropped),
    ...(losesDefault ? [{ path: ["defaultModel"], value: undefined }] : []),
  ];
}

export async function removeRoute(
  { routes, settings, credentials, catalogues }: SetupParts,
  id: string,
): Promise<void> {
  await routes.require(id, true);
  if (!Object.hasOwn(settings.current().routes, id)) {
    throw badInput(
      `The route "${id}" is not in config.json.`,
      "If it comes from a variable, unset that or turn the route off.",
    );
  }

  // The keys go first, so that a later route of the same name can never inherit them.
  credentials.remove(id);
  settings.update((config) => [
    { path: ["routes", id], value: undefined },
    ...forgetModels(config, (ref) => ref.startsWith(`${id}/`)),
  ]);
  catalogues.forget(id);
}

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
