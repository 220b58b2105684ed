import { z } from "zod";
import { Phrases } from "./phrases/schema.ts";

export const Finding = z.object({
  level: z.enum(["error", "warning"]),
  code: z.enum([
    "UNREADABLE",
    "BAD_FRONT_MATTER",
    "BAD_NAME",
    "BAD_DESCRIPTION",
    "MISSING_FILE",
    "UNRESOLVED_PATH",
    "TOOL_OFF",
    "SECRET",
    "MACHINE_PATH",
    "NAME_CONFLICT",
    "NOT_CHECKED",
  ]),
  file: z.string(),
  line: z.number(),
  message: z.string(),
  phrases: Phrases,
});
export type Finding = z.infer<typeof Finding>;

export const SkillCommand = z.object({
  kind: z.enum(["skill", "template"]),
  name: z.string(),
  description: z.string(),
  argumentHint: z.string().optional(),
  phrases: Phrases,
});
export type SkillCommand = z.infer<typeof SkillCommand>;

/** A skill or a prompt template. */
export const SkillInfo = SkillCommand.extend({
  path: z.string(),
  source: z.enum(["home", "package", "workspace", "built-in"]),
  state: z.enum(["on", "off", "shadowed", "broken"]),
  winner: z.string().optional().describe("If shadowed, the path of the one that has its name"),
  findings: z.array(Finding),
});
export type SkillInfo = z.infer<typeof SkillInfo>;

/** A request to add skills or an extension. */
export const Addition = z.object({
  source: z
    .string()
    .min(1)
    .max(4096)
    .describe("A folder, an archive or a git address; for an extension, also an npm package"),
  only: z.array(z.string()).optional().describe("The names of the skills that are wanted, if not all"),
  replace: z.boolean().optional().describe("Whether it may take the place of one that has its name"),
});
export type Addition = z.infer<typeof Addition>;

export const Added = z.object({ names: z.array(z.string()) });
export type Added = z.infer<typeof Added>;

export const SkillListing = z.object({
  folders: z.object({ skills: z.string(), templates: z.string() }).describe("Where the person's own go"),
  items: z.array(SkillInfo),
});
export type SkillListing = z.infer<typeof SkillListing>;
