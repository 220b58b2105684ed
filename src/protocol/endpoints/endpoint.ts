import { z } from "zod";
import { ConversationId } from "../ids.ts";

export interface Endpoint {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  params?: z.ZodObject;
  query?: z.ZodObject;
  body?: z.ZodType;
  reply: z.ZodType;
}

export const Done = z.object({});
export const inConversation = z.object({ conversationId: ConversationId });
