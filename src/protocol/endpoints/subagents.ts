import { z } from "zod";
import { Conversation } from "../conversations.ts";
import { SubagentTypes } from "../subagents.ts";
import { type Endpoint, inConversation } from "./endpoint.ts";

export const subagentEndpoints = {
  listSubagents: {
    method: "GET",
    path: "/api/conversations/:conversationId/subagents",
    summary: "The conversation's subagents, the oldest first. Each is a conversation that can be read and stopped",
    params: inConversation,
    reply: z.array(Conversation),
  },
  listSubagentTypes: {
    method: "GET",
    path: "/api/subagent-types",
    summary: "Belay's own types, those of the home, and those of a folder if it is trusted",
    query: z.object({ folder: z.string().optional() }),
    reply: SubagentTypes,
  },
} satisfies Record<string, Endpoint>;
