import { z } from "zod";

export interface Limits {
  timeMs: number;
  memoryBytes: number;
  /** Of all the XML that is unpacked from one file. */
  unpackedBytes: number;
  characters: number;
}

/**
 * A document's text, an image in a form that every provider takes, pictures of a PDF's pages, or a document as a PDF.
 * `libreOffice` is the path of that program. Text needs it only for an old format.
 */
export type Job =
  | { kind: "text"; libreOffice?: string }
  | { kind: "image" }
  | { kind: "pages"; pages: number[] }
  | { kind: "pdf"; libreOffice: string };

/** The first line of the parser's stdin, as JSON. The file's bytes follow. */
export interface Order {
  job: Job;
  limits: Limits;
}

export const DocumentText = z.object({
  /** An OpenDocument file has the kind of its twin. */
  kind: z.enum(["pdf", "xlsx", "docx", "pptx"]),
  text: z.string(),
  /** The pages, sheets, slides or headings, each with its first line, counting from 1. A scanned page must be seen. */
  parts: z.array(z.object({ title: z.string(), line: z.int().min(1), scanned: z.boolean() })),
});
export type DocumentText = z.infer<typeof DocumentText>;

export const Pictures = z.object({
  images: z.array(z.object({ mimeType: z.enum(["image/png", "image/jpeg"]), data: z.string() })),
  /** Sentences on how they differ from the file. */
  notes: z.array(z.string()),
});
export type Pictures = z.infer<typeof Pictures>;

const Problem = z.enum([
  "encrypted",
  "old",
  "unconverted",
  "unprintable",
  "unprinted",
  "other",
  "broken",
  "time",
  "memory",
  "size",
]);
export type Problem = z.infer<typeof Problem>;

/** All of the parser's stdout, as JSON. */
export const Answer = z.union([DocumentText, Pictures, z.object({ pdf: z.string() }), z.object({ problem: Problem })]);
export type Answer = z.infer<typeof Answer>;
