import { z } from "zod";

export const ModelInfo = z.object({
  ref: z.string().describe("ROUTE/MODEL"),
  id: z.string(),
  name: z.string(),
  contextWindow: z.number(),
  images: z.boolean(),
  thinking: z.boolean(),
});
export type ModelInfo = z.infer<typeof ModelInfo>;

/** A route as clients see it. It never holds a key. */
export const RouteInfo = z.object({
  id: z.string(),
  name: z.string(),
  baseUrl: z.string(),
  enabled: z.boolean(),
  problem: z.string().optional().describe("Why the route cannot be used, such as a missing key"),
  models: z.array(ModelInfo),
});
export type RouteInfo = z.infer<typeof RouteInfo>;

/** Something that a route can be made from: a hosted provider that needs a key, or a server at an address. */
export const ProviderInfo = z.object({
  id: z.string(),
  name: z.string(),
  kind: z.enum(["hosted", "server"]),
  api: z.string().optional(),
  baseUrl: z.string().optional(),
  keyVariable: z.string().optional().describe("The environment variable that is read for its key"),
});
export type ProviderInfo = z.infer<typeof ProviderInfo>;

export const RouteAddress = z.strictObject({
  api: z.string().optional(),
  baseUrl: z.string().optional(),
  apiKey: z.string().max(8192).optional(),
});
export type RouteAddress = z.infer<typeof RouteAddress>;

/** A hosted provider's route has the provider's id and needs only a key. A server's needs its address. */
export const RouteInput = RouteAddress.extend({
  models: z.array(z.string().min(1)).optional().describe("Absent for a server: it is asked for its list"),
});
export type RouteInput = z.infer<typeof RouteInput>;
