import { z } from "zod";
import { BelayError } from "../../protocol/failure.ts";
import type { ModelConfig } from "../../protocol/route-config.ts";
import { adapterAddress } from "./definitions.ts";
import { type Exchange, recordingFetch } from "./exchange.ts";
import { explainFailure } from "./failures.ts";
import type { Network } from "./network.ts";

const LIMIT_SECONDS = 10;

const Size = z.int().positive().optional().catch(undefined);
const Listing = z.object({
  data: z.array(z.object({ id: z.string().min(1), max_model_len: Size, context_length: Size })).nullable(),
});

export interface ServerAddress {
  api: string;
  baseUrl: string;
  key?: string;
}

/** Asks a server for its models, with their context sizes where it tells them. */
export async function discoverModels(network: Network, { api, baseUrl, key }: ServerAddress): Promise<ModelConfig[]> {
  const isAnthropic = api === "anthropic-messages";
  const url = adapterAddress(api, baseUrl) + (isAnthropic ? "/v1/models?limit=1000" : "/models");
  const headers: HeadersInit = isAnthropic
    ? { "x-api-key": key ?? "", "anthropic-version": "2023-06-01" }
    : { authorization: `Bearer ${key}` };

  const exchange: Exchange = { headers: {} };
  const signal = AbortSignal.timeout(LIMIT_SECONDS * 1000);
  const body = await recordingFetch(
    network,
    exchange,
    Boolean(key),
  )(url, { headers, signal })
    .then((response) => response.json())
    .catch(() => undefined);

  if (signal.aborted) {
    const message = `${baseUrl} did not list its models within ${LIMIT_SECONDS} seconds.`;
    throw new BelayError({ layer: "provider", code: "TIMEOUT", message, hint: "Check the address." });
  }
  if (exchange.status === undefined || exchange.status >= 300) {
    const account = key ? { label: "the form", source: "the form", key } : undefined;
    throw new BelayError(explainFailure({ name: "The server", baseUrl, account }, exchange, ""));
  }

  const listing = Listing.safeParse(body);
  if (!listing.success) {
    const hint = "Check the address, or type the model's name yourself.";
    throw new BelayError({ layer: "provider", code: "SERVER", message: `${url} is not a list of models.`, hint });
  }

  // Models that cannot chat go last, so that none of them becomes the default.
  const isEmbedding = ({ id }: ModelConfig): number => Number(/embed|rerank/i.test(id));
  return (listing.data.data ?? [])
    .map((model) => ({ id: model.id, contextWindow: model.max_model_len ?? model.context_length }))
    .sort((a, b) => isEmbedding(a) - isEmbedding(b));
}
