import { z } from "zod";

export { expected as EXPECTED } from "./phrases/en/expected.ts";

export const FieldCode = z.enum([
  ...(["required", "number", "whole", "atLeast", "above", "atMost", "tooLong", "tooMany", "invalid"] as const),
  ...(["tool", "host", "taken", "skill", "changed"] as const),
  ...(["text", "address", "noPassword", "noPasswordOrQuery", "topic", "secret", "oneLine"] as const),
  ...(["routeName", "channelName", "agentName"] as const),
]);
export type FieldCode = z.infer<typeof FieldCode>;

/** One value of a request that was refused. */
export const FieldProblem = z.object({
  path: z.string().describe("Its keys and indexes in the request, joined by dots: limits.maxSteps"),
  code: FieldCode.optional().describe("What is wrong with it. Absent: the failure's own code and message say"),
  limit: z.number().optional().describe("The bound that it has passed"),
});
export type FieldProblem = z.infer<typeof FieldProblem>;
