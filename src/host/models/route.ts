import type { Api, Model, Provider } from "@earendil-works/pi-ai";
import type { Failure } from "../../protocol/failure.ts";
import type { ModelConfig, RouteConfig } from "../../protocol/route-config.ts";
import type { StoredRoute } from "../base/config/credentials.ts";
import { isLoopback } from "../sandbox/boundary/hosts.ts";
import { type Account, findKeyFault, keyVariables, listAccounts, showVariable } from "./accounts.ts";
import { adapterAddress, DEFAULT_API, unknownModel, withDetails } from "./definitions.ts";
import { type Catalogue, chatAddress, defineGatewayModels } from "./gateway.ts";
import { HOSTED, loadProvider, SERVERS } from "./providers.ts";

/** Those that people's own servers speak. */
const SERVER_APIS: Api[] = ["openai-completions", "openai-responses", "anthropic-messages"];

/** A way to some models: what the configuration, the stored keys, the environment and the catalogue say together. */
export interface Route {
  id: string;
  name: string;
  baseUrl: string;
  config: RouteConfig;
  /** The first is the route's default. */
  models: Model<Api>[];
  /** Empty when the server needs no key. */
  accounts: Account[];
  /** With those whose variable is not set. */
  allAccounts: Account[];
  /** A gateway's, once it has been asked. */
  catalogue?: Catalogue;
  /** Pi's provider, for a hosted one. */
  provider?: Provider;
  /** Whether only the server itself knows its models, as neither Pi's catalogue nor a gateway's has them. */
  isServer: boolean;
  /** Where Ollama's own API is, once the server has turned out to be Ollama. */
  ollamaRoot?: string;
  /** Why it cannot be used. */
  problem?: Failure;
}

export interface RouteSources {
  config: RouteConfig;
  stored: StoredRoute;
  env: NodeJS.ProcessEnv;
  /** Called only for a gateway that is otherwise fit for use. */
  readCatalogue(baseUrl: string, accounts: Account[]): Promise<Catalogue>;
}

export async function buildRoute(id: string, { config, stored, env, readCatalogue }: RouteSources): Promise<Route> {
  const hosted = config.preset ? undefined : HOSTED.get(id);
  const listed = listAccounts(stored, keyVariables(config, hosted?.keys), env);
  const accounts = listed.filter(({ key }) => key !== "");
  const description = hosted ? await describeHosted(id, config, env) : describeServer(id, config);

  // A provider's variable is only a place to look, so it is no account while it is not set.
  const allAccounts = config.accounts?.length ? listed : accounts;
  const route: Route = { id, config, accounts, allAccounts, ...description };
  const problem = findProblem(route, env);

  if (config.preset) {
    route.catalogue = problem ? undefined : await readCatalogue(route.baseUrl, accounts);
    route.models = defineGatewayModels(id, config, route.catalogue?.models ?? []);
  }
  return { ...route, problem: problem ?? findLackOfModels(route) };
}

type Description = Pick<Route, "name" | "baseUrl" | "models" | "provider" | "isServer">;

function describeServer(id: string, config: RouteConfig): Description {
  const server = SERVERS.find((candidate) => candidate.id === id);
  const api = config.api ?? server?.api ?? DEFAULT_API;
  const baseUrl = config.baseUrl ?? server?.baseUrl ?? "";
  const models = (config.models ?? []).map((model) => withDetails(unknownModel(id, model.id, api, baseUrl), model));
  return { name: server?.name ?? id, baseUrl, models, isServer: !config.preset && SERVER_APIS.includes(api) };
}

/** What the person wrote about a model. */
export function configuredModel({ config }: Route, modelId: string): ModelConfig | undefined {
  return config.models?.find(({ id }) => id === modelId);
}

/** The model as this account reaches it: at the account's own address, and with its headers. */
export function modelForAccount(route: Route, model: Model<Api>, account: Account | undefined): Model<Api> {
  const place = (address: string): string =>
    route.config.preset ? chatAddress(address) : adapterAddress(model.api, address);
  const placed = account?.endpoint ? { ...model, baseUrl: place(account.endpoint) } : model;
  return account?.headers ? { ...placed, headers: { ...model.headers, ...account.headers } } : placed;
}

