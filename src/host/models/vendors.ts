import type { Api, Model } from "@earendil-works/pi-ai";

const MB = 1_000_000;
const EVERYWHERE = ["image/png", "image/jpeg"];
const USUAL = [...EVERYWHERE, "image/webp", "image/gif"];

/** What one request may hold. */
export interface RequestLimits {
  tools: number;
  /** The whole body, as it is sent. */
  requestBytes: number;
  images: number;
  /** Of one image, in base64. */
  imageBytes: number;
  /** The longer side of one image, in pixels. */
  imageSide: number;
  imageTypes: string[];
}

interface Vendor {
  /** The names of its routes. A route of another name is known by its address. */
  routes: string[];
  hosts: RegExp;
  /** Its models, as resellers name them. */
  models?: RegExp;
  limits: Partial<RequestLimits>;
  /** How long it may keep a request waiting when it is busy. A retry would only go to the back of the queue. */
  queueSeconds?: number;
}

/** What nearly every server takes. llama.cpp and LM Studio read no WebP. */
const CAUTIOUS: RequestLimits = {
  tools: 128,
  requestBytes: 20 * MB,
  images: 100,
  imageBytes: 5 * MB,
  imageSide: 2000,
  imageTypes: EVERYWHERE,
};

/** How the providers differ, from their own documentation. */
const VENDORS = {
  openai: {
    routes: ["openai"],
    hosts: /^api\.openai\.com$/,
    models: /(^|\/)gpt-[5-9]/,
    limits: { requestBytes: 50 * MB, images: 500, imageBytes: 20 * MB, imageSide: 2048, imageTypes: USUAL },
  },
  azure: {
    routes: ["azure"],
    hosts: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/,
    limits: { images: 50, imageBytes: 20 * MB, imageSide: 2048, imageTypes: USUAL },
  },
  // It takes a side of 8,000 pixels only until a request has more than 20 images. It names no limit on tools.
  anthropic: {
    routes: ["anthropic"],
    hosts: /^api\.anthropic\.com$/,
    models: /(^|[/.])claude-/,
    limits: { tools: 512, requestBytes: 32 * MB, imageTypes: USUAL },
  },
  bedrock: {
    routes: ["amazon-bedrock"],
    hosts: /^bedrock-runtime\..*\.amazonaws\.com$/,
    limits: { images: 20, imageTypes: USUAL },
  },
  google: {
    routes: ["google", "google-vertex"],
    hosts: /^(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com$/,
    models: /(^|\/)gemini-/,
    limits: {
      tools: 512,
      images: 3000,
      imageBytes: 7 * MB,
      imageSide: 3072,
      imageTypes: [...EVERYWHERE, "image/webp"],
    },
  },
  openrouter: { routes: ["openrouter"], hosts: /^openrouter\.ai$/, limits: {} },
  groq: {
    routes: ["groq"],
    hosts: /^api\.groq\.com$/,
    limits: { requestBytes: 4 * MB, images: 5, imageBytes: 3 * MB },
  },
  deepseek: {
    routes: ["deepseek"],
    hosts: /^api\.deepseek\.com$/,
    models: /(^|\/)deepseek-/i,
    limits: {},
    queueSeconds: 600,
  },
  xai: { routes: ["xai"], hosts: /^api\.x\.ai$/, limits: { tools: 200 } },
  mistral: { routes: ["mistral"], hosts: /^api\.mistral\.ai$/, limits: { images: 8, imageTypes: USUAL } },
} satisfies Record<string, Vendor>;

export type VendorName = keyof typeof VENDORS;
type Whereabouts = Pick<Model<Api>, "id" | "provider" | "baseUrl">;

const ROWS = Object.entries(VENDORS) as [VendorName, Vendor][];

/** Whose server is asked. */
export function vendorOf({ provider, baseUrl }: Omit<Whereabouts, "id">): VendorName | undefined {
  const host = URL.parse(baseUrl)?.hostname ?? "";
  return (ROWS.find(([, { hosts }]) => hosts.test(host)) ??
    ROWS.find(([, { routes }]) => routes.includes(provider)))?.[0];
}

export function queueSecondsOf(server: Omit<Whereabouts, "id">): number | undefined {
  const vendor = vendorOf(server);
  return ROWS.find(([name]) => name === vendor)?.[1].queueSeconds;
}

/** Whose model it is, wherever it is served. */
export function makerOf({ id }: Whereabouts): VendorName | undefined {
  return ROWS.find(([, { models }]) => models?.test(id))?.[0];
}

/** For a run's model, pass its `definition`. */
export function limitsOf(model: Whereabouts): RequestLimits {
  const vendor = vendorOf(model);
  return { ...CAUTIOUS, ...(vendor && VENDORS[vendor].limits) };
}
