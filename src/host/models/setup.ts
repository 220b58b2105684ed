import { isDeepStrictEqual } from "node:util";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { Config } from "../../protocol/config.ts";
import { describeFailure } from "../../protocol/failure.ts";
import type {
  AccountInput,
  ConnectionTest,
  FoundModel,
  ModelDefaults,
  ModelInfo,
  ModelSearch,
  RouteInfo,
  RouteInput,
} from "../../protocol/models.ts";
import { AccountHeaders, ModelConfig, type RouteConfig, RouteId } from "../../protocol/route-config.ts";
import type { Change } from "../base/config/json-file.ts";
import { hideKey } from "../base/redact.ts";
import { type Account, STORED } from "./accounts.ts";
import type { ModelParts } from "./create.ts";
import { ASSUMED_WINDOW } from "./definitions.ts";
import {
  badInput,
  check,
  findModels,
  isElsewhere,
  readAddress,
  type ToolsFor,
  type TypedAddress,
  testRoute,
} from "./probe.ts";
import { listProviders } from "./providers.ts";
import { configuredModel, isPriced, platformOf, type Route } from "./routes.ts";

const NAME = /^[\p{L}\p{N}][^/\p{C}]{0,29}$/u;

/** What the settings page, `belay auth` and `belay models` can do. Bad input throws a `BelayError` and changes nothing. */
export class RouteSetup {
  readonly listProviders = listProviders;
  readonly #parts: ModelParts;

  constructor(parts: ModelParts) {
    this.#parts = parts;
  }

