import { z } from "zod";
import { Changes } from "./changes.ts";
import { Branch, Extra, QueuedMessage, Rewind, Rights, RunEnd, RunKind, RunOutcome } from "./conversations.ts";
import { DraftState } from "./drafts.ts";
import { Evidence, FinalState } from "./effects.ts";
import { Dialog } from "./extensions.ts";
import { Failure } from "./failure.ts";
import { Contact } from "./hosts.ts";
import { ApprovalId, ConversationId, MessageId, OperationId, RunId, RuntimeId } from "./ids.ts";
import { Job } from "./jobs.ts";
import { Alert, MessageBody, MessageStatus, Position } from "./messages.ts";
import { Answer, Approval, Decision, FurtherNeed, Lapse, Preview } from "./permission.ts";
import { Receipt } from "./receipt.ts";
import { Retry } from "./retries.ts";
import { Subagent } from "./subagents.ts";
import { CheckpointTiming, ExtensionStamp } from "./traces.ts";
import { Attempt, Compaction, LaterCosts, Purpose, Renewal } from "./usage.ts";
import { Source } from "./web-search.ts";

export const Envelope = z.object({
  seq: z.int().describe("Rises over the whole home, not per conversation"),
  at: z.number(),
  conversationId: ConversationId,
  runtimeId: RuntimeId.nullable(),
  generation: z.int(),
  runId: RunId.optional(),
  turn: z.int().optional(),
  subagent: Subagent.optional().describe("It happened in this subagent, and any message that it names is there"),
});
export type Envelope = z.infer<typeof Envelope>;

function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), ...shape });
}

/** Providers reuse call ids, so a call is found by its tool group and its place in it. */
const call = {
  messageId: MessageId,
  index: z.int(),
  toolCallId: z.string(),
  tool: z.string(),
  description: z.string().optional().describe("Only if a hook has changed the arguments"),
  target: z.string().optional(),
  preview: Preview.optional(),
  decision: Decision.optional(),
  operationId: OperationId.optional().describe("Only on calls that can change something"),
};

const checkpoints = z.array(CheckpointTiming).optional().describe("Those taken since the last event that gave any");

const REWIND_END = { rewind: Rewind, restored: z.int(), left: z.int().optional(), undoable: Rewind.nullish() };

