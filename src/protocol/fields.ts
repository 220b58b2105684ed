import { z } from "zod";

/** The schemas' own messages, by the code under which the page words them. */
export const EXPECTED = {
  text: "must not be empty",
  address: "expected an address that starts with http:// or https://",
  noPassword: "expected an address with no password",
  noPasswordOrQuery: "expected an address with no password and no query",
  topic: "expected a topic's address, such as https://ntfy.example/my-topic, with up to 56 characters in its name",
  secret: "expected a key or token, which has no spaces or line breaks",
  oneLine: "expected one line of plain characters",
  routeName: "expected a name of up to 100 characters, with no slash",
  channelName: "expected up to 40 letters, digits, - or _",
  agentName: "expected letters, digits and dashes, and not builtin or aionrs",
} as const;

export const FieldCode = z.enum([
  ...(["required", "number", "whole", "atLeast", "above", "atMost", "tooLong", "tooMany", "invalid"] as const),
  ...(["tool", "host", "taken", "skill", "changed"] as const),
  ...(Object.keys(EXPECTED) as (keyof typeof EXPECTED)[]),
]);
export type FieldCode = z.infer<typeof FieldCode>;

/** One value of a request that was refused. */
export const FieldProblem = z.object({
  path: z.string().describe("Its keys and indexes in the request, joined by dots: limits.maxSteps"),
  code: FieldCode.optional().describe("What is wrong with it. Absent: the failure's own code and message say"),
  limit: z.number().optional().describe("The bound that it has passed"),
});
export type FieldProblem = z.infer<typeof FieldProblem>;
