import { z } from "zod";
import { DialogAnswer, ExtensionConfig, ExtensionListing } from "../extensions.ts";
import { Added, Addition } from "../skills.ts";
import { BASE, Done, type Endpoint, inConversation } from "./endpoint.ts";

export const extensionEndpoints = {
  listExtensions: {
    method: "GET",
    path: "/api/extensions",
    summary: "The home's extensions and a trusted workspace's, with what they offer. It loads those that have changed",
    query: z.object({ workspace: z.string().min(1).optional() }),
    reply: ExtensionListing,
  },
  addExtension: {
    method: "POST",
    path: "/api/extensions",
    summary: "Install a Pi package or a script in the home, with its dependencies",
    body: Addition.omit({ only: true }),
    reply: Added,
  },
  removeExtension: {
    method: "DELETE",
    path: "/api/extensions",
    summary: "Delete an extension of the home, and its grants",
    query: z.object({ name: z.string().min(1) }),
    reply: Done,
  },
  configureExtension: {
    method: "PUT",
    path: "/api/extensions/config",
    summary: "Write an extension's switch, grants and flags to config.json",
    body: z.object({
      key: z.string().min(1),
      config: ExtensionConfig,
      base: ExtensionConfig.optional().describe(BASE),
    }),
    reply: Done,
  },
  reloadExtensions: {
    method: "POST",
    path: "/api/extensions/reload",
    summary: "Have each conversation load its extensions afresh, before its next run",
    reply: Done,
  },
  answerDialog: {
    method: "POST",
    path: "/api/conversations/:conversationId/dialogs/:dialogId",
    summary: "Answer an extension's question",
    params: inConversation.extend({ dialogId: z.string() }),
    body: z.object({ answer: DialogAnswer }),
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