export const EventBody = z.discriminatedUnion("type", [
  event("conversation.created", { name: z.string(), agent: z.string(), extra: Extra }),
  event("conversation.changed", { name: z.string().optional(), extra: Extra.partial().optional() }),
  event("conversation.deleted", {}),
  event("runtime.opened", {}),
  event("run.started", { kind: RunKind, askedIn: MessageId, rights: Rights.optional() }),
  event("run.ended", {
    outcome: RunOutcome,
    steered: z.boolean().optional(),
    end: RunEnd,
    failure: Failure.optional(),
    changes: Changes.optional(),
    checkpoints,
    abandonedAt: z.number().optional().describe("If it was closed by recovery: the last sign of its life"),
    resumesAt: z.number().optional(),
    receipt: Receipt.optional(),
  }),
  event("inbox.dismissed", {}),
  event("resume.canceled", {}),
  event("extensions.loaded", { extensions: z.array(ExtensionStamp.extend({ tools: z.array(z.string()) })) }),
  event("branch.changed", { branch: Branch }),
  event("rewind.started", { rewind: Rewind }),
  event("rewind.done", REWIND_END),
  event("rewind.undone", REWIND_END),
  /** Files could not be written. The rewind is `unfinished` if it has changed any. */
  event("rewind.failed", REWIND_END),
  /** Of the run in the envelope, which has ended: all its files that are now taken back. */
  event("changes.rewound", { paths: z.array(z.string()) }),
  event("draft.changed", { draft: DraftState }),
  event("error", { failure: Failure }),
  event("note.added", { text: z.string() }),
  event("llm/request", { purpose: Purpose, attempt: Attempt }),
  event("llm/retry", Retry.shape),
  event("context.compacted", Compaction.omit({ at: true }).shape),
  event("usage.priced", { costs: LaterCosts }),
  event("budget.renewed", { renewal: Renewal }),
  event("queue.added", { message: QueuedMessage }),
  event("queue.changed", { message: QueuedMessage, index: z.int() }),
  event("queue.removed", { id: z.string() }),
  event("message.added", {
    messageId: MessageId,
    msgId: z.string(),
    position: Position,
    status: MessageStatus,
    body: MessageBody,
    route: z.string().optional(),
    model: z.string().optional(),
  }),
  event("message.delta", { messageId: MessageId, offset: z.int(), text: z.string() }),
  event("message.ended", { messageId: MessageId, status: MessageStatus }),
  event("approval.requested", { messageId: MessageId, approval: Approval }),
  event("approval.ended", {
    messageId: MessageId,
    approvalId: ApprovalId,
    indexes: z.array(z.int()),
    answer: Answer.optional(),
    lapse: Lapse.optional(),
  }),
  /** This call gets the answer that a restart kept from an earlier one, and is not asked about. */
  event("approval.carried", {
    messageId: MessageId,
    index: z.int(),
    from: z.object({ approvalId: ApprovalId, index: z.int() }),
  }),
  event("dialog.opened", { dialog: Dialog }),
  event("dialog.closed", { dialogId: z.string(), declined: z.boolean() }),
  event("call.started", { ...call, evidence: Evidence.optional(), checkpoints }),
  event("call.settled", {
    ...call,
    state: FinalState,
    output: z.string(),
    outputFile: z.string().optional(),
    pictures: z.array(z.string()).optional(),
    exitCode: z.int().optional(),
    alert: Alert.optional(),
    further: z.array(FurtherNeed).optional(),
    sources: z.array(Source).optional(),
    /** Where the call failed for a fault outside the tool, such as a sandbox that did not start. */
    failure: Failure.optional(),
    checkpoints,
  }),
  event("job.started", { messageId: MessageId, index: z.int(), job: Job, processId: z.string() }),
  event("job.ended", { messageId: MessageId, index: z.int(), job: Job }),
  event("task.started", { messageId: MessageId, index: z.int(), subagentId: ConversationId, background: z.boolean() }),
  event("task.ended", { subagentId: ConversationId }),
  event("hosts.contacted", { contacts: z.array(Contact) }),
  event("alert.restored", { messageId: MessageId, index: z.int() }),
  event("effect.resolved", {
    ...call,
    operationId: OperationId,
    state: z.enum(["completed", "not_started", "canceled"]).describe("canceled: it happened in part"),
    note: z.string().optional(),
  }),
]);
export type EventBody = z.infer<typeof EventBody>;

export const Event = z.intersection(Envelope, EventBody);
export type Event = Envelope & EventBody;

export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>;

/**
 * Sent straight to clients and never stored. A `delta` comes again, in a larger piece, as a `message.delta` event, and
 * its offset makes the two safe to apply in any order. `output` is what a running call has printed since the last one.
 */
export const Live = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("delta"),
    conversationId: ConversationId,
    messageId: MessageId,
    offset: z.int(),
    text: z.string(),
  }),
  z.object({
    kind: z.literal("output"),
    conversationId: ConversationId,
    messageId: MessageId,
    index: z.int(),
    text: z.string(),
    restates: z.boolean().optional().describe("The end of all output so far, for a client that has just caught up"),
  }),
  z
    .object({ kind: z.literal("jobs"), conversationId: ConversationId })
    .describe("A job has started or ended, or its ports have changed"),
  z
    .object({ kind: z.literal("fault"), conversationId: ConversationId, failure: Failure })
    .describe("The run is over, but the store cannot be written. Its end is stored as soon as it can be"),
]);
export type Live = z.infer<typeof Live>;
