import { z } from "zod";
import type { Loaded } from "../../../protocol/pipe/extensions.ts";
import { Cost, ModelConfig, RouteConfig, RouteId } from "../../../protocol/route-config.ts";
import type { Member } from "./members.ts";

/** The part of Pi's provider configuration that a route has a place for. */
const Provider = RouteConfig.pick({ api: true, baseUrl: true })
  .required({ baseUrl: true })
  .extend({
    apiKey: z.string().default(""),
    models: z.array(ModelConfig.extend({ cost: Cost.strip().optional() }).strip()).min(1),
  })
  .strip();

/** Returns why not, for a route that cannot be used. The host would send a key wherever the route says, so it needs a grant. */
export function toRoute(
  { source, config }: Member,
  { name, config: declared }: Loaded["routes"][number],
): RouteConfig | string {
  if (source !== "home") return `Its route "${name}" is not offered: only the home's extensions may declare routes.`;

  const { data, error } = z.object({ name: RouteId, provider: Provider }).safeParse({ name, provider: declared });
  if (error) return `Its route "${name}" cannot be used:\n${z.prettifyError(error)}`;

  const { apiKey, ...route } = data.provider;
  const apiKeyEnv = /^\$\{?(\w+)\}?$/.exec(apiKey)?.[1];
  if (!apiKeyEnv) return route;
  if (config.keys.includes(apiKeyEnv)) return { ...route, accounts: [{ apiKeyEnv }] };
  return `Its route "${name}" would send ${apiKeyEnv} to ${route.baseUrl}. To allow that, add ${apiKeyEnv} to its keys.`;
}
