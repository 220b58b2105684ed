import { z } from "zod";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { SearchService } from "../../../protocol/web-search.ts";

export const MOST_HITS = 8;

/** A result that lacks a part is still worth its address. */
const Part = z.string().catch("");
const Result = z.object({ title: Part, url: Part, content: Part, description: Part });
type Result = z.infer<typeof Result>;

export interface Service {
  name: string;
  /** Of a hosted API. Only those take a key. */
  origin?: string;
  keyVariable?: string;
  /** It is added to an address that does not end with it. */
  path: string;
  request(query: string, key: string): { parameters?: Record<string, string>; headers?: object; json?: object };
  /** `failed` names what kept an answer from having results. */
  answer: z.ZodType<{ results: Result[]; failed?: string[] }>;
  /** In titles and snippets. From any other, `Vec<T>` is meant as it stands. */
  writesHtml?: boolean;
  /** What its statuses mean, beyond the usual. */
  statuses: Record<number, Text>;
}

const REFUSED = say("models.searchKeyRefused");
const SPENT = say("models.searchSpent");

export const SERVICES: Record<SearchService, Service> = {
  searxng: {
    name: "SearXNG",
    path: "/search",
    request: (q) => ({ parameters: { q, format: "json" } }),
    answer: z
      .object({ results: z.array(Result), unresponsive_engines: z.array(z.array(z.unknown())).catch([]) })
      .transform(({ results, unresponsive_engines }) => ({
        results,
        failed: unresponsive_engines.map((engine) => engine.slice(0, 2).join(": ")),
      })),
    statuses: {
      403: say("models.searchNeedsJson"),
      429: say("models.searchLimiter"),
    },
  },

  brave: {
    name: "Brave",
    origin: "https://api.search.brave.com",
    keyVariable: "BRAVE_API_KEY",
    path: "/res/v1/web/search",
    request: (q, key) => ({
      parameters: { q, count: String(MOST_HITS), text_decorations: "false" },
      headers: { "x-subscription-token": key },
    }),
    // An answer with no results has no `web`.
    answer: z
      .object({ type: z.literal("search").optional(), web: z.object({ results: z.array(Result) }).nullish() })
      .refine(({ type, web }) => type ?? web)
      .transform(({ web }) => web ?? { results: [] }),
    writesHtml: true,
    statuses: {
      401: REFUSED,
      403: REFUSED,
      422: say("models.searchKeyOrQuery"),
      429: say("models.searchesOverPlan"),
    },
  },

  tavily: {
    name: "Tavily",
    origin: "https://api.tavily.com",
    keyVariable: "TAVILY_API_KEY",
    path: "/search",
    request: (query, key) => ({
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      json: { query, max_results: MOST_HITS },
    }),
    answer: z.object({ results: z.array(Result) }),
    statuses: { 401: REFUSED, 429: say("models.tooManySearches"), 432: SPENT, 433: SPENT },
  },
};
