import { toFailure } from "../../protocol/failure.ts";
import { openCredentials } from "../config/credentials.ts";
import type { Settings } from "../config/settings.ts";
import type { Home } from "../home/home.ts";
import type { Log } from "../home/log.ts";
import { hideKey } from "./accounts.ts";
import { attemptRequest } from "./attempt.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "./models.ts";
import { openNetwork } from "./network.ts";
import { listProviders } from "./providers.ts";
import { abortedReply, emptyMessage, failedReply } from "./replies.ts";
import { describeRoute, isPriced } from "./route.ts";
import { openRoutes } from "./routes.ts";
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

  async function resolve(ref?: string): Promise<ResolvedModel> {
    const { route, model } = await routes.find(ref);
    const { headers: _, ...definition } = model;
    const platform = route.config.platform ?? (route.provider ? route.id : "custom");
    return {
      choice: { id: route.id, useModel: model.id, name: route.name, baseUrl: route.baseUrl, platform },
      definition,
      priced: isPriced(route, model),
    };
  }

  async function ask(request: ModelRequest, listener: ReplyListener): Promise<ModelReply> {
    const { choice, definition } = request.model;
    let key: string | undefined;
    try {
      // Found afresh, so that a mended key or address counts from the next request, and the two always belong together.
      const target = await routes.find(`${choice.id}/${choice.useModel}`);
      const account = target.route.accounts[0];
      key = account?.key;
      return await attemptRequest({ ...target, account, network, env, userAgent }, request, listener);
    } catch (error) {
      if (request.signal.aborted) return abortedReply(emptyMessage(definition));
      const failure = toFailure(error);
      return failedReply(emptyMessage(definition), { ...failure, message: hideKey(failure.message, key) });
    }
  }

  return {
    resolve,
    listProviders,
    listRoutes: async () => (await routes.list()).map(describeRoute),
    discoverModels: async (address) => (await askForModels(network, readAddress(address))).map(({ id }) => id),
    async saveRoute(id, input) {
      await saveRoute({ settings, credentials, routes, network }, id, input);
      return describeRoute(await routes.get(id));
    },
    async request(request, listener) {
      const reply = await ask(request, listener);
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
