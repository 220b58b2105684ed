import { openCredentials } from "../config/credentials.ts";
import type { Settings } from "../config/settings.ts";
import type { Home } from "../home/home.ts";
import type { Log } from "../home/log.ts";
import type { Models, ResolvedModel } from "./models.ts";
import { openNetwork } from "./network.ts";
import { listProviders } from "./providers.ts";
import { Holds } from "./retry/holds.ts";
import { Requester } from "./retry/requester.ts";
import { describeRoute, isPriced } from "./route.ts";
import { openRoutes, type Target } from "./routes.ts";
import { askForModels, readAddress, saveRoute } from "./setup.ts";

export interface ModelsOptions {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  log: Log;
  /** Belay's version, for the User-Agent. */
  version: string;
}

export function createModels({ home, env, settings, log, version }: ModelsOptions): Models {
  const userAgent = `Belay/${version}`;
  const credentials = openCredentials(home);
  const routes = openRoutes(settings, credentials, env);
  const network = openNetwork(env, userAgent);
  const holds = new Holds();
  const requester = new Requester({ settings, routes, holds, describe, network, env, userAgent });

  function describe({ route, model }: Target): ResolvedModel {
    const { headers: _, ...definition } = model;
    const platform = route.config.platform ?? (route.provider ? route.id : "custom");
    return {
      choice: { id: route.id, useModel: model.id, name: route.name, baseUrl: route.baseUrl, platform },
      definition,
      priced: isPriced(route, model),
    };
  }

  return {
    resolve: async (ref) => describe(await routes.find(ref)),
    listProviders,
    listRoutes: async () => (await routes.list()).map(describeRoute),
    discoverModels: async (address) => (await askForModels(network, readAddress(address))).map(({ id }) => id),
    async saveRoute(id, input) {
      await saveRoute({ settings, credentials, routes, network }, id, input);
      return describeRoute(await routes.get(id));
    },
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
