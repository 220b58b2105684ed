import { z } from "zod";
import { Effect } from "./effects.ts";
import { Dialog } from "./extensions.ts";
import { Failure } from "./failure.ts";
import { ConversationId } from "./ids.ts";
import { Approval } from "./permission.ts";
import { Phrases } from "./phrases/schema.ts";
import { Receipt } from "./receipt.ts";

/** In the order in which the inbox lists them. */
export const InboxKind = z.enum([
  "approval",
  "question",
  "unknown",
  "problem",
  "paused",
  "interrupted",
  "failed",
  "sleeping",
  "draft",
  "finished",
]);
export type InboxKind = z.infer<typeof InboxKind>;

export const InboxItem = z.object({
  id: z.string(),
  kind: InboxKind.describe(
    "problem: with a schedule or a channel. sleeping: the turn goes on by itself. draft: it finished, with work to apply",
  ),
  conversationId: ConversationId.nullable(),
  name: z.string().describe("Of the conversation, or of what has the problem"),
  summary: z.string().describe("One line"),
  phrases: Phrases,
  at: z.number(),
  concerns: z.enum(["schedules", "channels"]).optional().describe("What a problem is with"),
  approval: Approval.optional(),
  dialog: Dialog.optional(),
  effect: Effect.optional(),
  failure: Failure.optional(),
  resumesAt: z.number().optional(),
  receipt: Receipt.pick({ totalFiles: true, totalCommands: true, checks: true, cost: true })
    .extend({ refusals: z.int() })
    .optional()
    .describe("The gist of the turn's receipt"),
});
export type InboxItem = z.infer<typeof InboxItem>;
