import { z } from "zod";
import { PlanStep } from "./acp.ts";
import { FinalState } from "./effects.ts";
import { Failure } from "./failure.ts";
import { ConversationId, MessageId, OperationId, RunId } from "./ids.ts";
import { Job } from "./jobs.ts";
import { Decision, FurtherNeed, Preview } from "./permission.ts";
import { Phrases } from "./phrases/schema.ts";
import { Source } from "./web-search.ts";

export const CallStatus = z.enum(["Confirming", "Executing", "Success", "Error", "Canceled", "Indeterminate"]);
export type CallStatus = z.infer<typeof CallStatus>;

/** A command changed something that can run code later, outside the sandbox, such as a git hook. */
export const Alert = z.object({
  text: z.string(),
  phrases: Phrases,
  paths: z.array(z.string()),
  undone: z.boolean().optional().describe("Belay has undone the change. To restore is to make it after all"),
  restored: z.boolean().optional().describe("The person had them put back"),
});
export type Alert = z.infer<typeof Alert>;

export const ToolCall = z.object({
  callId: z.string(),
  name: z.string(),
  description: z.string().describe("One line: the path, the pattern or the command"),
  status: CallStatus.describe("Executing with no startedAt is a call that waits for its turn"),
  resultDisplay: z.string(),
  renderOutputAsMarkdown: z.boolean(),
  target: z.string().optional(),
  preview: Preview.optional(),
  decision: Decision.optional(),
  further: z.array(FurtherNeed).optional(),
  state: FinalState.optional(),
  operationId: OperationId.optional(),
  resolvedByPerson: z.boolean().optional().describe("It was indeterminate, and `state` is the person's word"),
  personsNote: z.string().optional().describe("What they added to that"),
  alert: Alert.optional(),
  sources: z.array(Source).optional().describe("The pages that a web search found"),
  jobEnd: Job.pick({ status: true, exitCode: true }).optional().describe("How the job that it started has ended"),
  subagentId: ConversationId.optional().describe("Of the one that it gave a task"),
  exitCode: z.int().optional().describe("Of a command that ran to its end"),
  outputFile: z.string().optional().describe("Where output that was cut is kept whole"),
  pictures: z.array(z.string()).optional().describe("The files of images that the call has made, such as a screenshot"),
  startedAt: z.number().optional().describe("After any approval, so that waiting is not counted as work"),
  endedAt: z.number().optional(),
  phrases: Phrases,
});
export type ToolCall = z.infer<typeof ToolCall>;

const TextBody = z.object({
  type: z.literal("text"),
  content: z.object({
    content: z.string(),
    attachedFiles: z.array(z.string()).optional(),
    attachedDirs: z.array(z.string()).optional(),
  }),
});

const ThinkingBody = z.object({
  type: z.literal("thinking"),
  content: z.object({
    content: z.string(),
    duration: z.number().describe("Milliseconds"),
    status: z.enum(["thinking", "done"]),
  }),
});

const ToolGroupBody = z.object({ type: z.literal("tool_group"), content: z.array(ToolCall) });

const NoticeBody = z.object({
  type: z.literal("notice"),
  content: z.object({
    content: z.string(),
    level: z.enum(["info", "warning", "error"]),
    failure: Failure.optional(),
    phrases: Phrases,
    summary: z.string().optional().describe("What the model was given in place of earlier messages, or of a branch"),
    plan: z.array(PlanStep).optional().describe("The agent's plan as it then stood"),
  }),
});

export const MessageBody = z.discriminatedUnion("type", [TextBody, ThinkingBody, ToolGroupBody, NoticeBody]);
export type MessageBody = z.infer<typeof MessageBody>;

export const Position = z.enum(["right", "left", "center", "pop"]);
export type Position = z.infer<typeof Position>;

export const MessageStatus = z.enum(["pending", "work", "finish", "error", "canceled"]);
export type MessageStatus = z.infer<typeof MessageStatus>;

const fields = {
  id: MessageId,
  conversationId: ConversationId,
  msgId: z.string().describe("The user's message id, or that of the reply stream which this is a part of"),
  createdAt: z.number(),
  seq: z.int(),
  parentId: MessageId.nullable(),
  active: z.boolean(),
  position: Position,
  status: MessageStatus,
  runId: RunId.nullable(),
  route: z.string().nullable(),
  model: z.string().nullable(),
};

export const Message = z.discriminatedUnion("type", [
  TextBody.extend(fields),
  ThinkingBody.extend(fields),
  ToolGroupBody.extend(fields),
  NoticeBody.extend(fields),
]);
export type Message = z.infer<typeof Message>;
