import type { Api, Model } from "@earendil-works/pi-ai";
import { BelayError } from "../../protocol/failure.ts";
import type { RouteConfig } from "../../protocol/route-config.ts";
import type { Credentials } from "../base/config/credentials.ts";
import { suggest } from "../base/config/mistakes.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Catalogues } from "./gateway.ts";
import { HOSTED, SERVERS } from "./providers.ts";
import { buildRoute, type Route } from "./route.ts";

const NAMES_IN_HINT = 8;

export interface Target {
  route: Route;
  model: Model<Api>;
}

/** The routes as they are at the moment of each call. What is `hurried` waits only briefly for a gateway's catalogue. */
export interface Routes {
  /** Always hurried. */
  list(): Promise<Route[]>;
  /** Whatever is known under that name, even if it is nothing. Hurried. */
  get(id: string): Promise<Route>;
  /** As `get`, but it must be set up or well known, and its catalogue is waited for unless `hurried`. */
  require(id: string, hurried?: boolean): Promise<Route>;
  /** Finds `ROUTE/MODEL`, or the default. Throws a `BelayError` unless it can be used. */
  find(ref?: string, hurried?: boolean): Promise<Target>;
}

/** Routes that extensions declare. They come last, and are never the default unless the person names one. */
export interface DeclaredRoutes {
  current(): Record<string, RouteConfig>;
  /** Brings `current` up to date, which can mean loading the extensions. */
  learn(hurried: boolean): Promise<void>;
}

export function openRoutes(
  settings: Settings,
  credentials: Credentials,
  catalogues: Catalogues,
  env: NodeJS.ProcessEnv,
  declared?: DeclaredRoutes,
): Routes {
  /** The configured routes, then the providers for which there is a key. */
  function listIds(): string[] {
    const { routes, defaultModel } = settings.current();
    const found = [...HOSTED].filter(([id, { keys, onlyWhenNamed }]) => {
      const variables = onlyWhenNamed && !defaultModel?.startsWith(`${id}/`) ? [] : keys;
      return variables.some((variable) => env[variable]?.trim());
    });
    return [...new Set([...Object.keys(routes), ...found.map(([id]) => id), ...declaredIds()])];
  }

  function declaredIds(): string[] {
    return Object.keys(declared?.current() ?? {});
  }

  function configOf(id: string): RouteConfig {
    const routes = { ...declared?.current(), ...settings.current().routes };
    return (Object.hasOwn(routes, id) && routes[id]) || {};
  }

  function get(id: string, hurried = true, config = configOf(id)): Promise<Route> {
    return buildRoute(id, {
      config,
      stored: credentials.read(id),
      env,
      readCatalogue: (baseUrl, accounts) => catalogues.read(id, baseUrl, accounts, hurried),
    });
  }

  function checkKnown(id: string, purpose = ""): void {
    const ids = listIds();
    const known = [...ids, ...HOSTED.keys(), ...SERVERS.map((server) => server.id)];
    if (known.includes(id)) return;
    throw notFound(`There is no route ${JSON.stringify(id)}${purpose}.`, suggest(id, known) ?? offer("routes", ids));
  }

  async function findFirst(hurried: boolean): Promise<Target> {
    let problem: Route["problem"];
    for (const id of listIds().filter((listed) => !declaredIds().includes(listed))) {
      // When the routes that the person set up are broken, their work must not go to a provider that was merely found.
      if (problem && !Object.hasOwn(settings.current().routes, id)) break;

      const route = await get(id, hurried);
      if (!route.problem && route.models[0]) return { route, model: route.models[0] };
      if (route.config.enabled !== false) problem ??= route.problem;
    }

    const hint =
      'Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, run "belay" to add a provider, or add a route to config.json.';
    throw new BelayError(problem ?? { layer: "config", code: "NO_MODEL", message: "No model is set up.", hint });
  }

  async function findNamed(ref: string, hurried: boolean): Promise<Target> {
    const [id = "", ...rest] = ref.split("/");
    const modelId = rest.join("/");
    if (!modelId) throw notFound(`${JSON.stringify(ref)} is not of the form ROUTE/MODEL.`, await hintForRef(ref));

    if (!Object.hasOwn(settings.current().routes, id) && !HOSTED.has(id)) {
      await declared?.learn(hurried);
      checkKnown(id, ` for the model ${JSON.stringify(ref)}`);
    }

    // A server whose models nobody listed, or a gateway whose catalogue failed, is trusted to know the name.
    const config = configOf(id);
    let route = await get(id, hurried, config);
    const isUnlisted = !route.provider && !route.catalogue?.models && !config.models;
    if (isUnlisted) route = await get(id, hurried, { ...config, models: [{ id: modelId }] });
    if (route.problem) throw new BelayError(route.problem);

    const model = route.models.find((candidate) => candidate.id === modelId);
    if (model) return { route, model };

    const names = route.models.map((candidate) => candidate.id);
    const hint = `${suggest(modelId, names) ?? offer("models", names)} Add others to its "models" in config.json.`;
    throw notFound(`The route "${id}" has no model ${JSON.stringify(modelId)}.`, hint);
  }

  async function hintForRef(word: string): Promise<string> {
    const usable = (await list()).filter((route) => !route.problem);
    const refs = usable.flatMap((route) => route.models.map((model) => `${route.id}/${model.id}`));
    const meant = refs.find((ref) => ref.endsWith(`/${word}`) || ref.startsWith(`${word}/`));
    return meant ? `Did you mean ${JSON.stringify(meant)}?` : offer("models", refs);
  }

  async function list(): Promise<Route[]> {
    await declared?.learn(true);
    return Promise.all(listIds().map((id) => get(id)));
  }

  return {
    list,
    get,
    async require(id, hurried = false) {
      checkKnown(id);
      return get(id, hurried);
    },
    async find(ref, hurried = false) {
      const wanted = ref ?? settings.current().defaultModel;
      return wanted === undefined ? findFirst(hurried) : findNamed(wanted, hurried);
    },
  };
}

function notFound(message: string, hint: string): BelayError {
  return new BelayError({ layer: "config", code: "UNKNOWN_MODEL", message, hint });
}

function offer(what: string, names: string[]): string {
  if (names.length === 0) return `No ${what} are set up.`;
  const more = names.length > NAMES_IN_HINT ? ` and ${names.length - NAMES_IN_HINT} more` : "";
  return `The ${what} are ${names.slice(0, NAMES_IN_HINT).join(", ")}${more}.`;
}
