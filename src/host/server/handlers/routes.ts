import type { routeEndpoints } from "../../../protocol/endpoints/routes.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function routeHandlers(host: Host): HandlersOf<typeof routeEndpoints> {
  const { models } = host;

  return {
    listProviders: () => models.listProviders(),
    discoverModels: ({ body }) => models.discoverModels(body),
    saveRoute: ({ params, body }) => models.saveRoute(params.routeId, body),
    async removeRoute({ params }) {
      await models.removeRoute(params.routeId);
      return {};
    },
    testRoute: ({ params, body }) => models.testRoute(params.routeId, body.model),
    addAccount: ({ params, body }) => models.addAccount(params.routeId, body),
    orderAccounts: ({ params, body }) => models.orderAccounts(params.routeId, body.labels),
    removeAccount: ({ params }) => models.removeAccount(params.routeId, params.label),
    getModelDefaults: () => models.getDefaults(),
    saveModelDefaults: ({ body }) => models.saveDefaults(body),
  };
}
