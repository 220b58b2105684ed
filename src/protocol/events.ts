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
  seq: z.int().describe("Its place in the record. It rises over the whole home, not per conversation"),
  at: z.number().describe("When it happened, in milliseconds since 1970"),
  conversationId: ConversationId.describe("Its conversation"),
  runtimeId: RuntimeId.nullable().describe("The runtime that wrote it, if one did"),
  generation: z.int().describe("Rises each time that a runtime takes the conversation on"),
  runId: RunId.optional().describe("Its run"),
  turn: z.int().optional().describe("That run's turn"),
  subagent: Subagent.optional().describe("It happened in this subagent, and any message that it names is there"),
});
export type Envelope = z.infer<typeof Envelope>;

function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, meaning: string, shape: Shape) {
  return z.object({ type: z.literal(type), ...shape }).describe(meaning);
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
  event("conversation.created", "A conversation was made", { name: z.string(), agent: z.string(), extra: Extra }),
  event("conversation.changed", "Its name or its settings changed", {
    name: z.string().optional(),
    extra: Extra.partial().optional(),
  }),
  event("conversation.deleted", "It was deleted", {}),
  event("runtime.opened", "A process took the conversation on, under a new generation", {}),
  event("run.started", "A run began", { kind: RunKind, askedIn: MessageId, rights: Rights.optional() }),
  event("run.ended", "A run ended, with its outcome and its receipt", {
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
  event("inbox.dismissed", "Its ended turn was taken out of the inbox", {}),
  event("resume.canceled", "A turn that was to go on by itself will not", {}),
  event("extensions.loaded", "These extensions were loaded", {
    extensions: z.array(ExtensionStamp.extend({ tools: z.array(z.string()) })),
  }),
  event("branch.changed", "Another branch became the current one", { branch: Branch }),
  event("rewind.started", "A rewind began", { rewind: Rewind }),
  event("rewind.done", "A rewind was made", REWIND_END),
  event("rewind.undone", "A rewind was undone", REWIND_END),
  event("rewind.failed", "A rewind could not write its files. It is `unfinished` if it has changed any", REWIND_END),
  event("changes.rewound", "All the files of this ended run that are now taken back", { paths: z.array(z.string()) }),
  event("draft.changed", "The state of its draft changed", { draft: DraftState }),
  event("error", "Something failed", { failure: Failure }),
  event("note.added", "A note was kept, which the agent gets with the next message", { text: z.string() }),
  event("llm/request", "One request to a model ended, with its tokens and cost", {
    purpose: Purpose,
    attempt: Attempt,
  }),
  event("llm/retry", "A request failed, and is sent again after a wait", Retry.shape),
  event(
    "context.compacted",
    "Earlier messages were summarised to free the context",
    Compaction.omit({ at: true }).shape,
  ),
  event("usage.priced", "Requests that had no price were given one", { costs: LaterCosts }),
  event("budget.renewed", "The person allowed a spent budget once more", { renewal: Renewal }),
  event("queue.added", "A message was queued", { message: QueuedMessage }),
  event("queue.changed", "A queued message was edited or moved", { message: QueuedMessage, index: z.int() }),
  event("queue.removed", "A message left the queue", { id: z.string() }),
  event("message.added", "A message began", {
    messageId: MessageId,
    msgId: z.string(),
    position: Position,
    status: MessageStatus,
    body: MessageBody,
    route: z.string().optional(),
    model: z.string().optional(),
  }),
  event("message.delta", "More text of a message, at this offset", {
    messageId: MessageId,
    offset: z.int(),
    text: z.string(),
  }),
  event("message.ended", "A message is whole, or broke off", { messageId: MessageId, status: MessageStatus }),
  event("approval.requested", "The person was asked about some calls", { messageId: MessageId, approval: Approval }),
  event("approval.ended", "An approval was answered, or lapsed", {
    messageId: MessageId,
    approvalId: ApprovalId,
    indexes: z.array(z.int()),
    answer: Answer.optional(),
    lapse: Lapse.optional(),
  }),
  event("approval.carried", "A call got the answer that a restart kept from an earlier one, and was not asked about", {
    messageId: MessageId,
    index: z.int(),
    from: z.object({ approvalId: ApprovalId, index: z.int() }),
  }),
  event("dialog.opened", "An extension or an MCP server asked the person something", { dialog: Dialog }),
  event("dialog.closed", "That question was answered or declined", { dialogId: z.string(), declined: z.boolean() }),
  event("call.started", "A tool call is about to run. This is stored before it does", {
    ...call,
    evidence: Evidence.optional(),
    checkpoints,
  }),
  event("call.settled", "A tool call has its result", {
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
  event("job.started", "A background job started", {
    messageId: MessageId,
    index: z.int(),
    job: Job,
    processId: z.string(),
  }),
  event("job.ended", "A background job ended", { messageId: MessageId, index: z.int(), job: Job }),
  event("task.started", "A subagent took on a task", {
    messageId: MessageId,
    index: z.int(),
    subagentId: ConversationId,
    background: z.boolean(),
  }),
  event("task.ended", "A subagent's task ended", { subagentId: ConversationId }),
  event("hosts.contacted", "Hosts were reached or refused", { contacts: z.array(Contact) }),
  event("alert.restored", "The protected files that a command changed were put back", {
    messageId: MessageId,
    index: z.int(),
  }),
  event("effect.resolved", "A call whose outcome was unknown was found to have happened, or not", {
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
  z
    .object({
      kind: z.literal("delta"),
      conversationId: ConversationId,
      messageId: MessageId,
      offset: z.int(),
      text: z.string(),
    })
    .describe("Text of the followed conversation, sooner than it is stored. It is safe to ignore"),
  z
    .object({
      kind: z.literal("output"),
      conversationId: ConversationId,
      messageId: MessageId,
      index: z.int(),
      text: z.string(),
      restates: z.boolean().optional().describe("The end of all output so far, for a client that has just caught up"),
    })
    .describe("What a running call has printed. It is safe to ignore"),
  z
    .object({ kind: z.literal("jobs"), conversationId: ConversationId })
    .describe("A job has started or ended, or its ports have changed"),
  z
    .object({ kind: z.literal("fault"), conversationId: ConversationId, failure: Failure })
    .describe("The run is over, but the store cannot be written. Its end is stored as soon as it can be"),
]);
export type Live = z.infer<typeof Live>;
