import type { routeEndpoints } from "../../../protocol/endpoints/routes.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function routeHandlers(host: Host): HandlersOf<typeof routeEndpoints> {
  const { models } = host;

  return {
    listProviders: () => models.listProviders(),
    discoverModels: ({ body }) => models.discoverModels(body),
    saveRoute: ({ params, body }) => models.saveRoute(params.routeId, body),
  };
}
