import { z } from "zod";
import { AgentOffers } from "./acp.ts";
import { Changes, RewindWhat } from "./changes.ts";
import { Rule } from "./config.ts";
import { DraftOrigin, DraftState } from "./drafts.ts";
import { Dialog } from "./extensions.ts";
import { Failure } from "./failure.ts";
import { EXPECTED } from "./fields.ts";
import { ConversationId, MessageId, RunId, RuntimeId } from "./ids.ts";
import { Message } from "./messages.ts";
import { Approval, Mode } from "./permission.ts";
import { Receipt } from "./receipt.ts";
import { Retry } from "./retries.ts";
import { OpenTask, Parent } from "./subagents.ts";
import { Budget, ContextSize, Renewal, Usage } from "./usage.ts";

export const MAX_MESSAGE_CHARS = 1_000_000;

/** An upload must be smaller than this. */
export const MAX_UPLOAD_BYTES = 100 * 2 ** 20;
export const MAX_ATTACHED_FILES = 1000;
export const MAX_ATTACHED_FOLDERS = 20;

export const ThinkingLevel = z.enum(["off", "minimal", "low", "medium", "high", "xhigh"]);
export type ThinkingLevel = z.infer<typeof ThinkingLevel>;

export const ModelChoice = z.object({
  id: z.string().describe("The route"),
  useModel: z.string().describe("The model"),
  name: z.string().describe("The route's name"),
  baseUrl: z.string(),
  platform: z.string(),
});
export type ModelChoice = z.infer<typeof ModelChoice>;

export const VariableName = z.string().regex(/^[A-Za-z_]\w*$/, EXPECTED.variable);

export const Extra = z.object({
  workspace: z.string(),
  ownWorkspace: z.boolean().describe("Belay made the folder, and deletes it with the conversation"),
  draft: DraftOrigin.optional().describe("The agent works on a private copy of the folder"),
  comparison: z
    .object({ id: ConversationId, place: z.int().describe("Counted from 1"), task: z.string() })
    .optional()
    .describe("It is one of several drafts of the same task"),
  sessionMode: Mode,
  network: z.boolean(),
  model: ModelChoice,
  thinking: ThinkingLevel.optional().describe("medium if absent"),
  attachedDirs: z.array(z.string()).optional().describe("Further folders that the agent may work in"),
  workTree: z.string().optional().describe("The git work tree around the workspace, once Belay has attached it"),
  env: z.array(z.string()).optional().describe("The names of Belay's own variables that commands also get"),
  instructions: z.array(z.string()).optional().describe("The instruction files, such as AGENTS.md, that the model has"),
  allow: z.array(Rule).optional().describe("Further allow rules, as a schedule gives them"),
  budget: Budget.optional().describe("In place of budgets.conversation"),
  assistant: z
    .object({ id: z.string(), name: z.string(), instructions: z.string(), skills: z.array(z.string()).optional() })
    .optional()
    .describe("As it stood when the conversation began"),
  parent: Parent.optional().describe("Set in a subagent, whose messages all come from that conversation's agent"),
  pinned: z.boolean().optional(),
  archived: z.boolean().optional(),
  sessionId: z.string().optional(),
  offers: AgentOffers.optional(),
  agentMode: z.string().optional().describe("An ACP agent's own mode, such as plan"),
  lastTokenUsage: z.object({ totalTokens: z.number() }).optional(),
  tour: z.boolean().optional().describe("The replies come from the tour's script, not from a model"),
});
export type Extra = z.infer<typeof Extra>;

/** `interrupted`: a process died. `paused`: the run waits for a person, as after an expired approval or a spent budget. */
export const RunOutcome = z.enum(["finished", "failed", "stopped", "interrupted", "paused"]);
export type RunOutcome = z.infer<typeof RunOutcome>;

/** A turn is a `reply` or a `shell` command that the person typed. The others add a summary to the present turn. */
export const RunKind = z.enum(["reply", "shell", "compaction", "summary"]);
export type RunKind = z.infer<typeof RunKind>;

