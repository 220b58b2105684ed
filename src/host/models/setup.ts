import type { Api, Model } from "@earendil-works/pi-ai";
import type { Config } from "../../protocol/config.ts";
import { failureText } from "../../protocol/failure.ts";
import type {
  AccountInput,
  ConnectionTest,
  DefaultsInput,
  FoundModel,
  ModelDefaults,
  ModelInfo,
  ModelSearch,
  RouteInfo,
  RouteInput,
} from "../../protocol/models.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { AccountHeaders, type RouteConfig, RouteId } from "../../protocol/route-config.ts";
import type { StoredRoute } from "../base/config/credentials.ts";
import { atField, inField } from "../base/config/invalid-input.ts";
import type { Change } from "../base/config/json-file.ts";
import { changedMeanwhile, changesBetween, mergeEdits } from "../base/config/merge.ts";
import { hideKey } from "../base/redact.ts";
import { type Account, listAccounts, STORED } from "./accounts.ts";
import { idleSecondsOf } from "./attempt.ts";
import type { ModelParts } from "./create.ts";
import { ASSUMED_WINDOW } from "./definitions.ts";
import { describeCost, hasPrice } from "./prices.ts";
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
import { usualRetry } from "./requester.ts";
import { chooseModels, forgetModels, planRoute } from "./route-changes.ts";
import { configuredModel, platformOf, type Route } from "./routes.ts";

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
      throw atField("route", badInput(say("models.badRouteName", { id }), say("models.pickOtherName")));

    const address = readAddress(input);
    const before = await routes.get(id);
    const isSwitch =
      input.enabled !== undefined && Object.values(input).filter((value) => value !== undefined).length === 1;
    if (isSwitch) await routes.require(id);
    else
      inField(before.provider && !address.baseUrl ? "apiKey" : "baseUrl", () =>
        checkAddress(this.#parts, before, address),
      );

    const { key, api, baseUrl, preset } = address;
    const fields: RouteConfig = {};
    if (preset) fields.preset = preset;
    if (api && !preset) fields.api = api;
    if (baseUrl && !(before.provider && baseUrl === before.baseUrl)) fields.baseUrl = baseUrl;
    if (input.enabled !== undefined) fields.enabled = input.enabled && undefined;
    const models = isSwitch ? undefined : await chooseModels(this.#parts, before, input);
    const plan = (config: Config): Change[] => planRoute(config, before, { ...input, models }, fields);
    plan(settings.current());

    // The key goes first: by itself it makes no route, so a crash between the two files leaves nothing half working.
    if (key) {
      credentials.update(id, (stored) => {
        const { label, place } = firstStored(stored);
        const shown = input.base?.storedAccount;
        if (shown !== undefined && shown !== label) throw changedMeanwhile(say("models.theFirstKey", { id }));

        const account = { name: "default", ...stored.accounts[place], key };
        return { ...stored, accounts: stored.accounts.toSpliced(place, 1, account) };
      });
    }
    settings.update(plan);
    catalogues.forget(id);
    windows.forget(before);
    return this.#describe(await routes.get(id));
  }

  async removeRoute(id: string): Promise<void> {
    const { routes, settings, credentials, catalogues } = this.#parts;
    await routes.require(id);
    if (!routes.isConfigured(id)) {
      const hint = say("models.unsetOrTurnOff");
      throw badInput(say("models.notInConfig", { id }), hint);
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

    if (!key) throw atField("apiKey", badInput(say("models.emptyKey")));
    if (!route.baseUrl && !route.provider)
      throw badInput(say("models.noAddressYet", { id }), say("models.addRouteFirst"));
    // The name is never quoted here: it may be a key that went into the wrong field.
    if (name && (!NAME.test(name) || name.includes(key))) {
      throw atField("name", badInput(say("models.badAccountName")));
    }
    if (route.allAccounts.some(({ label, source }) => label === name && source !== STORED)) {
      throw atField("name", badInput(say("models.nameOfVariable"), say("models.pickAnother")));
    }

    credentials.update(id, (stored) => {
      const twin = stored.accounts.find((account) => account.key === key && account.name !== name);
      if (twin && !endpoint && !headers) throw atField("apiKey", badInput(say("models.keyExists", { id })));

      const names = stored.accounts.map((account) => account.name);
      const place = name && names.includes(name) ? names.indexOf(name) : names.length;
      const old = stored.accounts[place];
      if (old && input.replace === false) throw changedMeanwhile(say("models.theAccounts", { id }));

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
      throw badInput(say("models.keyFromVariable", { label }), say("models.unsetIt"));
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

  async saveDefaults({ defaultModel, fallbackModels, base }: DefaultsInput): Promise<ModelDefaults> {
    const { routes, settings } = this.#parts;
    // A fallback that is listed already may stay while its route is off.
    const listed = (base ?? settings.current()).fallbackModels;
    const added = fallbackModels?.filter((ref) => !listed.includes(ref)) ?? [];
    for (const ref of [defaultModel, ...added]) if (typeof ref === "string") await routes.find(ref);

    settings.update((config) => {
      const current = { defaultModel: config.defaultModel, fallbackModels: config.fallbackModels };
      const shown = base ? { ...base, defaultModel: base.defaultModel ?? undefined } : current;
      const wanted = {
        defaultModel: defaultModel === undefined ? shown.defaultModel : (defaultModel ?? undefined),
        fallbackModels: fallbackModels ? [...new Set(fallbackModels)] : shown.fallbackModels,
      };
      return changesBetween([], current, mergeEdits([], { base: shown, wanted, current }));
    });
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
      ...worded({ problem: problem && failureText(problem) }),
      accounts: route.allAccounts.map((account) => ({
        label: account.label,
        kind: account.source === STORED ? "stored" : "variable",
        hasKey: account.key !== "",
        endpoint: account.endpoint,
        hold: cooldowns.cooldownOf(id, account),
      })),
      chosenModels: config.models,
      modelDetails: config.modelDetails,
      patience: { retry: config.retry ?? {}, idleTimeoutSeconds: config.idleTimeoutSeconds },
      compat: config.compat,
      usualPatience: { retry: usualRetry(config), idleTimeoutSeconds: idleSecondsOf({ ...route, config: {} }) },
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
    ...(hasPrice({ route, model }) ? describeCost(model) : { cost: undefined }),
    credits: route.catalogue?.models?.find(({ id }) => id === model.id)?.credits,
  };
}

function checkAddress({ credentials }: ModelParts, before: Route, { key, baseUrl }: TypedAddress): void {
  if (!baseUrl && !before.baseUrl) throw badInput(say("models.needsAddress", { id: before.id }));
  if (before.provider && before.problem?.code === "NO_KEY" && !key && !baseUrl)
    throw badInput(say("models.needsKey", { name: before.name }));

  if (!before.baseUrl || !isElsewhere(baseUrl, before.baseUrl)) return;

  const stored = credentials.read(before.id);
  const carried = stored.accounts.toSpliced(firstStored(stored).place, key ? 1 : 0).filter(({ endpoint }) => !endpoint);
  const refusal = say("models.keyForOtherAddress", { id: before.id });
  if (carried.length > 0) throw badInput(refusal, say("models.removeKeysFirst"));

  // One that the route names may be set in a terminal, though it is not here.
  const variable = before.allAccounts.find(
    (account) => account.source !== STORED && !account.endpoint && (account.key || before.config.accounts?.length),
  );
  if (variable) throw badInput(refusal, say("models.variableWouldFollow", { label: variable.label }));
}

/** The stored account that is tried first, and its place in the file. */
function firstStored(stored: StoredRoute): { label: string | null; place: number } {
  const label = listAccounts(stored, [], {})[0]?.label ?? null;
  const place = stored.accounts.findIndex(({ name, key }) => hideKey(name, key.trim()) === label);
  return { label, place: Math.max(place, 0) };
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
  throw badInput(
    say("models.noAccount", { id }),
    labels ? say("models.accountsAre", { labels }) : say("models.noAccounts"),
  );
}
