import { z } from "zod";
import { Rewind } from "./conversations.ts";
import { ToolCall } from "./messages.ts";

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
]);
export type AuditEntry = z.infer<typeof AuditEntry>;
