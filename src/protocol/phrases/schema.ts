import { z } from "zod";
import type { Phrase } from "./fill.ts";

const PhraseSchema: z.ZodType<Phrase> = z
  .object({
    code: z.string().describe("Names a wording, such as conversations.notFound"),
    get values() {
      const text = z.union([z.string(), PhraseSchema]);
      return z.record(z.string(), z.union([z.number(), text, z.array(text)])).optional();
    },
  })
  .meta({ id: "Phrase" });

/** The field that lets the page word its neighbours in the person's language. */
export const Phrases = z
  .record(z.string(), PhraseSchema)
  .optional()
  .describe("For the page: the code and values of each text here that Belay wrote, by the name of its field");

export const Language = z.enum(["en", "zh-CN"]);
export type Language = z.infer<typeof Language>;
