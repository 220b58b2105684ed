import type { Api, Model, Provider } from "@earendil-works/pi-ai";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { ModelConfig, RouteConfig } from "../../protocol/route-config.ts";
import { suggest } from "../base/config/mistakes.ts";
import { type Account, findKeyFault, keyVariables, listAccounts, showVariable } from "./accounts.ts";
import type { ModelParts } from "./create.ts";
import { adapterAddress, DEFAULT_API, detailsOf, unknownModel, withDetails } from "./definitions.ts";
import { type Catalogue, chatAddress, defineGatewayModels } from "./gateway.ts";
import type { ResolvedModel } from "./models.ts";
import { hasPrice, reportsCost } from "./prices.ts";
import { HOSTED, loadProvider, SERVERS } from "./providers.ts";

const NAMES_IN_HINT = 8;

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

export interface Target {
  route: Route;
  model: Model<Api>;
}

/** Routes that extensions declare. They come last, and are never the default unless the person names one. */
export interface DeclaredRoutes {
  current(): Record<string, RouteConfig>;
  /** Brings `current` up to date, which can mean loading the extensions. */
  learn(hurried: boolean): Promise<void>;
}

type RouteSources = Pick<ModelParts, "settings" | "credentials" | "catalogues" | "env"> & { declared?: DeclaredRoutes };

/** The routes as they are at the moment of each call. What is `hurried` waits only briefly for a gateway's catalogue. */
export class Routes {
  readonly #sources: RouteSources;

  constructor(sources: RouteSources) {
    this.#sources = sources;
  }

  /** Always hurried. */
  async list(): Promise<Route[]> {
    await this.#sources.declared?.learn(true);
    return Promise.all(this.#listIds().map((id) => this.get(id)));
  }

  /** Whatever is known under that name, even if it is nothing. */
  async get(id: string, hurried = true, config = this.#configOf(id)): Promise<Route> {
    const { credentials, catalogues, env } = this.#sources;
    const hosted = config.preset ? undefined : HOSTED.get(id);
    const listed = listAccounts(credentials.read(id), keyVariables(config, hosted?.keys), env);
    const accounts = listed.filter(({ key }) => key !== "");
    const description = hosted ? await describeHosted(id, config, env) : describeServer(id, config);

    // A provider's variable is only a place to look, so it is no account while it is not set.
    const allAccounts = config.accounts?.length ? listed : accounts;
    const route: Route = { id, config, accounts, allAccounts, ...description };
    const problem = findProblem(route, env);

    if (config.preset) {
      route.catalogue = problem ? undefined : await catalogues.read(id, route.baseUrl, accounts, hurried);
      route.models = defineGatewayModels(id, config, route.catalogue?.models ?? []);
    }
    return { ...route, problem: problem ?? findLackOfModels(route) };
  }

  /** As `get`, but it must be set up or well known. */
  async require(id: string, hurried = true): Promise<Route> {
    this.#checkKnown(id);
    return this.get(id, hurried);
  }

  /** Finds `ROUTE/MODEL`, or the default. Throws a `BelayError` unless it can be used. */
  async find(ref?: string, hurried = false): Promise<Target> {
    const wanted = ref ?? this.#sources.settings.current().defaultModel;
    return wanted === undefined ? this.#findFirst(hurried) : this.#findNamed(wanted, hurried);
  }

  async typedPrice(id: string, modelId: string): Promise<Model<Api>["cost"] | undefined> {
    const config = this.#configOf(id);
    const details = detailsOf(config, modelId);
    return details.cost && (await this.get(id, true, { ...config, models: [details] })).models[0]?.cost;
  }

  /** Whether config.json has it. */
  isConfigured(id: string): boolean {
    return Object.hasOwn(this.#sources.settings.current().routes, id);
  }

  /** The configured routes, then the providers for which there is a key, then the declared routes. */
  #listIds(): string[] {
    const { settings, env, declared } = this.#sources;
    const { routes, defaultModel } = settings.current();
    const found = [...HOSTED].filter(([id, { keys, onlyWhenNamed }]) => {
      const variables = onlyWhenNamed && !defaultModel?.startsWith(`${id}/`) ? [] : keys;
      return variables.some((variable) => env[variable]?.trim());
    });
    return [
      ...new Set([...Object.keys(routes), ...found.map(([id]) => id), ...Object.keys(declared?.current() ?? {})]),
    ];
  }

  #configOf(id: string): RouteConfig {
    const routes = { ...this.#sources.declared?.current(), ...this.#sources.settings.current().routes };
    return (Object.hasOwn(routes, id) && routes[id]) || {};
  }

  #checkKnown(id: string, purpose: Text = ""): void {
    const ids = this.#listIds();
    const known = [...ids, ...HOSTED.keys(), ...SERVERS.map((server) => server.id)];
    if (known.includes(id)) return;
    throw notFound(
      say("models.noRoute", { id: JSON.stringify(id), purpose }),
      suggest(id, known) ?? offer(say("models.routes"), ids),
    );
  }

