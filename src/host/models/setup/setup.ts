import type { Api, Model } from "@earendil-works/pi-ai";
import { describeFailure } from "../../../protocol/failure.ts";
import type {
  AccountInfo,
  AccountInput,
  ConnectionTest,
  FoundModel,
  ModelDefaults,
  ModelInfo,
  ModelSearch,
  ProviderInfo,
  RouteInfo,
  RouteInput,
} from "../../../protocol/models.ts";
import { type Account, STORED } from "../accounts.ts";
import { ASSUMED_WINDOW } from "../definitions.ts";
import { listProviders } from "../providers.ts";
import { configuredModel, isPriced, platformOf, type Route } from "../route.ts";
import { addAccount, orderAccounts, removeAccount } from "./accounts.ts";
import type { SetupParts } from "./input.ts";
import { findModels, type ToolsFor, testRoute } from "./probe.ts";
import { readDefaults, removeRoute, saveDefaults, saveRoute } from "./routes.ts";

/** What the settings page, `belay auth` and `belay models` can do. Bad input throws a `BelayError` and changes nothing. */
export interface RouteSetup {
  /** Waits only briefly for a gateway's catalogue, unless `patient`. */
  listRoutes(patient?: boolean): Promise<RouteInfo[]>;
  /** One that is set up or well known. */
  getRoute(id: string): Promise<RouteInfo>;
  /** The model that is used when none is named, without waiting for a catalogue. */
  findDefault(): Promise<string | null>;
  listProviders(): Promise<ProviderInfo[]>;
  discoverModels(search: ModelSearch): Promise<FoundModel[]>;
  saveRoute(id: string, input: RouteInput): Promise<RouteInfo>;
  removeRoute(id: string): Promise<void>;
  testRoute(id: string, modelId: string | undefined, toolsFor: ToolsFor): Promise<ConnectionTest[]>;
  addAccount(routeId: string, input: AccountInput): Promise<RouteInfo>;
  removeAccount(routeId: string, label: string): Promise<RouteInfo>;
  orderAccounts(routeId: string, labels: string[]): Promise<RouteInfo>;
  getDefaults(): ModelDefaults;
  saveDefaults(change: Partial<ModelDefaults>): Promise<ModelDefaults>;
}

export function createSetup(parts: SetupParts, findCooldown: FindCooldown): RouteSetup {
  const { routes, settings, windows } = parts;
  const isConfigured = ({ id }: Route): boolean => Object.hasOwn(settings.current().routes, id);
  const describe = (route: Route): RouteInfo => describeRoute(windows.apply(route), isConfigured(route), findCooldown);

  function thenDescribe<Input>(
    change: (parts: SetupParts, id: string, input: Input) => Promise<void>,
  ): (id: string, input: Input) => Promise<RouteInfo> {
    return async (id, input) => {
      await change(parts, id, input);
      return describe(await routes.get(id));
    };
  }

  return {
    async listRoutes(patient) {
      const all = await routes.list();
      await Promise.all(all.filter(isConfigured).map((route) => windows.refresh(route, !patient)));
      return (patient ? await Promise.all(all.map(({ id }) => routes.require(id))) : all).map(describe);
    },
    getRoute: async (id) => describe(await routes.require(id, true)),
    async findDefault() {
      const target = await routes.find(undefined, true).catch(() => undefined);
      return target ? `${target.route.id}/${target.model.id}` : null;
    },
    listProviders,
    discoverModels: (search) => findModels(parts, search),
    saveRoute: thenDescribe(saveRoute),
    removeRoute: (id) => removeRoute(parts, id),
    testRoute: (id, modelId, toolsFor) => testRoute(parts, id, modelId, toolsFor),
    addAccount: thenDescribe(addAccount),
    removeAccount: thenDescribe(removeAccount),
    orderAccounts: thenDescribe(orderAccounts),
    getDefaults: () => readDefaults(settings.current()),
    saveDefaults: (change) => saveDefaults(parts, change),
  };
}

export type FindCooldown = (route: Route, account: Account) => AccountInfo["hold"];

/** Field by field, so that no key or header can come along. */
export function describeRoute(route: Route, configured: boolean, findCooldown: FindCooldown): RouteInfo {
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
    configured,
    loading: catalogue !== undefined && !catalogue.models && !catalogue.failure,
    problem: problem && describeFailure(problem),
    accounts: route.allAccounts.map((account) => ({
      label: account.label,
      kind: account.source === STORED ? "stored" : "variable",
      hasKey: account.key !== "",
      endpoint: account.endpoint,
      hold: findCooldown(route, account),
    })),
    chosenModels: config.models,
    models: models.map((model) => describeModel(route, model)),
  };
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
