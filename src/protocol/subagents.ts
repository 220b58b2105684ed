import { z } from "zod";
import { ConversationId, MessageId } from "./ids.ts";
import { Phrases } from "./phrases/schema.ts";

/** What makes a conversation a subagent. It is fixed when the conversation is created. */
export const Parent = z.object({
  id: ConversationId,
  type: z.string().describe("The subagent's type, such as explorer"),
  readOnly: z.boolean().describe("It can change no file, in any mode"),
  tools: z.array(z.string()).optional().describe("The only tools that it has. A name may end in *"),
  withoutTools: z.array(z.string()).optional(),
  patterns: z
    .record(z.string(), z.array(z.string()))
    .optional()
    .describe("By tool: the only commands, paths or hosts that it may be used for"),
});
export type Parent = z.infer<typeof Parent>;

export const Subagent = z.object({ id: ConversationId, name: z.string() });
export type Subagent = z.infer<typeof Subagent>;

/** Work that a conversation has handed to a subagent, and whose result it has not been given. */
export const OpenTask = z.object({
  subagentId: ConversationId,
  messageId: MessageId.describe("The tool group of the call that began it"),
  background: z.boolean(),
});
export type OpenTask = z.infer<typeof OpenTask>;

/** A kind of subagent: one of Belay's, or a person's own definition. */
export const SubagentType = z.object({
  name: z.string(),
  description: z.string(),
  source: z.enum(["builtin", "home", "workspace"]),
  path: z.string().optional(),
  agent: z.string().optional().describe("Belay's own if absent"),
  model: z.string().optional().describe("As written. The parent's if absent"),
  ...Parent.pick({ readOnly: true, tools: true, withoutTools: true, patterns: true }).shape,
  notes: z.array(z.string()).describe("What its file says that Belay takes otherwise, or leaves out"),
  phrases: Phrases,
});
export type SubagentType = z.infer<typeof SubagentType>;

export const SubagentTypes = z.object({
  types: z.array(SubagentType),
  problems: z
    .array(z.object({ path: z.string(), message: z.string(), phrases: Phrases }))
    .describe("Files that cannot be used"),
});
export type SubagentTypes = z.infer<typeof SubagentTypes>;
