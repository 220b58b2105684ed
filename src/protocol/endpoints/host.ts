import { z } from "zod";
import { Agents, Assistants, edited, General } from "../config.ts";
import { Conversation } from "../conversations.ts";
import { Language } from "../phrases/schema.ts";
import { SkillCommand } from "../skills.ts";
import { FolderListing, Status } from "../status.ts";
import { Use } from "../uses.ts";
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
    summary: "Save the presets in config.json. A skill that is added to one must exist",
    body: edited(Assistants),
    reply: Assistants,
  },
  listAssistantSkills: {
    method: "GET",
    path: "/api/assistants/skills",
    summary: "The skills that an assistant can name: those that are on, in the home or in a trusted folder",
    reply: z.array(SkillCommand),
  },
  getGeneral: {
    method: "GET",
    path: "/api/general",
    summary: "The settings for titles, resuming, checkpoints and traces",
    reply: General,
  },
  saveGeneral: {
    method: "PUT",
    path: "/api/general",
    summary: "Save the general settings in config.json",
    body: edited(General),
    reply: General,
  },
  getAgents: {
    method: "GET",
    path: "/api/agents",
    summary: "The ACP agents in config.json, without their env",
    reply: Agents,
  },
  saveAgents: {
    method: "PUT",
    path: "/api/agents",
    summary: "Save the ACP agents in config.json. An env that is left out stays",
    body: edited(Agents),
    reply: Agents,
  },
  listUses: {
    method: "GET",
    path: "/api/uses",
    summary: "The settings, assistants, schedules and channels that name a model, an agent or an assistant",
    reply: z.array(Use),
  },
  startTour: {
    method: "POST",
    path: "/api/tour",
    summary: "Start the scripted tour",
    query: z.object({ language: Language.optional().describe("English by default") }),
    reply: Conversation,
  },
} as const satisfies Record<string, Endpoint>;
