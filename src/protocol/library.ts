import { z } from "zod";
import { Conversation } from "./conversations.ts";
import { ConversationId, MessageId } from "./ids.ts";
import { Position } from "./messages.ts";

export const MAX_IMPORT_BYTES = 64 * 2 ** 20;
export const MAX_IMPORT_ENTRIES = 25_000;

export const SearchQuery = z.object({
  text: z.string().max(200).describe("Words that must all occur, in any order and letter case. No sign is special"),
  conversationId: ConversationId.optional().describe("Only in this conversation"),
  before: z.coerce.number().int().optional().describe("The `seq` of the last hit of the previous page"),
  limit: z.coerce.number().int().min(1).max(200).optional().describe("30 by default"),
});
export type SearchQuery = z.infer<typeof SearchQuery>;

export const Snippet = z.object({
  text: z.string().describe("Plain text, on one line"),
  ranges: z.array(z.object({ start: z.int(), end: z.int() })).describe("The matches, in order, in UTF-16 units"),
});
export type Snippet = z.infer<typeof Snippet>;

export const MessageHit = z.object({
  conversationId: ConversationId,
  conversationName: z.string(),
  messageId: MessageId,
  seq: z.int(),
  active: z.boolean().describe("Whether it is on the current branch"),
  position: Position,
  type: z.string(),
  createdAt: z.number(),
  snippet: Snippet,
});
export type MessageHit = z.infer<typeof MessageHit>;

export const SearchResult = z.object({
  names: z.array(z.object({ conversationId: ConversationId, snippet: Snippet })).describe("On the first page only"),
  messages: z.array(MessageHit).describe("The last stored first"),
  hasMore: z.boolean(),
});
export type SearchResult = z.infer<typeof SearchResult>;

export const ExportFormat = z.enum(["markdown", "jsonl"]);
export type ExportFormat = z.infer<typeof ExportFormat>;

export const ExportedFile = z.object({ fileName: z.string(), content: z.string() });
export type ExportedFile = z.infer<typeof ExportedFile>;

export const ImportRequest = z.strictObject({
  content: z.string().describe("A session file of Pi's, version 3"),
  workspace: z.string().optional().describe("In place of the folder that the file names"),
});
export type ImportRequest = z.infer<typeof ImportRequest>;

export const Imported = z.object({
  conversation: Conversation,
  notices: z.array(z.string()).describe("What was left out or replaced. They also stand in the conversation"),
});
export type Imported = z.infer<typeof Imported>;

export const ForkRequest = z.strictObject({
  messageId: MessageId,
  where: z.enum(["before", "at"]).describe("`before` needs a message of the person's. `at` any other takes its run"),
  mark: z.string().trim().min(1).max(20).optional().describe("Follows the name in brackets. Default: `fork`"),
});
export type ForkRequest = z.infer<typeof ForkRequest>;

export const Forked = z.object({
  conversation: Conversation,
  draft: z
    .object({ text: z.string(), files: z.array(z.string()), folders: z.array(z.string()) })
    .optional()
    .describe("After `before`: the message that was left out, for the composer"),
});
export type Forked = z.infer<typeof Forked>;
