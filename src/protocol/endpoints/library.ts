import { z } from "zod";
import {
  ExportedFile,
  ExportFormat,
  Forked,
  ForkRequest,
  Imported,
  ImportRequest,
  MAX_IMPORT_BYTES,
  SearchQuery,
  SearchResult,
} from "../library.ts";
import { Language } from "../phrases/schema.ts";
import { type Endpoint, inConversation } from "./endpoint.ts";

export const libraryEndpoints = {
  search: {
    method: "GET",
    path: "/api/search",
    summary: "Find text in the names and messages of all conversations",
    query: SearchQuery,
    reply: SearchResult,
  },
  exportConversation: {
    method: "GET",
    path: "/api/conversations/:conversationId/export",
    summary: "The current branch as Markdown, or all branches as Pi's JSONL",
    params: inConversation,
    query: z.object({
      format: ExportFormat,
      language: Language.optional().describe("Of Belay's own words in Markdown. English by default"),
    }),
    reply: ExportedFile,
  },
  importConversation: {
    method: "POST",
    path: "/api/imports",
    summary: "Make a conversation of a session file of Pi's. Nothing is run",
    body: ImportRequest,
    // As a JSON string, a file takes up to twice its size.
    maxBodyBytes: 2 * MAX_IMPORT_BYTES,
    reply: Imported,
  },
  forkConversation: {
    method: "POST",
    path: "/api/conversations/:conversationId/fork",
    summary: "Copy the conversation up to a message into a new one",
    params: inConversation,
    body: ForkRequest,
    reply: Forked,
  },
} as const satisfies Record<string, Endpoint>;
