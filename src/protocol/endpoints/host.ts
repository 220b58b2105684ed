import { z } from "zod";
import { Assistants, edited } from "../config.ts";
import { Conversation } from "../conversations.ts";

import { FolderListing, Status } from "../status.ts";
import type { Endpoint } from "./endpoint.ts";

export const hostEndpoints = {
  getStatus: { method: "GET", path: "/api/status", summary: "What this host can offer", reply: Status },
  listFolders: {
    method: "GET",
    path: "/api/folders",
    summary: "The folders in a folder, for picking a workspace",
    query: z.object({ path: z.string().optional() }),
    reply: FolderListing,
  },
  getAssistants: { method: "GET", path: "/api/assistants", summary: "The named presets", reply: Assistants },
  saveAssistants: {
    method: "PUT",
    path: "/api/assistants",
    summary: "Save the presets in config.json",
    body: edited(Assistants),
    reply: Assistants,
  },
  startTour: { method: "POST", path: "/api/tour", summary: "Start the scripted tour", reply: Conversation },
} as const satisfies Record<string, Endpoint>;
