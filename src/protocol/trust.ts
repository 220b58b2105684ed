import { z } from "zod";
import { Phrases } from "./phrases/schema.ts";

/** What a folder brings of its own, as the person is shown it before they answer. */
export const TrustOffer = z.object({
  folder: z.string(),
  state: z
    .enum(["empty", "unasked", "trusted", "changed", "declined"])
    .describe("empty: it brings nothing. changed: it was trusted, but its executable parts now differ"),
  fingerprint: z.string().describe("Of all that is listed here, and of the code. An answer must quote it"),
  extensions: z.array(z.string()),
  servers: z.array(
    z.object({
      name: z.string(),
      command: z.string().describe("With its arguments; or its address"),
      details: z.array(z.string()).describe("Its other settings as written, such as its environment"),
      phrases: Phrases,
    }),
  ),
  skills: z.array(z.string()),
  templates: z.array(z.string()),
  subagents: z.array(z.string()),
  agentSettings: z.array(z.string()).describe("Files of other agents, which can run code and turn their questions off"),
  rules: z.array(z.string()).describe("The deny rules"),
  ignored: z.array(z.string()).describe("Allow rules and other settings, which a workspace cannot make"),
  problems: z.array(z.string()).describe("What cannot be loaded, and why"),
  phrases: Phrases,
  changed: z
    .array(z.string())
    .describe("The executable parts that were added, altered or removed since it was trusted"),
});
export type TrustOffer = z.infer<typeof TrustOffer>;

export const TrustedFolder = z.object({ folder: z.string(), trusted: z.boolean(), answeredAt: z.number() });
export type TrustedFolder = z.infer<typeof TrustedFolder>;
