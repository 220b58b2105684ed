import { z } from "zod";
import { EXPECTED } from "./fields.ts";
import { Phrases } from "./phrases/schema.ts";

export const SearchService = z.enum(["searxng", "brave", "tavily"]);
export type SearchService = z.infer<typeof SearchService>;

const Fields = z.strictObject({
  type: SearchService.describe("The service"),
  url: z
    .url({ protocol: /^https?$/, error: EXPECTED.address, abort: true })
    .max(2000)
    .refine((address) => !/^[^/]*\/\/[^/]*@/.test(address), EXPECTED.noPassword)
    .optional()
    .describe("Your SearXNG server. For Brave and Tavily, another address of their API"),
  apiKeyEnv: z
    .string()
    .regex(/^[A-Z_][A-Z\d_]*$/, EXPECTED.searchVariable)
    .optional()
    .describe("The variable that holds the key, in place of a stored one"),
});

const hasAddress = ({ type, url }: z.infer<typeof Fields>): boolean => type !== "searxng" || url !== undefined;
const NO_ADDRESS = { path: ["url"], error: EXPECTED.searchAddress };

/** `search` in config.json. */
export const SearchConfig = Fields.refine(hasAddress, NO_ADDRESS);
export type SearchConfig = z.infer<typeof SearchConfig>;

export const SearchSetup = Fields.extend({
  key: z
    .string()
    .trim()
    .max(1000)
    .regex(/^[\x21-\x7e]*$/, EXPECTED.secret)
    .optional()
    .describe("It is stored, and sent only to this address. Without it, a stored one stays"),
}).refine(hasAddress, NO_ADDRESS);
export type SearchSetup = z.infer<typeof SearchSetup>;

export const SearchStatus = z.object({
  config: SearchConfig.optional().describe("Absent if web search is not set up"),
  keyFrom: z.string().optional().describe('"stored", or the name of a variable'),
  problem: z.string().optional().describe("Why the agent is not offered it"),
  phrases: Phrases,
});
export type SearchStatus = z.infer<typeof SearchStatus>;

export const Source = z.object({ title: z.string(), url: z.string().describe("Always http or https") });
export type Source = z.infer<typeof Source>;

export const SearchHit = Source.extend({ snippet: z.string() });
export type SearchHit = z.infer<typeof SearchHit>;

/** Brave takes no more. */
export const WebQuery = z.object({ query: z.string().trim().min(1).max(400) });
