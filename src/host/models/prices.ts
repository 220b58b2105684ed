import type { Api, Model } from "@earendil-works/pi-ai";
import type { ModelInfo } from "../../protocol/models.ts";
import { isLoopback } from "../sandbox/boundary/hosts.ts";
import { detailsOf } from "./definitions.ts";
import type { Target } from "./routes.ts";
import { makerOf, vendorOf } from "./vendors.ts";

/** Whether its `cost` is known, as against being zero for want of one. A gateway bills in its own credits. */
export function hasPrice({ route, model }: Target): boolean {
  const { config, provider, baseUrl, accounts } = route;
  if (model.cost.input + model.cost.output > 0 || detailsOf(config, model.id).cost) return true;
  if (provider && /[:-]free$/.test(model.id)) return true;

  const addresses = accounts.length > 0 ? accounts.map(({ endpoint }) => endpoint ?? baseUrl) : [baseUrl];
  const isHere = addresses.every((address) => URL.canParse(address) && isLoopback(new URL(address)));
  return isHere && !config.preset && !isOnlyHosted(model);
}

/** A server on this machine that offers such a model passes the requests on to someone who bills them. */
function isOnlyHosted(model: Model<Api>): boolean {
  return ["anthropic", "google", "openai"].includes(makerOf(model) ?? "") || /[:-]cloud$/.test(model.id);
}

/**
 * How much of the listed price a request costs. DeepSeek halves it outside its peak hours. It does so on Chinese public
 * holidays too, which are not known ahead and so count in full. A price that the person typed is taken as it is.
 */
export function shareOfPrice({ route, model }: Target, ...timesMs: number[]): number {
  const isDeepSeek = vendorOf({ provider: "", baseUrl: route.baseUrl }) === "deepseek";
  return isDeepSeek && !detailsOf(route.config, model.id).cost && !timesMs.some(isDeepSeekPeak) ? 0.5 : 1;
}

function isDeepSeekPeak(timeMs: number): boolean {
  const time = new Date(timeMs);
  const [day, hour] = [time.getUTCDay(), time.getUTCHours()];
  return day >= 1 && day <= 5 && ((hour >= 1 && hour < 4) || (hour >= 6 && hour < 10));
}

/** OpenRouter says with each reply what it has charged. */
export function reportsCost(model: Model<Api>): boolean {
  return vendorOf(model) === "openrouter" && model.api === "openai-completions";
}

export function describeCost({ cost: { tiers, ...cost } }: Model<Api>): Pick<ModelInfo, "cost" | "costRisesAbove"> {
  const { input, output, cacheRead, cacheWrite } = cost;
  const costRisesAbove = tiers?.length ? Math.min(...tiers.map((tier) => tier.inputTokensAbove)) : undefined;
  return { cost: { input, output, cacheRead, cacheWrite }, costRisesAbove };
}
