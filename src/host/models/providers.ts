import type { Provider } from "@earendil-works/pi-ai";
import type { ProviderInfo } from "../../protocol/models.ts";

/** What Belay must know about a provider before it loads Pi's catalogue, which has the rest. */
interface HostedProvider {
  /** The environment variables that may hold its key. */
  keys: string[];
  defaultModel: string;
  /** Its variable also serves other purposes or a sibling, so it is a route only when the person names it. */
  onlyWhenNamed?: boolean;
  /** The variable with which the provider's own tools are pointed at another address. */
  addressVariable?: string;
  /** Other variables that it cannot work without. */
  needs?: string[];
}

function found(key: string, defaultModel: string, more: Partial<HostedProvider> = {}): HostedProvider {
  return { keys: [key], defaultModel, ...more };
}

function named(key: string, defaultModel: string, more: Partial<HostedProvider> = {}): HostedProvider {
  return found(key, defaultModel, { ...more, onlyWhenNamed: true });
}

/** In order of preference for the default model. Providers that take only a sign-in are left out. */
export const HOSTED = new Map<string, HostedProvider>(
  Object.entries({
    anthropic: found("ANTHROPIC_API_KEY", "claude-opus-5-5", { addressVariable: "ANTHROPIC_BASE_URL" }),
    openai: found("OPENAI_API_KEY", "gpt-6.2-sol", { addressVariable: "OPENAI_BASE_URL" }),
    google: found("GEMINI_API_KEY", "gemini-4-argon"),
    deepseek: found("DEEPSEEK_API_KEY", "deepseek-v4-pro"),
    openrouter: found("OPENROUTER_API_KEY", "moonshotai/kimi-k2.7-code"),
    xai: found("XAI_API_KEY", "grok-4.7"),
    mistral: found("MISTRAL_API_KEY", "mistral-medium-latest"),
    groq: found("GROQ_API_KEY", "openai/gpt-oss-120b"),
    cerebras: found("CEREBRAS_API_KEY", "gpt-oss-120b"),
    moonshotai: found("MOONSHOT_API_KEY", "kimi-k2.7-code"),
    "moonshotai-cn": named("MOONSHOT_API_KEY", "kimi-k2.7-code"),
    "kimi-coding": found("KIMI_API_KEY", "kimi-for-coding"),
    zai: found("ZAI_API_KEY", "glm-5.3"),
    "zai-coding-cn": found("ZAI_CODING_CN_API_KEY", "glm-5.3"),
    minimax: found("MINIMAX_API_KEY", "MiniMax-M3"),
    "minimax-cn": found("MINIMAX_CN_API_KEY", "MiniMax-M3"),
    together: found("TOGETHER_API_KEY", "moonshotai/Kimi-K3"),
    fireworks: found("FIREWORKS_API_KEY", "accounts/fireworks/models/kimi-k3"),
    baseten: found("BASETEN_API_KEY", "zai-org/GLM-5.3"),
    nvidia: found("NVIDIA_API_KEY", "nvidia/nemotron-3.5-super-vl-120b-a12b"),
    "vercel-ai-gateway": found("AI_GATEWAY_API_KEY", "zai/glm-5.3"),
    opencode: found("OPENCODE_API_KEY", "kimi-k3.1-pro"),
    "opencode-go": named("OPENCODE_API_KEY", "kimi-k3.1-pro"),
    "qwen-token-plan": {
      keys: ["QWEN_TOKEN_PLAN_TEAM_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"],
      defaultModel: "qwen3.8-max",
    },
    "qwen-token-plan-cn": {
      keys: ["QWEN_TOKEN_PLAN_TEAM_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY"],
      defaultModel: "qwen3.8-max",
    },
    "qwen-token-plan-individual": found("QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY", "qwen3.8-max"),
    "qwen-token-plan-individual-cn": found("QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY", "qwen3.8-max"),
    xiaomi: found("XIAOMI_API_KEY", "mimo-v2.6-pro"),
    "xiaomi-token-plan-ams": found("XIAOMI_TOKEN_PLAN_AMS_API_KEY", "mimo-v2.6-pro"),
    "xiaomi-token-plan-cn": found("XIAOMI_TOKEN_PLAN_CN_API_KEY", "mimo-v2.6-pro"),
    "xiaomi-token-plan-sgp": found("XIAOMI_TOKEN_PLAN_SGP_API_KEY", "mimo-v2.6-pro"),
    "ant-ling": found("ANT_LING_API_KEY", "Ling-3.1-flash"),
    radius: found("RADIUS_API_KEY", "deepseek-v4.1-flash"),
    azure: found("AZURE_OPENAI_API_KEY", "gpt-6.2-sol", { addressVariable: "AZURE_OPENAI_BASE_URL" }),
    "amazon-bedrock": found("AWS_BEARER_TOKEN_BEDROCK", "us.anthropic.claude-opus-5-5"),
    meta: named("META_API_KEY", "muse-spark-1.3"),
    "google-vertex": named("GOOGLE_CLOUD_API_KEY", "gemini-4-argon"),
    huggingface: named("HF_TOKEN", "moonshotai/Kimi-K2.7-Code"),
    "cloudflare-workers-ai": named("CLOUDFLARE_API_KEY", "@cf/zai-org/glm-5.3", { needs: ["CLOUDFLARE_ACCOUNT_ID"] }),
    "cloudflare-ai-gateway": named("CLOUDFLARE_API_KEY", "workers-ai/@cf/zai-org/glm-5.3", {
      needs: ["CLOUDFLARE_ACCOUNT_ID", "CLOUDFLARE_GATEWAY_ID"],
    }),
  }),
);

