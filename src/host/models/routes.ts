import type { Api, Model } from "@earendil-works/pi-ai";
import { BelayError } from "../../protocol/failure.ts";
import type { RouteConfig } from "../../protocol/route-config.ts";
import type { Credentials } from "../config/credentials.ts";
import type { Settings } from "../config/settings.ts";
import { suggest } from "../config/suggest.ts";
import { HOSTED, SERVERS } from "./providers.ts";
import { buildRoute, type Route } from "./route.ts";

const NAMES_IN_HINT = 8;

export interface Target {
  route: Route;
  model: Model<Api>;
}

/** The routes as they are at the moment of each call. */
export interface Routes {
  list(): Promise<Route[]>;
  get(id: string): Promise<Route>;
  /** Finds `ROUTE/MODEL`, or the default. Throws a `BelayError` unless it can be used. */
  find(ref?: string): Promise<Target>;
}

export function openRoutes(settings: Settings, credentials: Credentials, env: NodeJS.ProcessEnv): Routes {
  /** The configured routes, then the providers for which there is a key. */
  function listIds(): string[] {
    const { routes, defaultModel } = settings.current();
    const found = [...HOSTED].filter(([id, { keys, onlyWhenNamed }]) => {
      const variables = onlyWhenNamed && !defaultModel?.startsWith(`${id}/`) ? [] : keys;
      return variables.some((variable) => env[variable]?.trim());
    });
    return [...new Set([...Object.keys(routes), ...found.map(([id]) => id)])];
  }

  function configOf(id: string): RouteConfig {
    const { routes } = settings.current();
    return (Object.hasOwn(routes, id) && routes[id]) || {};
  }

  function get(id: string, config = configOf(id)): Promise<Route> {
    return buildRoute(id, { config, stored: credentials.accounts(id), env });
  }

  async function findFirst(): Promise<Target> {
    let problem: Route["problem"];
    for (const id of listIds()) {
      // When the routes that the person set up are broken, their work must not go to a provider that was merely found.
      if (problem && !Object.hasOwn(settings.current().routes, id)) break;

      const route = await get(id);
      if (!route.problem && route.models[0]) return { route, model: route.models[0] };
      if (route.config.enabled !== false) problem ??= route.problem;
    }

    const hint =
      'Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, run "belay" to add a provider, or add a route to config.json.';
    throw new BelayError(problem ?? { layer: "config", code: "NO_MODEL", message: "No model is set up.", hint });
  }

  async function findNamed(ref: string): Promise<Target> {
    const [id = "", ...rest] = ref.split("/");
    const modelId = rest.join("/");
    if (!modelId) throw notFound(`${JSON.stringify(ref)} is not of the form ROUTE/MODEL.`, await hintForRef(ref));

    const ids = listIds();
    const wellKnown = [...HOSTED.keys(), ...SERVERS.map((server) => server.id)];
    if (!ids.includes(id) && !wellKnown.includes(id)) {
      const hint = suggest(id, [...ids, ...wellKnown]) ?? offer("routes", ids);
      throw notFound(`There is no route ${JSON.stringify(id)} for the model ${JSON.stringify(ref)}.`, hint);
    }

    // A server whose models nobody listed is trusted to know the name.
    const config = configOf(id);
    const route = await get(id, HOSTED.has(id) ? config : { models: [{ id: modelId }], ...config });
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

  function list(): Promise<Route[]> {
    return Promise.all(listIds().map((id) => get(id)));
  }

  return {
    list,
    get,
    async find(ref) {
      const wanted = ref ?? settings.current().defaultModel;
      return wanted === undefined ? findFirst() : findNamed(wanted);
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
