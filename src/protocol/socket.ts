import { z } from "zod";
import { Conversation } from "./conversations.ts";
import { Event, Live } from "./events.ts";
import { ConversationId } from "./ids.ts";

/** Its query holds `token`, and `window`: an id that a browser tab keeps across reloads. */
export const SOCKET_PATH = "/api/socket";

/** The close code of a window that is closed or reloaded. Any other end is a dropped connection. */
export const WINDOW_CLOSED = 1001;

export const ClientFrame = z.discriminatedUnion("kind", [
  z
    .object({ kind: z.literal("follow"), conversationId: ConversationId, afterSeq: z.int() })
    .describe(
      "Send every stored event after `afterSeq`, once and in order, then new ones. It replaces an earlier `follow`",
    ),
  z.object({ kind: z.literal("unfollow") }).describe("Send no more events"),
]);
export type ClientFrame = z.infer<typeof ClientFrame>;

export const HEARTBEAT_MS = 10_000;

/** What a `changed` frame tells a client to load again. */
const Subject = z.enum(["inbox", "schedules", "channels"]);
export type Subject = z.infer<typeof Subject>;

export const ServerFrame = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("event"), event: Event }).describe("A stored event of the followed conversation"),
  ...Live.options,
  z.object({ kind: z.literal("conversation"), conversation: Conversation }).describe("Any conversation has changed"),
  z.object({ kind: z.literal("removed"), conversationId: ConversationId }).describe("Any conversation was deleted"),
  z
    .object({ kind: z.literal("changed"), subject: Subject })
    .describe(
      "Load `schedules` or `channels` again, or `inbox` when a problem has come or gone. Its other items follow from `conversation`",
    ),
  z.object({ kind: z.literal("heartbeat") }).describe(`Comes every ${HEARTBEAT_MS / 1000} seconds`),
]);
export type ServerFrame = z.infer<typeof ServerFrame>;
