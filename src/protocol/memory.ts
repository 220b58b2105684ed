import { z } from "zod";
import { Phrases } from "./phrases/schema.ts";

export const MAX_MEMORY_CHARS = 4000;

export const MemoryTarget = z.enum(["user", "project"]);
export type MemoryTarget = z.infer<typeof MemoryTarget>;

/** One file of what the agents remember. */
export const Memory = z.object({
  target: MemoryTarget.describe("user: about the person, in every conversation. project: about one folder"),
  folder: z.string().optional(),
  path: z.string().describe("The file, which may not exist yet"),
  text: z.string(),
  entries: z.array(z.string()).describe("Its lines, without headings and list marks"),
  maxChars: z.int(),
  problem: z.string().optional().describe("Why the agents do not get all of it"),
  phrases: Phrases,
});
export type Memory = z.infer<typeof Memory>;

export const MemoryPlace = z.strictObject({
  target: MemoryTarget,
  folder: z.string().max(4096).optional().describe("A full path. The target project needs it"),
});
export type MemoryPlace = z.infer<typeof MemoryPlace>;

export const MemoryText = MemoryPlace.extend({
  text: z.string().max(1_000_000),
  base: z.string().optional().describe("The text that you edited. If the file has changed since, nothing is saved"),
});
export type MemoryText = z.infer<typeof MemoryText>;
