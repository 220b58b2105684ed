import { z } from "zod";
import { ApprovalId, ConversationId, MessageId } from "./ids.ts";
import { MemoryTarget } from "./memory.ts";
import { Phrases } from "./phrases/schema.ts";

export const Mode = z.enum(["default", "auto_edit", "yolo", "auto", "plan"]);
export type Mode = z.infer<typeof Mode>;

export const MODE_LABELS: Record<Mode, string> = {
  default: "Default",
  auto_edit: "Auto-Accept Edits",
  yolo: "YOLO",
  auto: "Auto",
  plan: "Plan",
};

export const Category = z.enum(["info", "edit", "exec", "mcp"]);
export type Category = z.infer<typeof Category>;

export const Risk = z.enum(["read_only", "changing", "destructive", "unknown"]);
export type Risk = z.infer<typeof Risk>;

/** One thing that the agent asks the person. They can always answer in their own words. */
export const Question = z.object({ question: z.string(), options: z.array(z.string()).optional() });
export type Question = z.infer<typeof Question>;

/** What a call is about to do, for a person to judge. Paths are real: links are already resolved. */
export const Preview = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("diff"),
    path: z.string(),
    patch: z.string().describe("The hunks of a unified diff, with no file header"),
    created: z.boolean(),
    note: z.string().optional().describe("What the patch leaves out, such as lines past its size limit"),
    phrases: Phrases,
  }),
  z.object({
    kind: z.literal("command"),
    command: z.string(),
    cwd: z.string(),
    shell: z
      .literal(false)
      .optional()
      .describe("False for a call that is only shown like one, as of an extension's tool"),
    phrases: Phrases,
  }),
  z.object({ kind: z.literal("path"), path: z.string() }),
  z.object({ kind: z.literal("url"), url: z.string() }),
  z.object({ kind: z.literal("questions"), questions: z.array(Question) }),
  z.object({
    kind: z.literal("search"),
    query: z.string(),
    place: z.string().describe("A service's host, or a folder"),
  }),
  z.object({
    kind: z.literal("memory"),
    target: MemoryTarget,
    path: z.string(),
    removed: z.string().optional(),
    added: z.string().optional(),
  }),
  z.object({ kind: z.literal("arguments"), provider: z.string().describe("Whose tool it is"), json: z.string() }),
  z.object({
    kind: z.literal("task"),
    type: z.string().describe("Of the subagent"),
    prompt: z.string().optional(),
    reportOf: ConversationId.optional().describe("The call hands out nothing, and takes in this subagent's result"),
  }),
  z.object({
    kind: z.literal("schedule"),
    prompt: z.string(),
    when: z.string(),
    timeZone: z.string(),
    nextTimes: z.array(z.number()),
    folder: z.string().optional().describe("Without it, each run gets a new one"),
    mode: Mode,
  }),
]);
export type Preview = z.infer<typeof Preview>;

/** Why a call needs more care than its category says. */
export const Reason = z.object({ code: z.string(), text: z.string(), phrases: Phrases });
export type Reason = z.infer<typeof Reason>;

export const ApprovalItem = z.object({
  index: z.int().describe("The call's place in its tool group"),
  callId: z.string(),
  tool: z.string(),
  category: Category,
  description: z.string(),
  target: z.string(),
  preview: Preview,
  reasons: z.array(Reason),
  risk: Risk.optional(),
  seal: z.string().optional().describe("A hash of what was shown. An answer holds only while the call has the same"),
  wants: z.string().optional().describe("Set if the call is running already, and waits for this, such as a host"),
  always: z
    .string()
    .optional()
    .describe('What "always" would allow, such as "reads in /work/app". Absent: not offered'),
  phrases: Phrases,
});
export type ApprovalItem = z.infer<typeof ApprovalItem>;

/** One card: the calls of one batch that need a person's answer. */
export const Approval = z.object({
  id: ApprovalId,
  conversationId: ConversationId,
  messageId: MessageId.describe("The tool group"),
  items: z.array(ApprovalItem),
  subagent: z.string().optional().describe("The name of the subagent that asks, if one does"),
  expiresAt: z.number().nullable(),
  lasts: z.boolean().optional().describe("Another process can take up its calls. Those of any other are made again"),
});
export type Approval = z.infer<typeof Approval>;

export const MAX_REPLY_CHARS = 10_000;

export const Answer = z.strictObject({
  choice: z.enum(["once", "always", "deny"]),
  for: z.enum(["conversation", "folder"]).optional().describe('Whom "always" is for: the conversation by default'),
  reason: z.string().max(4000).optional().describe("Reaches the model with each denied call"),
  except: z.array(z.int()).optional().describe("Indexes of items to deny while the rest are allowed"),
  replies: z
    .array(z.string().max(MAX_REPLY_CHARS))
    .max(10)
    .optional()
    .describe("With once, to the agent's questions: one for each, or one for all. Without any, the agent decides"),
});
export type Answer = z.infer<typeof Answer>;

/** The ways in which an approval ends with nobody having answered. Each denies its calls. */
export const Lapse = z.enum(["unattended", "timeout", "window_closed", "stop", "restart"]);
export type Lapse = z.infer<typeof Lapse>;

/** Who or what let a call run, or kept it from running. */
export const Decision = z.object({
  allowed: z.boolean(),
  by: z
    .enum(["person", "always", "mode", "rule", "boundary", "agent", ...Lapse.options])
    .describe("`agent`: another agent made the call without asking, so nothing was decided"),
  detail: z
    .string()
    .optional()
    .describe('The mode, the rule, the scope of the "always", the reason given, or the flag that allows it'),
  phrases: Phrases,
  replies: Answer.shape.replies,
});
export type Decision = z.infer<typeof Decision>;

/** What a call asked for while it ran, and had to wait for or was refused. */
export const FurtherNeed = z.object({ wants: z.string(), decision: Decision });
export type FurtherNeed = z.infer<typeof FurtherNeed>;

/** An "always" that is in force, for one conversation or for all those in one folder. */
export const StoredGrant = z.object({
  id: z.int(),
  conversationId: ConversationId.nullable(),
  conversationName: z.string().nullable(),
  folder: z.string().nullable(),
  key: z.string().describe('What the policy looks for, such as "host example.com" or "read /srv/data"'),
  allows: z.string().describe("The same in words"),
  phrases: Phrases,
  createdAt: z.number(),
});
export type StoredGrant = z.infer<typeof StoredGrant>;

export const NewGrant = z.strictObject({
  kind: z.enum(["read", "write", "host", "env"]),
  value: z.string().min(1).max(4096).describe("A full path, a host with any port, or the name of a variable"),
  folder: z.string().max(4096).optional().describe("Give this or conversationId"),
  conversationId: ConversationId.optional(),
});
export type NewGrant = z.infer<typeof NewGrant>;
