import type { AgentInfo } from "../../protocol/api.ts";
import type { RouteInfo } from "../../protocol/models.ts";

export function routesFor({ ownModels, refusedPlatforms = [] }: AgentInfo, routes: RouteInfo[]): RouteInfo[] {
  return ownModels ? [] : routes.filter(({ platform }) => !refusedPlatforms.includes(platform));
}
