import { Credentials } from "../base/config/credentials.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import type { Log } from "../base/log/log.ts";
import { preloadAdapter } from "./adapters.ts";
import { ContextWindows } from "./context-windows.ts";
import { openCatalogues } from "./gateway.ts";
import { type Models, type ResolvedModel, UNHEARD } from "./models.ts";
import { loadUndici, openNetwork } from "./network.ts";
import { Cooldowns } from "./retry/cooldowns.ts";
import { Requester } from "./retry/fallback.ts";
import { configuredModel, isPriced, platformOf } from "./route.ts";
import { type DeclaredRoutes, openRoutes, type Target } from "./routes.ts";
import type { SetupParts } from "./setup/input.ts";
import { createSetup } from "./setup/setup.ts";

export interface ModelsOptions {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  log: Log;
  /** Belay's version, for the User-Agent. */
  version: string;
  declared?: DeclaredRoutes;
}

export function createModels({ home, env, settings, log, version, declared }: ModelsOptions): Models {
  const userAgent = `Belay/${version}`;
  const credentials = new Credentials(home);
  const network = openNetwork(env, userAgent);
  const catalogues = openCatalogues(network);
  const routes = openRoutes(settings, credentials, catalogues, env, declared);
  const cooldowns = new Cooldowns();
  const windows = new ContextWindows(network);
  const wiring = { settings, routes, cooldowns, describe, network, windows, env, userAgent };
  const requester = new Requester(wiring);

  function describe({ route, model }: Target): ResolvedModel {
    const { headers: _, ...definition } = model;
    // The reply shares the window with the conversation.
    if (route.isServer && !configuredModel(route, model.id)?.maxTokens) {
      definition.maxTokens = Math.min(model.maxTokens, Math.floor(model.contextWindow / 4));
    }

    const platform = platformOf(route);
    return {
      choice: { id: route.id, useModel: model.id, name: route.name, baseUrl: route.baseUrl, platform },
      definition,
      priced: isPriced(route, model),
    };
  }

  // It sees only that account and no cooldown, so that a resting account can be tested too.
  const probe: SetupParts["probe"] = async ({ route, model }, account, request) => {
    const target = { route: { ...route, accounts: account ? [account] : [] }, model };
    const alone = new Requester({
      ...wiring,
      routes: { ...routes, find: async () => target },
      cooldowns: new Cooldowns(),
    });
    return (await alone.request({ ...request, model: describe(target) }, UNHEARD)).failure;
  };
  const parts = { settings, credentials, routes, catalogues, windows, network, probe };

  return {
    async resolve(ref, options) {
      const target = await routes.find(ref);
      return describe(options?.checkOnly ? target : await windows.learn(target, options?.signal));
    },
    preload: ({ definition }) => Promise.allSettled([loadUndici(), preloadAdapter(definition.api)]),
    ...createSetup(parts, (route, account) => cooldowns.cooldownOf(route.id, account)),
    async request(request, listener) {
      const reply = await requester.request(request, listener);
      if (reply.failure) {
        const { code, status, requestId } = reply.failure;
        const { id: route, useModel: model } = request.model.choice;
        log.warn({ route, model, code, status, requestId }, "model request failed");
      }
      return reply;
    },
    close: () => network.close(),
  };
}
