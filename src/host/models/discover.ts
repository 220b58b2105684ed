import { z } from "zod";
import { BelayError } from "../../protocol/failure.ts";
import type { ModelConfig } from "../../protocol/route-config.ts";
import type { Account } from "./accounts.ts";
import { adapterAddress } from "./definitions.ts";
import { type Exchange, recordingFetch } from "./exchange.ts";
import { explainFailure, type Peer } from "./failures.ts";
import type { Network } from "./network.ts";

const LIMIT_SECONDS = 10;

export const Size = z.int().positive().optional().catch(undefined);
const Refusal = z.object({ code: z.coerce.number().refine((code) => code !== 0) });
const Listing = z.object({
  data: z.array(z.object({ id: z.string().min(1), max_model_len: Size, context_length: Size })).nullable(),
});

export interface ServerAddress {
  api: string;
  baseUrl: string;
  account?: Account;
}

/** Asks a server for its models, with their context sizes where it tells them. */
export async function discoverModels(network: Network, address: ServerAddress): Promise<ModelConfig[]> {
  const { api, baseUrl, account } = address;
  const isAnthropic = api === "anthropic-messages";
  const url = adapterAddress(api, baseUrl) + (isAnthropic ? "/v1/models?limit=1000" : "/models");
  const headers: Record<string, string> = isAnthropic
    ? { "x-api-key": account?.key ?? "", "anthropic-version": "2023-06-01" }
    : { authorization: `Bearer ${account?.key}` };

  const { data } = await fetchListing(network, { name: "The server", baseUrl, account }, url, headers, Listing);

  // Models that cannot chat go last, so that none of them becomes the default.
  const isEmbedding = ({ id }: ModelConfig): number => Number(/embed|rerank/i.test(id));
  return [...new Map(data?.map((model) => [model.id, model])).values()]
    .map((model) => ({ id: model.id, contextWindow: model.max_model_len ?? model.context_length }))
    .sort((a, b) => isEmbedding(a) - isEmbedding(b));
}

/** Throws a `BelayError` unless a list of that shape comes in time. */
export async function fetchListing<Value>(
  network: Network,
  peer: Peer,
  url: string,
  auth: Record<string, string>,
  schema: z.ZodType<Value>,
): Promise<Value> {
  const exchange: Exchange = { headers: {} };
  const signal = AbortSignal.timeout(LIMIT_SECONDS * 1000);
  const send = recordingFetch(network, exchange, Boolean(peer.account));
  const body = await send(url, { headers: { ...peer.account?.headers, ...auth }, signal })
    .then((response) => response.json())
    .catch(() => undefined);

  if (signal.aborted) {
    const message = `${peer.baseUrl} did not list its models within ${LIMIT_SECONDS} seconds.`;
    throw new BelayError({ layer: "provider", code: "TIMEOUT", message, hint: "Check the address." });
  }

  const isOk = exchange.status !== undefined && exchange.status < 300;
  const listing = schema.safeParse(body);
  if (isOk && listing.success) return listing.data;
  if (!isOk || Refusal.safeParse(body).success) throw new BelayError(explainFailure(peer, exchange, ""));

  const hint = "Check the address, or type the model's name yourself.";
  throw new BelayError({ layer: "provider", code: "SERVER", message: `${url} is not a list of models.`, hint });
}
