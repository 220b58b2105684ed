import type { Api, Model } from "@earendil-works/pi-ai";
import { completeCost } from "../../protocol/prices.ts";
import type { Cost, ModelConfig, RouteConfig } from "../../protocol/route-config.ts";

export const DEFAULT_API = "openai-completions";

/** In tokens, until the server, its refusal or the person tells the real one. */
export const ASSUMED_WINDOW = 128_000;

/** An unknown server gets only the fields that every server of its kind understands. */
const CAUTIOUS: Record<string, Model<Api>["compat"]> = {
  "openai-completions": {
    supportsStore: false,
    supportsDeveloperRole: false,
    supportsStrictMode: false,
    supportsLongCacheRetention: false,
    maxTokensField: "max_tokens",
  },
  "anthropic-messages": { supportsEagerToolInputStreaming: false, supportsLongCacheRetention: false },
};

/** A model of which nothing is known but where it is. */
export function unknownModel(routeId: string, id: string, api: Api, baseUrl: string): Model<Api> {
  return {
    id,
    name: id,
    api,
    provider: routeId,
    baseUrl: adapterAddress(api, baseUrl),
    input: ["text"],
    reasoning: false,
    contextWindow: ASSUMED_WINDOW,
    maxTokens: 16_384,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    compat: CAUTIOUS[api],
  };
}

/** What the person wrote about a model, whether or not they picked it. */
export function detailsOf({ models, modelDetails }: RouteConfig, id: string): ModelConfig {
  const isIt = (model: ModelConfig): boolean => model.id === id;
  return { id, ...modelDetails?.find(isIt), ...models?.find(isIt) };
}

/** What the person says about a model wins over what is known. */
export function withDetails(model: Model<Api>, { cost, ...details }: ModelConfig): Model<Api> {
  const { tiers, ...rates } = model.cost;
  const listed = { ...withCacheRates(rates), ...(tiers && { tiers: tiers.map(withCacheRates) }) };
  return { ...model, ...details, cost: cost ? completeCost(cost, listed) : listed };
}

/** The catalogue has a zero where cached tokens have no price of their own. They are not free. */
function withCacheRates<Rates extends Required<Cost>>(rates: Rates): Rates {
  return { ...rates, cacheRead: rates.cacheRead || rates.input, cacheWrite: rates.cacheWrite || rates.input };
}

/** The address as Pi's adapter wants it, from any of the forms in which servers print it. */
export function adapterAddress(api: Api, baseUrl: string): string {
  const address = baseUrl.replace(/\/+$/, "").replace(/\/(chat\/completions|responses|messages)$/, "");
  if (api === "anthropic-messages" || api === "mistral-conversations") return address.replace(/\/v1$/, "");

  const isBare = URL.parse(address)?.pathname === "/";
  return isBare && api.startsWith("openai-") ? `${address}/v1` : address;
}
