import { z } from "zod";

/** A route's `retry`. */
export const RetryConfig = z.strictObject({
  maxRetries: z.int().min(0).optional(),
  alsoRetry: z.array(z.string()).optional(),
});
export type RetryConfig = z.infer<typeof RetryConfig>;

/** A route's `compat`: the ways in which its server departs from the wire format. */
export const Quirks = z.looseObject({});
export type Quirks = z.infer<typeof Quirks>;

/** Announces a wait, after which the model is asked again. */
export const Retry = z.object({
  retry: z.int().describe("From 1"),
  maxRetries: z.int(),
  delayMs: z.number(),
  layer: z.enum(["transport", "step"]).describe("step: the stream broke after output had begun"),
  failure: z.object({
    class: z.string(),
    status: z.number().optional(),
    requestId: z.string().optional(),
    message: z.string(),
  }),
  policyKey: z.string().describe("The policy in force, as compact JSON"),
});
export type Retry = z.infer<typeof Retry>;