export const QueuedMessage = z.object({
  id: z.string(),
  text: z.string(),
  files: z.array(z.string()).optional(),
  folders: z.array(z.string()).optional(),
  steer: z.boolean().optional(),
  editingSince: z.number().optional().describe("It is open in an editor, so it waits, and so do those behind it"),
});
export type QueuedMessage = z.infer<typeof QueuedMessage>;

/** The end of a branch of the conversation. */
export const Branch = z.object({
  lastMessageId: MessageId.nullable(),
  turn: z.int(),
  lastOutcome: RunOutcome.nullable(),
});
export type Branch = z.infer<typeof Branch>;

/** Where a run left its branch. */
export const RunEnd = z.object({ lastOutcome: RunOutcome, agentPosition: z.string().nullable() });
export type RunEnd = z.infer<typeof RunEnd>;

/** A place on the current branch from which the conversation went on in more than one way. */
export const Junction = z.object({
  ways: z.array(z.object({ messageId: MessageId, active: z.boolean(), text: z.string() })).describe("Oldest first"),
});
export type Junction = z.infer<typeof Junction>;

export const Rewind = z.object({
  id: z.string(),
  turn: z.int().describe("Things were put back as they stood before this turn"),
  what: RewindWhat,
  only: z.boolean().optional().describe("Only that turn's changes to files were taken back"),
  from: Branch.extend({ agentPosition: z.string().nullable() }).describe("Where undoing it leads"),
  undoes: z.string().optional().describe("The rewind, or the undoing, that this one takes back"),
  unfinished: z.enum(["rewind", "undo"]).optional().describe("This has begun to change files, and has not ended"),
});
export type Rewind = z.infer<typeof Rewind>;