  /** Waits only briefly for a gateway's catalogue, unless `patient`. */
  async listRoutes(patient = false): Promise<RouteInfo[]> {
    const { routes, windows } = this.#parts;
    const all = await routes.list();
    await Promise.all(all.filter(({ id }) => routes.isConfigured(id)).map((route) => windows.refresh(route, !patient)));

    const listed = patient ? await Promise.all(all.map(({ id }) => routes.require(id, false))) : all;
    return listed.map((route) => this.#describe(route));
  }

  /** One that is set up or well known. */
  async getRoute(id: string): Promise<RouteInfo> {
    return this.#describe(await this.#parts.routes.require(id));
  }

  /** The model that is used when none is named, without waiting for a catalogue. */
  async findDefault(): Promise<string | null> {
    const target = await this.#parts.routes.find(undefined, true).catch(() => undefined);
    return target ? `${target.route.id}/${target.model.id}` : null;
  }

  discoverModels(search: ModelSearch): Promise<FoundModel[]> {
    return findModels(this.#parts, search);
  }

  testRoute(id: string, modelId: string | undefined, toolsFor: ToolsFor): Promise<ConnectionTest[]> {
    return testRoute(this.#parts, id, modelId, toolsFor);
  }

  /** Changes only what the input names. Nothing is written until all of it has been checked. */
  async saveRoute(id: string, input: RouteInput): Promise<RouteInfo> {
    const { routes, credentials, settings, catalogues, windows } = this.#parts;
    check("route", RouteId, id);
    if (id in Object.prototype || /^\.+$/.test(id))
      throw badInput(`A route cannot be called ${id}.`, "Pick another name.");

    const address = readAddress(input);
    const before = await routes.get(id);
    const isSwitch =
      input.enabled !== undefined && Object.values(input).filter((value) => value !== undefined).length === 1;
    if (isSwitch) await routes.require(id);
    else checkAddress(this.#parts, before, address);

    const { key, api, baseUrl, preset } = address;
    const fields: RouteConfig = {};
    if (preset) fields.preset = preset;
    if (api && !preset) fields.api = api;
    if (baseUrl && !(before.provider && baseUrl === before.baseUrl)) fields.baseUrl = baseUrl;
    if (input.enabled !== undefined) fields.enabled = input.enabled && undefined;
    if (!isSwitch) Object.assign(fields, await chooseModels(this.#parts, before, input));

    // The key goes first: by itself it makes no route, so a crash between the two files leaves nothing half working.
    if (key) {
      credentials.update(id, (stored) => {
        const [first = { name: "default" }, ...others] = stored.accounts;
        return { ...stored, accounts: [{ ...first, key }, ...others] };
      });
    }
    settings.update((config) => planChanges(config, id, fields));
    catalogues.forget(id);
    windows.forget(before);
    return this.#describe(await routes.get(id));
  }

  async removeRoute(id: string): Promise<void> {
    const { routes, settings, credentials, catalogues } = this.#parts;
    await routes.require(id);
    if (!routes.isConfigured(id)) {
      const hint = "If it comes from a variable, unset that or turn the route off.";
      throw badInput(`The route "${id}" is not in config.json.`, hint);
    }

    // The keys go first, so that a later route of the same name can never inherit them.
    credentials.remove(id);
    settings.update((config) => [
      { path: ["routes", id], value: undefined },
      ...forgetModels(config, (ref) => ref.startsWith(`${id}/`)),
    ]);
    catalogues.forget(id);
  }

  async addAccount(id: string, input: AccountInput): Promise<RouteInfo> {
    const { routes, credentials, settings } = this.#parts;
    const route = await routes.require(id);
    const { key, baseUrl: endpoint } = readAddress({ apiKey: input.apiKey, baseUrl: input.endpoint });
    const headers = input.headers && check("headers", AccountHeaders, input.headers);
    const name = input.name?.trim() || undefined;

    if (!key) throw badInput("The key is empty.");
    if (!route.baseUrl && !route.provider)
      throw badInput(`The route "${id}" has no address yet.`, "Add the route first.");
    // The name is never quoted here: it may be a key that went into the wrong field.
    if (name && (!NAME.test(name) || name.includes(key))) {
      throw badInput(
        "An account's name starts with a letter or digit, has at most 30 characters and no slash, and is not its key.",
      );
    }
    if (route.allAccounts.some(({ label, source }) => label === name && source !== STORED)) {
      throw badInput("One of the route's variables has that name.", "Pick another.");
    }

    credentials.update(id, (stored) => {
      const twin = stored.accounts.find((account) => account.key === key && account.name !== name);
      if (twin && !endpoint && !headers) throw badInput(`The route "${id}" has that key already.`);

      const names = stored.accounts.map((account) => account.name);
      const place = name && names.includes(name) ? names.indexOf(name) : names.length;
      const old = stored.accounts[place];
      const kept = { endpoint: endpoint ?? old?.endpoint, headers: headers ?? old?.headers };
      const account = { ...old, name: name ?? freeName(names), key, ...kept };
      return { ...stored, accounts: stored.accounts.toSpliced(place, 1, account) };
    });
    if (!routes.isConfigured(id)) {
      settings.update(({ routes }) => (routes[id] ? [] : [{ path: ["routes", id], value: {} }]));
    }
    return this.#describe(await routes.get(id));
  }

  async removeAccount(id: string, label: string): Promise<RouteInfo> {
    const { routes, credentials, settings } = this.#parts;
    const route = await routes.require(id);
    const { source, key } = findAccount(route, label);

    if (source === STORED) {
      credentials.update(id, (stored) => ({
        ...stored,
        accounts: stored.accounts.filter(({ name }) => hideKey(name, key) !== label),
        order: stored.order?.filter((other) => other !== label),
      }));
    } else if (route.config.accounts?.length) {
      settings.update(({ routes }) => {
        const others = routes[id]?.accounts?.filter(({ apiKeyEnv }) => apiKeyEnv !== source);
        return [{ path: ["routes", id, "accounts"], value: others }];
      });
    } else {
      throw badInput(`That key comes from the variable ${label}.`, "Unset it, or turn the route off.");
    }
    return this.#describe(await routes.get(id));
  }

  async orderAccounts(id: string, labels: string[]): Promise<RouteInfo> {
    const { routes, credentials } = this.#parts;
    const route = await routes.require(id);
    const ordered = new Set([...labels.map((label) => findAccount(route, label)), ...route.allAccounts]);
    credentials.update(id, (stored) => ({ ...stored, order: [...ordered].map(({ label }) => label) }));
    return this.#describe(await routes.get(id));
  }

  getDefaults(): ModelDefaults {
    const { defaultModel = null, fallbackModels } = this.#parts.settings.current();
    return { defaultModel, fallbackModels };
  }

  async saveDefaults({ defaultModel, fallbackModels }: Partial<ModelDefaults>): Promise<ModelDefaults> {
    const { routes, settings } = this.#parts;
    // A fallback that is listed already may stay while its route is off.
    const added = fallbackModels?.filter((ref) => !settings.current().fallbackModels.includes(ref)) ?? [];
    for (const ref of [defaultModel, ...added]) if (typeof ref === "string") await routes.find(ref);

    const changes: Change[] = [];
    if (defaultModel !== undefined) changes.push({ path: ["defaultModel"], value: defaultModel ?? undefined });
    if (fallbackModels) changes.push({ path: ["fallbackModels"], value: [...new Set(fallbackModels)] });
    settings.update(() => changes);
    return this.getDefaults();
  }

  /** Field by field, so that no key or header can come along. */
  #describe(found: Route): RouteInfo {
    const { routes, windows, cooldowns } = this.#parts;
    const route = windows.apply(found);
    const { id, name, baseUrl, config, problem, models, catalogue } = route;
    const kindOfServer = config.preset ? "gateway" : "server";

    return {
      id,
      name,
      baseUrl,
      kind: route.provider ? "hosted" : kindOfServer,
      apis: [...new Set(models.map(({ api }) => api))],
      platform: platformOf(route),
      enabled: config.enabled !== false,
      configured: routes.isConfigured(id),
      loading: catalogue !== undefined && !catalogue.models && !catalogue.failure,
      problem: problem && describeFailure(problem),
      accounts: route.allAccounts.map((account) => ({
        label: account.label,
        kind: account.source === STORED ? "stored" : "variable",
        hasKey: account.key !== "",
        endpoint: account.endpoint,
        hold: cooldowns.cooldownOf(id, account),
      })),
      chosenModels: config.models,
      models: models.map((model) => describeModel(route, model)),
    };
  }
}

function describeModel(route: Route, model: Model<Api>): ModelInfo {
  const isTold = configuredModel(route, model.id)?.contextWindow !== undefined;
  return {
    ref: `${route.id}/${model.id}`,
    id: model.id,
    name: model.name,
    contextWindow: model.contextWindow,
    contextAssumed: (model.contextWindow === ASSUMED_WINDOW && route.isServer && !isTold) || undefined,
    images: model.input.includes("image"),
    thinking: model.reasoning,
    cost: isPriced(route, model) ? { input: model.cost.input, output: model.cost.output } : undefined,
    credits: route.catalogue?.models?.find(({ id }) => id === model.id)?.credits,
  };
}

function checkAddress({ credentials }: ModelParts, before: Route, { key, baseUrl }: TypedAddress): void {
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
async function chooseModels(parts: ModelParts, before: Route, input: RouteInput): Promise<Pick<RouteConfig, "models">> {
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

/** Takes models that are gone out of the settings that name them. */
function forgetModels({ defaultModel, fallbackModels, titles }: Config, isGone: (ref: string) => boolean): Change[] {
  const changes: Change[] = [];
  if (defaultModel && isGone(defaultModel)) changes.push({ path: ["defaultModel"], value: undefined });
  if (titles.model && isGone(titles.model)) changes.push({ path: ["titles", "model"], value: undefined });
  if (fallbackModels.some(isGone)) {
    changes.push({ path: ["fallbackModels"], value: fallbackModels.filter((ref) => !isGone(ref)) });
  }
  return changes;
}

function freeName(taken: string[]): string {
  let name = "default";
  for (let number = 2; taken.includes(name); number++) name = `account-${number}`;
  return name;
}

function findAccount({ id, allAccounts }: Route, label: string): Account {
  const account = allAccounts.find((candidate) => candidate.label === label);
  if (account) return account;

  const labels = allAccounts.map((candidate) => candidate.label).join(", ");
  throw badInput(`The route "${id}" has no account of that name.`, labels ? `It has: ${labels}.` : "It has none.");
}
