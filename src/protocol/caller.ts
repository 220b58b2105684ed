import { z } from "zod";
import { Rule } from "./config.ts";
import { Flags } from "./extensions.ts";

/** What a run takes from the process that asked for it. It is kept in memory alone, since variables hold keys. */
export const Caller = z.strictObject({
  env: z.record(z.string(), z.string().optional()),
  attended: z.boolean().describe("Whether anybody can answer an approval. If not, a call that would ask is denied"),
  allowed: z.array(Rule).optional().describe("Further allow rules"),
  flags: Flags.optional().describe("For extensions, over those of the settings"),
});
export type Caller = z.infer<typeof Caller>;