/** Servers that people run themselves, at their usual addresses. Belay never probes for them. */
export const SERVERS: ProviderInfo[] = [
  { id: "ollama", name: "Ollama", baseUrl: "http://127.0.0.1:11434/v1" },
  { id: "lm-studio", name: "LM Studio", baseUrl: "http://127.0.0.1:1234/v1" },
  { id: "llama-cpp", name: "llama.cpp", baseUrl: "http://127.0.0.1:8080/v1" },
  { id: "vllm", name: "vLLM", baseUrl: "http://127.0.0.1:8000/v1" },
  { id: "openai-compatible", name: "OpenAI-compatible server" },
  { id: "anthropic-compatible", name: "Anthropic-compatible server", api: "anthropic-messages" },
  { id: "codebuddy", name: "CodeBuddy-style gateway", preset: "codebuddy" as const },
].map((server) => ({ kind: "server", api: "openai-completions", ...server }));

let catalogue: Promise<Map<string, Provider>> | undefined;

/** Pi's description of one of `HOSTED`. The first call loads the whole catalogue. */
export async function loadProvider(id: string): Promise<Provider> {
  catalogue ??= loadCatalogue();
  const provider = (await catalogue).get(id);
  if (!provider) throw new Error(`Pi's catalogue has no provider ${id}.`);
  return provider;
}

async function loadCatalogue(): Promise<Map<string, Provider>> {
  const { builtinProviders } = await import("@earendil-works/pi-ai/providers/all");
  const { registerLazyBedrockProvider } = await import("@earendil-works/pi-ai/lazy-bedrock-provider");
  // Without this, Pi looks for the Bedrock adapter by a path that a bundle does not have.
  registerLazyBedrockProvider();
  return new Map(builtinProviders().map((provider) => [provider.id, provider]));
}

export async function listProviders(): Promise<ProviderInfo[]> {
  const hosted = [...HOSTED].map(async ([id, { keys }]): Promise<ProviderInfo> => {
    const { name, baseUrl } = await loadProvider(id);
    return { id, name, kind: "hosted", baseUrl, keyVariable: keys[0] };
  });
  return [...(await Promise.all(hosted)), ...SERVERS];
}
