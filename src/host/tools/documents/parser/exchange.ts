import { z } from "zod";

/** The first line of the parser's stdin, as JSON. The file's bytes follow. */
export interface Limits {
  timeMs: number;
  memoryBytes: number;
  /** Of all the XML that is unpacked from one file. */
  unpackedBytes: number;
  characters: number;
}

export const DocumentText = z.object({
  kind: z.enum(["pdf", "xlsx", "docx", "pptx"]),
  text: z.string(),
  /** The pages, sheets, slides or headings, each with its first line, counting from 1. */
  parts: z.array(z.object({ title: z.string(), line: z.int().min(1) })),
});
export type DocumentText = z.infer<typeof DocumentText>;

const Problem = z.enum(["scanned", "encrypted", "old", "open_document", "other", "broken", "time", "memory", "size"]);
export type Problem = z.infer<typeof Problem>;

/** All of the parser's stdout, as JSON. */
export const Answer = z.union([DocumentText, z.object({ problem: Problem })]);
export type Answer = z.infer<typeof Answer>;