/** A server on this machine is free unless it is given a price. A gateway bills in its own credits, wherever it is. */
export function isPriced({ config, baseUrl }: Route, { id, cost }: Model<Api>): boolean {
  if (cost.input + cost.output > 0 || config.models?.some((model) => model.id === id && model.cost)) return true;
  return !config.preset && URL.canParse(baseUrl) && isLoopback(new URL(baseUrl));
}

async function describeHosted(id: string, config: RouteConfig, env: NodeJS.ProcessEnv): Promise<Description> {
  const { defaultModel, addressVariable } = HOSTED.get(id) ?? {};
  const provider = await loadProvider(id);
  const known = provider.getModels().toSorted((a, b) => Number(b.id === defaultModel) - Number(a.id === defaultModel));
  const usual = known[0] as Model<Api>;
  const address = config.baseUrl ?? (env[addressVariable ?? ""]?.trim() || undefined);

  function define(modelId: string): Model<Api> {
    const listed = known.find((model) => model.id === modelId);
    if (listed) {
      const api = config.api ?? listed.api;
      const baseUrl = address ? adapterAddress(api, address) : listed.baseUrl;
      return { ...listed, api, baseUrl, compat: api === listed.api ? listed.compat : undefined };
    }

    // Few servers that stand in for OpenAI have more than its older API.
    const api = config.api ?? (address && usual.api === "openai-responses" ? DEFAULT_API : usual.api);
    const model = unknownModel(id, modelId, api, address ?? usual.baseUrl);
    return address ? model : { ...model, baseUrl: usual.baseUrl };
  }

  const wanted = config.models ?? known.map((model) => ({ id: model.id }));
  const models = wanted.map((model) => withDetails(define(model.id), model));
  const hasStranger = wanted.some((model) => !known.some((listed) => listed.id === model.id));
  const isServer = address !== undefined && hasStranger && SERVER_APIS.includes(usual.api);
  return { name: provider.name, baseUrl: address ?? provider.baseUrl ?? usual.baseUrl, models, provider, isServer };
}

function findProblem({ id, config, baseUrl, accounts }: Route, env: NodeJS.ProcessEnv): Failure | undefined {
  const problem = (code: string, what: string, hint: string): Failure => {
    return { layer: "config", code, message: `The route "${id}" ${what}.`, hint };
  };
  const hosted = HOSTED.get(id);

  if (config.enabled === false)
    return problem("ROUTE_DISABLED", "is turned off", `Turn it on in Settings, or with: belay models enable ${id}`);
  if (!baseUrl) return problem("NO_ADDRESS", "has no address", 'Give it a "baseUrl" in config.json.');

  const variables = keyVariables(config, config.baseUrl ? [] : hosted?.keys);
  if (variables.length > 0 && accounts.length === 0) {
    return problem(
      "NO_KEY",
      "has no key",
      `Set ${variables.map(({ apiKeyEnv }) => showVariable(apiKeyEnv)).join(" or ")}, or add the key in Settings or with: belay auth add ${id}`,
    );
  }

  const fault = accounts[0] && findKeyFault(accounts[0].key);
  if (fault) return problem("BAD_KEY", `has a key that ${fault}`, `Replace it in ${accounts[0]?.source}.`);

  const unset = hosted?.needs?.find((variable) => !env[variable]);
  if (unset) return problem("NO_ADDRESS", `needs ${unset}`, "Set that variable.");
  return undefined;
}

function findLackOfModels({ id, models, catalogue }: Route): Failure | undefined {
  if (models.length > 0) return undefined;
  if (catalogue?.failure) return catalogue.failure;

  const lack = { layer: "config", code: "NO_MODEL" } as const;
  if (catalogue && !catalogue.models) return { ...lack, message: `The route "${id}" is being asked for its models.` };

  const hint = 'Give it "models": [{ "id": "NAME" }] in config.json.';
  return { ...lack, message: `The route "${id}" lists no models.`, hint };
}

export function platformOf({ id, config, provider }: Route): string {
  return config.platform ?? (provider ? id : "custom");
}
