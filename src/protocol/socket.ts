import { z } from "zod";
import type { Conversation } from "./conversations.ts";
import type { Event, Live } from "./events.ts";
import { ConversationId } from "./ids.ts";

/** Its query holds `token`, and `window`: an id that a browser tab keeps across reloads. */
export const SOCKET_PATH = "/api/socket";

/** The close code of a window that is closed or reloaded. Any other end is a dropped connection. */
export const WINDOW_CLOSED = 1001;

/** A socket follows one conversation at a time. `follow` first gets every event after `afterSeq`. */
export const ClientFrame = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("follow"), conversationId: ConversationId, afterSeq: z.int() }),
  z.object({ kind: z.literal("unfollow") }),
]);
export type ClientFrame = z.infer<typeof ClientFrame>;

export const HEARTBEAT_MS = 10_000;

/** What a `changed` frame tells a client to load again. */
export type Subject = "inbox" | "schedules" | "channels";

/** `conversation` and `removed` keep the list current, and come for every conversation. */
export type ServerFrame =
  | { kind: "heartbeat" }
  | { kind: "changed"; subject: Subject }
  | { kind: "conversation"; conversation: Conversation }
  | { kind: "removed"; conversationId: ConversationId }
  | { kind: "event"; event: Event }
  | Live;
