import type { ProviderStreams, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ApiName } from "../../protocol/route-config.ts";
import type { Account } from "./accounts.ts";
import type { Target } from "./routes.ts";

type Adapter = Pick<ProviderStreams, "streamSimple">;

const ADAPTERS: Record<ApiName, () => Promise<Adapter>> = {
  "openai-completions": () => import("@earendil-works/pi-ai/api/openai-completions"),
  "openai-responses": () => import("@earendil-works/pi-ai/api/openai-responses"),
  "anthropic-messages": () => import("@earendil-works/pi-ai/api/anthropic-messages"),
  "azure-openai-responses": () => import("@earendil-works/pi-ai/api/azure-openai-responses"),
  "google-generative-ai": () => import("@earendil-works/pi-ai/api/google-generative-ai"),
  "mistral-conversations": () => import("@earendil-works/pi-ai/api/mistral-conversations"),
};

export async function preloadAdapter(api: string): Promise<void> {
  await ADAPTERS[api as ApiName]?.();
}

/** The code that speaks the model's API, and the options that carry the key in the way that its provider wants. */
export async function loadAdapter(
  { route: { provider }, model }: Target,
  account: Account | undefined,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<{ adapter: Adapter; options: SimpleStreamOptions }> {
  // Always a key, so that no adapter goes looking for ambient credentials.
  const key = account?.key ?? "none";
  if (!provider?.getModels().some(({ api }) => api === model.api)) {
    return { adapter: await ADAPTERS[model.api as ApiName](), options: { apiKey: key } };
  }

  const resolved = await provider.auth.apiKey?.resolve({
    credential: { type: "api_key", key },
    ctx: { env: async (name) => env[name], fileExists: async () => false },
    signal,
  });
  const { apiKey, headers } = resolved?.auth ?? { apiKey: key };
  return { adapter: provider, options: { apiKey, headers, env: resolved?.env } };
}
