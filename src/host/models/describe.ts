import type { Api, Model } from "@earendil-works/pi-ai";
import { describeFailure } from "../../protocol/failure.ts";
import type { AccountInfo, ModelInfo, RouteInfo } from "../../protocol/models.ts";
import { type Account, STORED } from "./accounts.ts";
import { isPriced, platformOf, type Route } from "./route.ts";

export type FindHold = (route: Route, account: Account) => AccountInfo["hold"];

/** Field by field, so that no key or header can come along. */
export function describeRoute(route: Route, configured: boolean, findHold: FindHold): RouteInfo {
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
      hold: findHold(route, account),
    })),
    chosenModels: config.models,
    models: models.map((model) => describeModel(route, model)),
  };
}

function describeModel(route: Route, model: Model<Api>): ModelInfo {
  return {
    ref: `${route.id}/${model.id}`,
    id: model.id,
    name: model.name,
    contextWindow: model.contextWindow,
    images: model.input.includes("image"),
    thinking: model.reasoning,
    cost: isPriced(route, model) ? { input: model.cost.input, output: model.cost.output } : undefined,
    credits: route.catalogue?.models?.find(({ id }) => id === model.id)?.credits,
  };
}
