import { z } from "zod";
import { Changes, RewindWhat } from "./changes.ts";
import { Failure } from "./failure.ts";
import { ConversationId, MessageId, RunId, RuntimeId } from "./ids.ts";
import { Message } from "./messages.ts";
import { Approval, Mode } from "./permission.ts";
import { Retry } from "./retries.ts";
import { ContextSize, Renewal, Usage } from "./usage.ts";

export const MAX_MESSAGE_CHARS = 1_000_000;

export const ModelChoice = z.object({
  id: z.string().describe("The route"),
  useModel: z.string().describe("The model"),
  name: z.string().describe("The route's name"),
  baseUrl: z.string(),
  platform: z.string(),
});
export type ModelChoice = z.infer<typeof ModelChoice>;

export const Extra = z.object({
  workspace: z.string(),
  ownWorkspace: z.boolean().describe("Belay made the folder, and deletes it with the conversation"),
  sessionMode: Mode,
  network: z.boolean(),
  model: ModelChoice,
  sessionId: z.string().optional(),
  lastTokenUsage: z.object({ totalTokens: z.number() }).optional(),
  tour: z.boolean().optional().describe("The replies come from the tour's script, not from a model"),
});
export type Extra = z.infer<typeof Extra>;

/** `interrupted`: a process died. `paused`: the run waits for a person, as after an expired approval or a spent budget. */
export const RunOutcome = z.enum(["finished", "failed", "stopped", "interrupted", "paused"]);
export type RunOutcome = z.infer<typeof RunOutcome>;

export const QueuedMessage = z.object({ id: z.string(), text: z.string() });
export type QueuedMessage = z.infer<typeof QueuedMessage>;

/** The end of a branch of the conversation. */
export const Branch = z.object({
  lastMessageId: MessageId.nullable(),
  turn: z.int(),
  lastOutcome: RunOutcome.nullable(),
});
export type Branch = z.infer<typeof Branch>;

export const Rewind = z.object({
  id: z.string(),
  turn: z.int().describe("Things were put back as they stood before this turn"),
  what: RewindWhat,
  from: Branch.extend({ agentPosition: z.string().nullable() }).describe("Where undoing it leads"),
});
export type Rewind = z.infer<typeof Rewind>;

export const ConversationState = z.object({
  runtimeId: RuntimeId.nullable(),
  generation: z.int(),
  turn: z.int().describe("How many messages of the person have started a run"),
  lastMessageId: MessageId.nullable(),
  lastOutcome: RunOutcome.nullable().describe("Anything but finished can be continued. Null during a run"),
  waiting: z.int().describe("Approvals that wait for an answer"),
  unresolved: z.int().describe("Indeterminate effects"),
  notes: z.array(z.string()).describe("What the agent is to be told at the start of the next run"),
  lastRewind: Rewind.nullable().describe("It can be undone until the next run"),
  usage: Usage,
  context: ContextSize.nullable().describe("How much of the model's context is taken. Null: not known yet"),
  renewal: Renewal,
  queue: z.array(QueuedMessage).describe("Messages sent during a run; each starts a run of its own afterwards"),
});
export type ConversationState = z.infer<typeof ConversationState>;

export const Conversation = z.object({
  id: ConversationId,
  name: z.string(),
  type: z.string().describe("The agent"),
  model: z.string(),
  status: z.enum(["pending", "running", "finished", "error"]),
  extra: Extra,
  state: ConversationState,
  createdAt: z.number(),
  updatedAt: z.number(),
});
export type Conversation = z.infer<typeof Conversation>;

export const Run = z.object({
  id: RunId,
  conversationId: ConversationId,
  turn: z.int().describe("Continue starts a further run in the same turn"),
  seq: z.int(),
  askedIn: MessageId.describe("The person's message that began the turn"),
  startedAt: z.number(),
  endedAt: z.number().nullable(),
  outcome: RunOutcome.nullable(),
  failure: Failure.optional(),
  changes: Changes.optional().describe("Absent if the run made no call that can change files"),
  usage: Usage,
  retry: Retry.extend({ at: z.number(), pending: z.boolean().describe("Its request has not ended yet") })
    .optional()
    .describe("The latest"),
  unattendedDenials: z.int().describe("Calls denied because nobody could answer"),
});
export type Run = z.infer<typeof Run>;

/** A page of a conversation as it stood at `seq`. Events after that bring it up to date. */
export const Snapshot = z.object({
  seq: z.int(),
  conversation: Conversation,
  messages: z.array(Message).describe("Of the current branch, oldest first"),
  runs: z.array(Run).describe("Those that the messages belong to"),
  approvals: z.array(Approval),
  hasEarlier: z.boolean(),
});
export type Snapshot = z.infer<typeof Snapshot>;

export const OutgoingMessage = z.strictObject({
  text: z
    .string()
    .max(MAX_MESSAGE_CHARS)
    .refine((text) => text.trim() !== "", "must not be empty"),
  id: z.string().min(1).max(100).optional().describe("Sending the same id again has no further effect"),
});
export type OutgoingMessage = z.infer<typeof OutgoingMessage>;

export const ConversationChange = z.strictObject({
  name: z.string().trim().min(1).max(200).optional(),
  model: z.string().optional().describe("ROUTE/MODEL"),
  mode: Mode.optional(),
  network: z.boolean().optional(),
});
export type ConversationChange = z.infer<typeof ConversationChange>;

export const NewConversation = ConversationChange.extend({
  id: ConversationId.optional().describe("Creating the same id again has no further effect"),
  agent: z.string().optional(),
  workspace: z.string().optional().describe("An absolute path, or one under ~. Absent: the conversation gets its own"),
  message: OutgoingMessage.optional().describe("Starts the first run"),
});
export type NewConversation = z.infer<typeof NewConversation>;
