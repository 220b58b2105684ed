import { z } from "zod";
import { BASE } from "./endpoints/endpoint.ts";
import { Failure } from "./failure.ts";
import { Phrases } from "./phrases/schema.ts";
import { AccountHeaders, Cost, ModelConfig, RouteConfig } from "./route-config.ts";

export const ModelInfo = z.object({
  ref: z.string().describe("ROUTE/MODEL"),
  id: z.string(),
  name: z.string(),
  contextWindow: z.number(),
  contextAssumed: z.boolean().optional().describe("Neither the server nor the configuration has told the window"),
  images: z.boolean(),
  thinking: z.boolean(),
  cost: Cost.optional().describe("US dollars per million tokens. Absent when it is not known"),
  costRisesAbove: z.number().optional().describe("A request with more tokens of input than this has a higher price"),
  credits: z.string().optional().describe("A gateway's price multiplier, such as x0.11"),
});
export type ModelInfo = z.infer<typeof ModelInfo>;

export const AccountInfo = z.object({
  label: z.string().describe("Its name, or its variable's"),
  kind: z.enum(["stored", "variable"]),
  hasKey: z.boolean().describe("False for a variable that is not set"),
  endpoint: z.string().optional(),
  hold: z
    .object({ until: z.number(), reason: z.string() })
    .optional()
    .describe("Present while this process passes the account over after a failure"),
});
export type AccountInfo = z.infer<typeof AccountInfo>;

/** How long a route's model is waited for, and how often it is asked again. */
export const Patience = RouteConfig.pick({ retry: true, idleTimeoutSeconds: true });
export type Patience = z.infer<typeof Patience>;

/** A route as clients see it. It never holds a key. */
export const RouteInfo = z.object({
  id: z.string(),
  name: z.string(),
  baseUrl: z.string(),
  kind: z.enum(["hosted", "server", "gateway"]),
  apis: z.array(z.string()).describe("The APIs that its models speak"),
  platform: z.string(),
  enabled: z.boolean(),
  configured: z.boolean().describe("False when it was only found from a variable"),
  loading: z.boolean().describe("Its catalogue is still on its way: ask again"),
  accounts: z.array(AccountInfo).describe("In the order in which they are tried"),
  chosenModels: z.array(ModelConfig).optional().describe("Its models in config.json. Absent: the whole catalogue"),
  modelDetails: RouteConfig.shape.modelDetails,
  patience: Patience.optional().describe("As config.json has it"),
  compat: RouteConfig.shape.compat,
  usualPatience: Patience.optional().describe("What holds where that says nothing"),
  problem: z.string().optional().describe("Why the route cannot be used, such as a missing key"),
  phrases: Phrases,
  models: z.array(ModelInfo),
});
export type RouteInfo = z.infer<typeof RouteInfo>;

/** Something that a route can be made from: a hosted provider that needs a key, or a server at an address. */
export const ProviderInfo = z.object({
  id: z.string(),
  name: z.string(),
  kind: z.enum(["hosted", "server"]),
  api: z.string().optional(),
  preset: RouteConfig.shape.preset,
  baseUrl: z.string().optional(),
  keyVariable: z.string().optional().describe("The environment variable that is read for its key"),
});
export type ProviderInfo = z.infer<typeof ProviderInfo>;

export const RouteAddress = z.strictObject({
  preset: RouteConfig.shape.preset,
  api: z.string().optional(),
  baseUrl: z.string().optional(),
  apiKey: z.string().max(8192).optional(),
});
export type RouteAddress = z.infer<typeof RouteAddress>;

/** A hosted provider's route has the provider's id and needs only a key. A server's needs its address. */
export const RouteInput = RouteAddress.extend({
  enabled: z.boolean().optional(),
  models: z
    .array(z.union([z.string(), ModelConfig]))
    .optional()
    .describe("A bare name keeps that model's details. Empty: all that the catalogue or the server lists"),
  modelDetails: RouteConfig.shape.modelDetails,
  patience: Patience.optional().describe("What it leaves out goes back to its default"),
  compat: RouteConfig.shape.compat,
  base: z
    .strictObject({
      patience: Patience.optional(),
      compat: RouteConfig.shape.compat,
      configured: z.boolean().optional(),
      baseUrl: z.string().optional(),
      storedAccount: z.string().nullable().optional().describe("The first stored account, whose key apiKey replaces"),
      models: RouteConfig.shape.models,
      modelDetails: RouteConfig.shape.modelDetails,
    })
    .optional()
    .describe(BASE),
});
export type RouteInput = z.infer<typeof RouteInput>;

export const ModelSearch = RouteAddress.extend({
  routeId: z.string().optional().describe("A saved route, which supplies what is left out"),
});
export type ModelSearch = z.infer<typeof ModelSearch>;

export const FoundModel = ModelConfig.extend(ModelInfo.pick({ credits: true, costRisesAbove: true }).shape);
export type FoundModel = z.infer<typeof FoundModel>;

export const AccountInput = z.strictObject({
  name: z.string().optional().describe("An account of this name gets the new key. Absent: a new account"),
  replace: z.boolean().optional().describe("False: an account of this name is a conflict"),
  apiKey: z.string().max(8192),
  endpoint: z.string().optional(),
  headers: AccountHeaders.optional(),
});
export type AccountInput = z.infer<typeof AccountInput>;

/** What came of one short request. */
export const ConnectionTest = z.object({
  account: z.string().optional(),
  model: z.string(),
  durationMs: z.number(),
  failure: Failure.optional(),
});
export type ConnectionTest = z.infer<typeof ConnectionTest>;

export const ModelDefaults = z.strictObject({
  defaultModel: z.string().nullable().describe("ROUTE/MODEL. Null: the first usable route's first model"),
  fallbackModels: z.array(z.string()).max(10),
});
export type ModelDefaults = z.infer<typeof ModelDefaults>;

export const DefaultsInput = ModelDefaults.partial().extend({ base: ModelDefaults.optional().describe(BASE) });
export type DefaultsInput = z.infer<typeof DefaultsInput>;