  async #findFirst(hurried: boolean): Promise<Target> {
    const declared = this.#sources.declared?.current() ?? {};
    let problem: Route["problem"];
    for (const id of this.#listIds().filter((listed) => !Object.hasOwn(declared, listed))) {
      // When the routes that the person set up are broken, their work must not go to a provider that was merely found.
      if (problem && !this.isConfigured(id)) break;

      const route = await this.get(id, hurried);
      if (!route.problem && route.models[0]) return { route, model: route.models[0] };
      if (route.config.enabled !== false) problem ??= route.problem;
    }

    const hint = say("models.setUpOne");
    throw new BelayError(
      problem ?? worded({ layer: "config", code: "NO_MODEL", message: say("models.noneSetUp"), hint }),
    );
  }

  async #findNamed(ref: string, hurried: boolean): Promise<Target> {
    const [id = "", ...rest] = ref.split("/");
    const modelId = rest.join("/");
    if (!modelId) {
      throw notFound(say("models.badRef", { ref: JSON.stringify(ref) }), hintForRef(ref, await this.list()));
    }

    if (!this.isConfigured(id) && !HOSTED.has(id)) {
      await this.#sources.declared?.learn(hurried);
      this.#checkKnown(id, say("models.forModel", { ref: JSON.stringify(ref) }));
    }

    // A server whose models nobody listed, or a gateway whose catalogue failed, is trusted to know the name.
    let route = await this.get(id, hurried);
    const isUnlisted = !route.provider && !route.catalogue?.models && !route.config.models;
    if (isUnlisted) route = await this.get(id, hurried, { ...route.config, models: [{ id: modelId }] });
    if (route.problem) throw new BelayError(route.problem);

    const model = route.models.find((candidate) => candidate.id === modelId);
    if (model) return { route, model };

    const names = route.models.map((candidate) => candidate.id);
    const hint = say("models.addOthers", { offer: suggest(modelId, names) ?? offer(say("models.models"), names) });
    throw notFound(say("models.noModel", { id, model: JSON.stringify(modelId) }), hint);
  }
}

function hintForRef(word: string, routes: Route[]): Text {
  const refs = routes.flatMap(({ id, models, problem }) => (problem ? [] : models.map((model) => `${id}/${model.id}`)));
  const meant = refs.find((ref) => ref.endsWith(`/${word}`) || ref.startsWith(`${word}/`));
  return meant ? say("models.didYouMean", { meant: JSON.stringify(meant) }) : offer(say("models.models"), refs);
}

function notFound(message: Text, hint: Text): BelayError {
  return new BelayError({ layer: "config", code: "UNKNOWN_MODEL", message, hint });
}

function offer(what: Text, names: string[]): Text {
  if (names.length === 0) return say("models.noneOf", { what });
  const named = names.slice(0, NAMES_IN_HINT).join(", ");
  const count = names.length - NAMES_IN_HINT;
  return say("models.theyAre", { what, names: count > 0 ? say("changes.andMore", { named, count }) : named });
}

type Description = Pick<Route, "name" | "baseUrl" | "models" | "provider" | "isServer">;

