import type { AgentInfo } from "../../../protocol/api.ts";
import type { RouteInfo } from "../../../protocol/models.ts";
import { OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/own-route.ts";
import { t } from "../../text/translate.ts";

/** Those that can serve it. Its own sign-in is offered as one more. */
export function routesFor(agent: AgentInfo, routes: RouteInfo[]): RouteInfo[] {
  const { name, ownModels, signIn, refusedPlatforms = [] } = agent;
  if (ownModels) return [];

  const fitting = routes.filter(({ id, platform }) => id !== OWN_ROUTE && !refusedPlatforms.includes(platform));
  if (!signIn) return fitting;
  return signIn === "first" ? [signInRoute(name), ...fitting] : [...fitting, signInRoute(name)];
}

function signInRoute(name: string): RouteInfo {
  const model = { ref: `${OWN_ROUTE}/${OWN_DEFAULT}`, id: OWN_DEFAULT, name: t("agents.ownSignIn") };
  return {
    id: OWN_ROUTE,
    name,
    baseUrl: "",
    kind: "hosted",
    apis: [],
    platform: "acp",
    enabled: true,
    configured: false,
    loading: false,
    accounts: [],
    models: [{ ...model, contextWindow: 0, images: false, thinking: false }],
  };
}
