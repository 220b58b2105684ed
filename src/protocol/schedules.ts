import { z } from "zod";
import { DeliveryState } from "./channels.ts";
import { NewConversation, OutgoingMessage, RunOutcome } from "./conversations.ts";
import { ConversationId } from "./ids.ts";
import { Phrases } from "./phrases/schema.ts";

const Typed = z.string().max(1000);

/** What sets a schedule off, as a person gives it: one of the first six. */
export const TriggerInput = z.strictObject({
  cron: Typed.optional().describe("Five fields, or six with seconds first"),
  every: Typed.optional().describe("Such as 90s, 15m, 2h or 1d"),
  at: Typed.optional().describe("Once: 2027-01-31 09:00, 09:00 or an ISO time"),
  when: Typed.optional().describe('In plain words, such as "every weekday at 9"'),
  watch: Typed.optional().describe("A glob, from the folder"),
  webhook: z.literal(true).optional(),
  timeZone: Typed.optional().describe("By default this machine's"),
});
export type TriggerInput = z.infer<typeof TriggerInput>;

export const Trigger = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("cron"), cron: z.string(), timeZone: z.string() }),
  z.object({ kind: z.literal("every"), seconds: z.int() }),
  z.object({ kind: z.literal("once"), at: z.number(), timeZone: z.string() }),
  z.object({ kind: z.literal("watch"), glob: z.string() }),
  z.object({ kind: z.literal("webhook") }),
]);
export type Trigger = z.infer<typeof Trigger>;

export const TriggerPreview = z.object({ trigger: Trigger, nextTimes: z.array(z.number()).describe("Up to three") });
export type TriggerPreview = z.infer<typeof TriggerPreview>;

/** What each of its conversations starts with. */
export const ScheduleTerms = NewConversation.pick({
  ...{ workspace: true, assistant: true, agent: true, model: true, thinking: true, mode: true },
  ...{ network: true, env: true, folders: true, allow: true, budget: true, draft: true },
} as const);
export type ScheduleTerms = z.infer<typeof ScheduleTerms>;

export const NewSchedule = ScheduleTerms.extend({
  name: z.string().trim().min(1).max(150).optional().describe("By default the start of the prompt"),
  prompt: OutgoingMessage.shape.text,
  trigger: TriggerInput,
  interactive: NewConversation.shape.interactive,
});
export type NewSchedule = z.infer<typeof NewSchedule>;

export const ScheduleChange = NewSchedule.omit({ interactive: true })
  .partial()
  .extend({
    workspace: ScheduleTerms.shape.workspace.nullable().describe("With null, each run gets a folder of its own"),
    model: ScheduleTerms.shape.model.nullable().describe("With null, the agent's default"),
    paused: z.boolean().optional(),
  });
export type ScheduleChange = z.infer<typeof ScheduleChange>;

export const Firing = z.object({
  id: z.int(),
  cause: z.enum(["time", "person", "files", "webhook"]),
  dueAt: z.number(),
  state: z.enum(["waiting", "running", "skipped", "not_started", ...RunOutcome.options]),
  conversationId: ConversationId.nullable().describe("It may have been deleted since"),
  detail: z.string().nullable().describe("Why it failed, or did not start"),
  phrases: Phrases,
  data: z.string().nullable().describe("The start of what the trigger brought"),
});
export type Firing = z.infer<typeof Firing>;

/** Whether a run succeeded and whether its report was delivered are two facts. */
export const PastFiring = Firing.extend({
  deliveries: z.array(z.object({ channel: z.string(), state: DeliveryState })),
});
export type PastFiring = z.infer<typeof PastFiring>;

export const Schedule = ScheduleTerms.extend({
  id: z.string(),
  name: z.string(),
  prompt: z.string(),
  trigger: Trigger,
  paused: z.boolean(),
  nextAt: z.number().nullable().describe("Null while it is paused, and for one that no time sets off"),
  failuresInRow: z.int(),
  createdAt: z.number(),
});
export type Schedule = z.infer<typeof Schedule>;

export const ListedSchedule = Schedule.extend({ last: Firing.nullable().describe("The latest that was not skipped") });
export type ListedSchedule = z.infer<typeof ListedSchedule>;

export const ScheduleDetails = Schedule.extend({
  nextTimes: TriggerPreview.shape.nextTimes,
  webhook: z.object({ path: z.string(), secret: z.string() }).optional(),
  history: z.array(PastFiring).describe("The latest 100, the newest first"),
});
export type ScheduleDetails = z.infer<typeof ScheduleDetails>;
