import { z } from "zod";

export const ConversationId = z.uuid().brand<"ConversationId">();
export type ConversationId = z.infer<typeof ConversationId>;

export const MessageId = z.uuid().brand<"MessageId">();
export type MessageId = z.infer<typeof MessageId>;

/** One run of the agent: from a person's message, or Continue, until the agent has nothing left to do. */
export const RunId = z.uuid().brand<"RunId">();
export type RunId = z.infer<typeof RunId>;

/** One opening of a conversation by an agent. A replaced runtime gets a new id and the next generation. */
export const RuntimeId = z.uuid().brand<"RuntimeId">();
export type RuntimeId = z.infer<typeof RuntimeId>;

export const ApprovalId = z.uuid().brand<"ApprovalId">();
export type ApprovalId = z.infer<typeof ApprovalId>;

/** One row of the ledger. */
export const OperationId = z.uuid().brand<"OperationId">();
export type OperationId = z.infer<typeof OperationId>;

export function newId<Id extends ConversationId | MessageId | RunId | RuntimeId | ApprovalId | OperationId>(): Id {
  return crypto.randomUUID() as Id;
}