function describeServer(id: string, config: RouteConfig): Description {
  const server = SERVERS.find((candidate) => candidate.id === id);
  const api = config.api ?? server?.api ?? DEFAULT_API;
  const baseUrl = config.baseUrl ?? server?.baseUrl ?? "";
  const models = (config.models ?? []).map((model) =>
    withDetails(unknownModel(id, model.id, api, baseUrl), detailsOf(config, model.id)),
  );
  return { name: server?.name ?? id, baseUrl, models, isServer: !config.preset && SERVER_APIS.includes(api) };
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
  const models = wanted.map((model) => withDetails(define(model.id), detailsOf(config, model.id)));
  const hasStranger = wanted.some((model) => !known.some((listed) => listed.id === model.id));
  const isServer = address !== undefined && hasStranger && SERVER_APIS.includes(usual.api);
  return { name: provider.name, baseUrl: address ?? provider.baseUrl ?? usual.baseUrl, models, provider, isServer };
}

function findProblem({ id, config, baseUrl, accounts }: Route, env: NodeJS.ProcessEnv): Failure | undefined {
  const problem = (code: string, what: Text, hint: Text): Failure => {
    return worded({ layer: "config", code, message: say("models.route", { id, what }), hint });
  };
  const hosted = HOSTED.get(id);

  if (config.enabled === false) return problem("ROUTE_DISABLED", say("models.off"), say("models.turnOn", { id }));
  if (!baseUrl) return problem("NO_ADDRESS", say("models.lacksAddress"), say("models.giveAddress"));

  const variables = keyVariables(config, config.baseUrl ? [] : hosted?.keys);
  if (variables.length > 0 && accounts.length === 0) {
    const names = say("system.either", { parts: variables.map(({ apiKeyEnv }) => showVariable(apiKeyEnv)) });
    return problem("NO_KEY", say("models.lacksKey"), say("models.giveKey", { names, id }));
  }

  const fault = accounts[0] && findKeyFault(accounts[0].key);
  if (fault)
    return problem(
      "BAD_KEY",
      say("models.hasBadKey", { fault }),
      say("models.replaceKey", { source: String(accounts[0]?.source) }),
    );

  const unset = hosted?.needs?.find((variable) => !env[variable]);
  if (unset) return problem("NO_ADDRESS", say("models.needsVariable", { name: unset }), say("models.setVariable"));
  return undefined;
}

function findLackOfModels({ id, models, catalogue }: Route): Failure | undefined {
  if (models.length > 0) return undefined;
  if (catalogue?.failure) return catalogue.failure;

  const lack = { layer: "config", code: "NO_MODEL" } as const;
  if (catalogue && !catalogue.models) return worded({ ...lack, message: say("models.listing", { id }) });

  const hint = say("models.giveModels");
  return worded({ ...lack, message: say("models.listsNone", { id }), hint });
}

export function platformOf({ id, config, provider }: Route): string {
  return config.platform ?? (provider ? id : "custom");
}

/** What the person wrote about a model. */
export function configuredModel({ config }: Route, modelId: string): ModelConfig | undefined {
  return detailsOf(config, modelId);
}

/** The model as this account reaches it: at the account's own address, and with its headers. */
export function modelForAccount(route: Route, model: Model<Api>, account: Account | undefined): Model<Api> {
  const place = (address: string): string =>
    route.config.preset ? chatAddress(address) : adapterAddress(model.api, address);
  const placed = account?.endpoint ? { ...model, baseUrl: place(account.endpoint) } : model;
  return account?.headers ? { ...placed, headers: { ...model.headers, ...account.headers } } : placed;
}

export function describeTarget({ route, model }: Target): ResolvedModel {
  const { headers: _, ...definition } = model;
  // The reply shares the window with the conversation.
  if (route.isServer && !configuredModel(route, model.id)?.maxTokens) {
    definition.maxTokens = Math.min(model.maxTokens, Math.floor(model.contextWindow / 4));
  }

  const choice = {
    id: route.id,
    useModel: model.id,
    name: route.name,
    baseUrl: route.baseUrl,
    platform: platformOf(route),
  };
  return { choice, definition, priced: hasPrice({ route, model }) || reportsCost(model) };
}