export const ConversationState = z.object({
  runtimeId: RuntimeId.nullable(),
  generation: z.int(),
  turn: z.int().describe("How many messages of the person have started a run"),
  lastMessageId: MessageId.nullable(),
  lastOutcome: RunOutcome.nullable().describe("Anything but finished can be continued. Null during a run"),
  resumesAt: z
    .number()
    .optional()
    .describe("When a server continues the turn by itself, once nothing waits or is unknown"),
  unread: z.boolean().optional().describe("Whether the end of the last turn is in the inbox"),
  waiting: z.int().describe("Approvals and dialogs that wait for an answer"),
  dialog: Dialog.optional(),
  unresolved: z.int().describe("Indeterminate effects"),
  notes: z.array(z.string()).describe("What the agent is to be told at the start of the next run"),
  lastRewind: Rewind.nullable().describe("Since the latest run"),
  undoable: Rewind.nullish().describe("The latest rewind that is not undone, however many turns have followed"),
  draft: DraftState.optional(),
  subagents: z.array(ConversationId).optional().describe("Their waits, unknown effects and usage count here too"),
  tasks: z.array(OpenTask).optional(),
  lastCall: z.object({ tool: z.string(), target: z.string() }).optional().describe("What a subagent is doing"),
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

/** What a run may do because of who asked for it. A turn that goes on by itself keeps them. */
export const Rights = z.strictObject({
  attended: z.boolean().describe("Whether anybody can answer an approval. If not, a call that would ask is denied"),
  allowed: z.array(Rule).optional().describe("Further allow rules"),
});
export type Rights = z.infer<typeof Rights>;

export const Run = z.object({
  id: RunId,
  conversationId: ConversationId,
  turn: z.int().describe("Continue starts a further run in the same turn"),
  kind: RunKind,
  seq: z.int(),
  askedIn: MessageId.describe("The person's message that began the turn"),
  rights: Rights.optional(),
  startedAt: z.number(),
  endedAt: z.number().nullable(),
  outcome: RunOutcome.nullable(),
  steered: z.boolean().optional().describe("It ended early, because a steering message took over"),
  end: RunEnd.optional(),
  failure: Failure.optional(),
  changes: Changes.optional().describe("Absent if the run made no call that can change files"),
  rewound: z.array(z.string()).optional().describe("The files whose changes by this run a rewind has taken back"),
  receipt: Receipt.optional().describe("Of the whole turn up to this run's end"),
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

const Text = z
  .string()
  .max(MAX_MESSAGE_CHARS)
  .refine((text) => text.trim() !== "", EXPECTED.text);

const Path = z.string().max(4096);
const Name = z.string().max(1000);
const Folders = z.array(Path).max(MAX_ATTACHED_FOLDERS);

export const OutgoingMessage = z.strictObject({
  text: Text,
  id: z.string().min(1).max(100).optional().describe("Sending the same id again has no further effect"),
  files: z.array(Path).max(MAX_ATTACHED_FILES).optional().describe("Paths of this conversation's uploads"),
  folders: Folders.optional().describe("They stay attached to the conversation"),
  steer: z.boolean().optional().describe("During a run: take over after the present step, not after the whole turn"),
  replaces: MessageId.optional().describe("A message of the person's. This one starts a new branch in its place"),
});
export type OutgoingMessage = z.infer<typeof OutgoingMessage>;

export const ShellCommand = z.strictObject({
  command: Text,
  id: OutgoingMessage.shape.id,
  background: z.boolean().optional().describe("Keep it running as a job"),
});
export type ShellCommand = z.infer<typeof ShellCommand>;

export const PlanApproval = z.strictObject({
  mode: Mode.exclude(["plan"]).optional().describe("The mode to go on in. By default, the one that the app starts in"),
  text: Text.optional().describe("The message that tells the agent to go ahead"),
  plan: Text.optional().describe("The plan as you have edited it. It follows that message, in place of the agent's"),
  draft: z.boolean().optional().describe("From now on the conversation works on a private copy of its folder"),
});
export type PlanApproval = z.infer<typeof PlanApproval>;

export const QueueChange = z.strictObject({
  text: Text.optional(),
  steer: z.boolean().optional(),
  index: z.int().min(0).optional().describe("Its new place in the queue"),
  editing: z.boolean().optional().describe("While it is true, neither this message nor any behind it is sent"),
});
export type QueueChange = z.infer<typeof QueueChange>;

export const ConversationChange = z.strictObject({
  name: z.string().trim().min(1).max(200).optional(),
  model: Name.optional().describe("ROUTE/MODEL"),
  thinking: ThinkingLevel.optional(),
  mode: Mode.optional(),
  agentMode: z.string().max(200).optional().describe("One of the modes that the agent offers, from the next turn"),
  network: z.boolean().optional(),
  env: z.array(VariableName).max(100).optional().describe("The names of Belay's own variables that commands also get"),
  workspace: Path.optional().describe("Where its folder is now, after you moved or renamed it"),
  folders: Folders.optional().describe("Replaces the attached folders"),
  pinned: z.boolean().optional(),
  archived: z.boolean().optional(),
});
export type ConversationChange = z.infer<typeof ConversationChange>;

export const NewConversation = ConversationChange.extend({
  id: ConversationId.optional().describe("Creating the same id again has no further effect"),
  assistant: Name.optional().describe("Gives the instructions, and whatever else is not given here"),
  agent: Name.optional(),
  allow: z
    .array(Rule.extend({ decision: z.literal("allow") }))
    .max(100)
    .optional()
    .describe("For this conversation alone"),
  budget: Extra.shape.budget,
  interactive: z
    .boolean()
    .optional()
    .describe("With no mode here or in the assistant, start in defaultMode, not default"),
  workspace: Path.optional().describe("An absolute path, or one under ~. Absent: the conversation gets its own"),
  draft: z.boolean().optional().describe("Work on a private copy of the folder, to be reviewed and applied"),
  message: OutgoingMessage.optional().describe("Starts the first run"),
});
export type NewConversation = z.infer<typeof NewConversation>;
