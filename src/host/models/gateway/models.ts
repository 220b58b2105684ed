import type { Api, Model } from "@earendil-works/pi-ai";
import type { RouteConfig } from "../../../protocol/route-config.ts";
import { DEFAULT_API, unknownModel, withDetails } from "../definitions.ts";
import { type GatewayModel, gatewayRoot } from "./catalogue.ts";

const LEVELS = ["minimal", "low", "medium", "high", "xhigh"];

export function chatAddress(address: string): string {
  return `${gatewayRoot(address)}/v2`;
}

/** The models that the route lists, or else all of the catalogue's. One that the catalogue lacks is taken on trust. */
export function defineGatewayModels(routeId: string, config: RouteConfig, listed: GatewayModel[]): Model<Api>[] {
  const baseUrl = chatAddress(config.baseUrl ?? "");

  function define(id: string): Model<Api> {
    const { credits: _, efforts, ...details } = listed.find((model) => model.id === id) ?? { id };
    const levels = LEVELS.map((level) => [level, efforts?.includes(level) ? level : null]);
    const thinkingLevelMap = efforts?.length ? Object.fromEntries(levels) : undefined;
    return withDetails({ ...unknownModel(routeId, id, DEFAULT_API, baseUrl), baseUrl, thinkingLevelMap }, details);
  }

  return config.models?.map((model) => withDetails(define(model.id), model)) ?? listed.map(({ id }) => define(id));
}
