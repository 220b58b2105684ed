import { z } from "zod";
import { BelayError } from "../../protocol/failure.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { ModelConfig } from "../../protocol/route-config.ts";
import type { Account } from "./accounts.ts";
import { adapterAddress } from "./definitions.ts";
import { type Exchange, recordingFetch } from "./exchange.ts";
import { explainFailure, type Peer } from "./failures.ts";
import type { Network } from "./network.ts";
import { ollamaRequest } from "./quirks/ollama.ts";

const LIMIT_SECONDS = 10;
const LOAD_LIMIT_SECONDS = 300;

export const Size = z.int().positive().optional().catch(undefined);
const Refusal = z.object({ code: z.coerce.number().refine((code) => code !== 0) });

/** Each server has its own field for the window in use. Those for the one that a model was trained with are left out. */
const Listed = z.object({
  id: z.string().min(1),
  owned_by: z.unknown().optional(),
  state: z.unknown().optional(),
  max_model_len: Size,
  context_length: Size,
  loaded_context_length: Size,
  meta: z.object({ n_ctx: Size }).optional().catch(undefined),
});
const Listing = z.object({ data: z.array(Listed).nullable() });
const LlamaProps = z.object({ default_generation_settings: z.object({ n_ctx: Size }) });
const OllamaLoaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: Size })) });

export interface ServerAddress {
  api: string;
  baseUrl: string;
  account?: Account;
}

export interface ServerReport {
  /** With their context windows, where it tells them. */
  models: ModelConfig[];
  /** Where Ollama's own API is, if the server is Ollama. */
  ollamaRoot?: string;
  /** LM Studio's models that it would load at their first request. */
  unloaded?: string[];
  /** llama.cpp with one model answers with it, whatever name it is asked for. */
  takesAnyName?: boolean;
}

/** Asks a server for its models and, if their list shows which program it is, for what only that one tells. */
export async function inspectServer(network: Network, address: ServerAddress): Promise<ServerReport> {
  const isAnthropic = address.api === "anthropic-messages";
  const base = adapterAddress(address.api, address.baseUrl);
  const root = base.replace(/\/v1$/, "");
  const askAlso = <Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> =>
    ask(network, address, root + path, schema).catch(() => undefined);

  const listed = (await ask(network, address, base + (isAnthropic ? "/v1/models?limit=1000" : "/models"), Listing))
    .data;
  const windows = new Map(listed?.map((model) => [model.id, listedWindow(model)]));
  const [first] = listed ?? [];

  const takesAnyName = windows.size === 1 && (first?.owned_by === "llamacpp" || first?.meta !== undefined);
  if (first && takesAnyName && !windows.get(first.id)) {
    windows.set(first.id, (await askAlso("/props", LlamaProps))?.default_generation_settings.n_ctx);
  }

  const isLmStudio = first?.owned_by === "organization_owner";
  const details = isLmStudio ? await askAlso("/api/v0/models", Listing) : undefined;
  for (const model of details?.data ?? []) if (windows.has(model.id)) windows.set(model.id, listedWindow(model));

  // Every name of Ollama's has a tag.
  const mayBeOllama = first && [...windows.keys()].every((id) => id.includes(":"));
  const loaded = mayBeOllama ? await askAlso("/api/ps", OllamaLoaded) : undefined;
  for (const { name, context_length } of loaded?.models ?? []) if (windows.has(name)) windows.set(name, context_length);

  // Models that cannot chat go last, so that none of them becomes the default.
  const isEmbedding = ({ id }: ModelConfig): number => Number(/embed|rerank/i.test(id));
  const models = [...windows].map(([id, contextWindow]) => ({ id, contextWindow }));
  models.sort((a, b) => isEmbedding(a) - isEmbedding(b));
  const unloaded = details?.data?.flatMap(({ id, state }) => (state === "not-loaded" ? id : []));
  return { models, takesAnyName, unloaded, ollamaRoot: loaded && root };
}

function listedWindow(model: z.infer<typeof Listed>): number | undefined {
  return model.meta?.n_ctx ?? model.loaded_context_length ?? model.max_model_len ?? model.context_length;
}

export function windowIn({ models, takesAnyName }: ServerReport, modelId: string): number | undefined {
  return models.find(({ id }) => takesAnyName || isSameModel(id, modelId))?.contextWindow;
}

function isSameModel(listed: string, asked: string): boolean {
  return [asked.toLowerCase(), `${asked.toLowerCase()}:latest`].includes(listed.toLowerCase());
}

/** Gives the window that the model got, which is at most the one that it was trained with. */
export async function loadInOllama(
  network: Network,
  address: ServerAddress,
  root: string,
  modelId: string,
  wantedWindow: number | undefined,
): Promise<number | undefined> {
  await requestLoad(network, address, `${root}/api/chat`, ollamaRequest(modelId, wantedWindow));
  const { models } = await ask(network, address, `${root}/api/ps`, OllamaLoaded);
  return models.find(({ name }) => isSameModel(name, modelId))?.context_length;
}

/** It asks for one token, so that the model is loaded with the settings and for the time that any request would bring. */
export function loadInLmStudio(network: Network, address: ServerAddress, model: string): Promise<void> {
  const root = adapterAddress(address.api, address.baseUrl).replace(/\/v1$/, "");
  const body = { model, messages: [{ role: "user", content: "Hi" }], max_tokens: 1, stream: false };
  return requestLoad(network, address, `${root}/v1/chat/completions`, body);
}

async function requestLoad(network: Network, { account }: ServerAddress, url: string, body: object): Promise<void> {
  const send = recordingFetch(network, { headers: {} }, Boolean(account));
  const response = await send(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...account?.headers, authorization: `Bearer ${account?.key}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(LOAD_LIMIT_SECONDS * 1000),
  });
  const answer = await response.text();
  if (!response.ok) throw new Error(answer);
}

function ask<Value>(network: Network, address: ServerAddress, url: string, schema: z.ZodType<Value>): Promise<Value> {
  const { api, baseUrl, account } = address;
  const auth: Record<string, string> =
    api === "anthropic-messages"
      ? { "x-api-key": account?.key ?? "", "anthropic-version": "2023-06-01" }
      : { authorization: `Bearer ${account?.key}` };
  return fetchListing(network, { name: say("models.theServer"), baseUrl, account }, url, auth, schema);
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
    const message = say("models.listTooSlow", { baseUrl: peer.baseUrl, limit: LIMIT_SECONDS });
    throw new BelayError({ layer: "provider", code: "TIMEOUT", message, hint: say("models.checkAddress") });
  }

  const isOk = exchange.status !== undefined && exchange.status < 300;
  const listing = schema.safeParse(body);
  if (isOk && listing.success) return listing.data;
  if (!isOk || Refusal.safeParse(body).success) throw new BelayError(explainFailure(peer, exchange, ""));

  const hint = say("models.checkAddressOrType");
  throw new BelayError({ layer: "provider", code: "SERVER", message: say("models.notAList", { url }), hint });
}
