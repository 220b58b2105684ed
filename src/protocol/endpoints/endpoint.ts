import { z } from "zod";
import { ConversationId } from "../ids.ts";

export interface Endpoint {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  /** What a caller must know beyond the summary. */
  description?: string;
  params?: z.ZodObject;
  query?: z.ZodObject;
  body?: z.ZodType;
  /** For a JSON body, in place of `MAX_BODY_BYTES`. */
  maxBodyBytes?: number;
  reply: z.ZodType;
}

/** A body that is a file's bytes, not JSON. It is streamed, and its endpoint limits its size. */
export const Bytes = z.custom<ByteStream>();

export interface ByteStream {
  stream: ReadableStream<Uint8Array>;
  /** As announced by the sender, if it was. */
  sizeBytes?: number;
}

export const Done = z.object({});
export const inConversation = z.object({ conversationId: ConversationId });

/** Describes the `base` of each request that saves settings. */
export const BASE =
  "What you read before you edited it. Only your edits are then saved, and one that conflicts with another's is refused";
