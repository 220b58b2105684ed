import { z } from "zod";
import { Rewind, RunOutcome } from "./conversations.ts";
import { Failure } from "./failure.ts";
import { Job } from "./jobs.ts";
import { ToolCall } from "./messages.ts";
import { Attempt } from "./usage.ts";

/** One line of what happened in a conversation. Rewinding hides nothing from it. */
export const AuditEntry = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("call"),
    at: z.number(),
    turn: z.int(),
    active: z.boolean().describe("Whether it is on the current branch"),
    call: ToolCall,
    subagent: z.string().optional().describe("The name of the one that made it"),
  }),
  z.object({
    kind: z.literal("rewind"),
    at: z.number(),
    undone: z.boolean().describe("This entry is the undoing of the rewind"),
    rewind: Rewind.pick({ turn: true, what: true, only: true }),
    restored: z.int().describe("Files"),
    left: z.int().optional().describe("Files that stayed as they were"),
    failed: z.boolean().optional().describe("Files could not be written, so the conversation stayed as it was"),
  }),
  z
    .object({
      kind: z.literal("request"),
      at: z.number(),
      turn: z.int().optional(),
      attempt: Attempt.pick({ route: true, model: true, outcome: true, status: true, requestId: true }),
      subagent: z.string().optional(),
    })
    .describe("A request to a model failed"),
  z
    .object({
      kind: z.literal("job"),
      at: z.number(),
      job: Job.pick({ id: true, command: true, status: true, exitCode: true }),
    })
    .describe("A background job ended"),
  z
    .object({
      kind: z.literal("run"),
      at: z.number(),
      turn: z.int().optional(),
      outcome: RunOutcome,
      steered: z.boolean().optional(),
      failure: Failure.optional(),
    })
    .describe("A run ended before its work was done"),
]);
export type AuditEntry = z.infer<typeof AuditEntry>;
