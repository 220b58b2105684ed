import { z } from "zod";
import { ConversationId, OperationId, RunId } from "./ids.ts";

export const FinalState = z.enum(["completed", "failed", "denied", "canceled", "not_started", "indeterminate"]);
export type FinalState = z.infer<typeof FinalState>;

export const EffectState = z.enum(["started", ...FinalState.options]);
export type EffectState = z.infer<typeof EffectState>;

/** What tells, after a crash, whether a file was written: its SHA-256 before (null: no file) and after. */
export const Evidence = z.object({
  path: z.string(),
  before: z.string().nullable(),
  after: z.string(),
  summary: z.string().describe("The result that the model gets if the write turns out to have happened"),
});
export type Evidence = z.infer<typeof Evidence>;

/** A row of the ledger: one call that can change something. */
export const Effect = z.object({
  operationId: OperationId,
  conversationId: ConversationId,
  runId: RunId,
  toolCallId: z.string(),
  tool: z.string(),
  target: z.string(),
  state: EffectState,
  output: z.string().optional().describe("Only while it is indeterminate: the end of what it had printed"),
  createdAt: z.number(),
  settledAt: z.number().nullable(),
});
export type Effect = z.infer<typeof Effect>;

/** What a person has found out about an indeterminate effect. */
export const Finding = z.strictObject({
  done: z.union([z.boolean(), z.literal("partly")]),
  note: z.string().trim().max(4000).optional().describe("For the agent and the audit, such as which part happened"),
});
export type Finding = z.infer<typeof Finding>;
