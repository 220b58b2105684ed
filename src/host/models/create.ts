import type { Attempt } from "../../protocol/usage.ts";
import { Credentials } from "../base/config/credentials.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import type { Log } from "../base/log/log.ts";
import type { Adjustments } from "./adjustments.ts";
import { ContextWindows } from "./context-windows.ts";
import { Cooldowns } from "./cooldowns.ts";
import { Catalogues } from "./gateway.ts";
import type { Models } from "./models.ts";
import { type Network, openNetwork } from "./network.ts";
import { Requester } from "./requester.ts";
import { type DeclaredRoutes, describeTarget, Routes } from "./routes.ts";
import { RouteSetup } from "./setup.ts";

interface ModelsOptions {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  log: Log;
  /** Belay's version, for the User-Agent. */
  version: string;
  declared?: DeclaredRoutes;
  onTest?: ModelParts["onTest"];
}

/** What requests and the set-up of routes share. */
export interface ModelParts {
  env: NodeJS.ProcessEnv;
  userAgent: string;
  settings: Settings;
  credentials: Credentials;
  network: Network;
  catalogues: Catalogues;
  routes: Routes;
  windows: ContextWindows;
  cooldowns: Cooldowns;
  /** By route, model and address. */
  learnt: Map<string, Adjustments>;
  /** Hears each request that tests a connection. It belongs to no run, and is billed all the same. */
  onTest?(attempt: Attempt): void;
}

export function createModels({ home, env, settings, log, version, declared, onTest }: ModelsOptions): Models {
  const userAgent = `Belay/${version}`;
  const credentials = new Credentials(home);
  const network = openNetwork(env, userAgent);
  const catalogues = new Catalogues(network);
  const routes = new Routes({ settings, credentials, catalogues, env, declared });
  const windows = new ContextWindows(network);
  const parts = {
    env,
    userAgent,
    settings,
    credentials,
    network,
    catalogues,
    routes,
    windows,
    cooldowns: new Cooldowns(),
    learnt: new Map<string, Adjustments>(),
    onTest,
  };
  const requester = new Requester(parts, (ref) => routes.find(ref));

  return {
    setup: new RouteSetup(parts),
    async resolve(ref, options) {
      const target = await routes.find(ref);
      return describeTarget(options?.checkOnly ? target : await windows.learn(target, options?.signal));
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
    typedPrice: (routeId, modelId) => routes.typedPrice(routeId, modelId),
    close: () => network.close(),
  };
}
