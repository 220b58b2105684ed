import { z } from "zod";
import { SearchHit, SearchSetup, SearchStatus, WebQuery } from "../web-search.ts";
import type { Endpoint } from "./endpoint.ts";

export const webSearchEndpoints = {
  getWebSearch: {
    method: "GET",
    path: "/api/web-search",
    summary: "Which service the agent searches the web with. The key is never shown",
    reply: SearchStatus,
  },
  saveWebSearch: {
    method: "PUT",
    path: "/api/web-search",
    summary: "Set up web search",
    body: SearchSetup,
    reply: SearchStatus,
  },
  removeWebSearch: {
    method: "DELETE",
    path: "/api/web-search",
    summary: "Switch web search off, and remove its stored key",
    reply: SearchStatus,
  },
  testWebSearch: {
    method: "POST",
    path: "/api/web-search/test",
    summary: "Search once, as the agent would",
    body: WebQuery,
    reply: z.array(SearchHit),
  },
} as const satisfies Record<string, Endpoint>;
