import { z } from "zod";
import { FileChange, Uncovered } from "./changes.ts";
import { FinalState } from "./effects.ts";
import { Decision } from "./permission.ts";
import { Usage } from "./usage.ts";

export const RanCommand = z.object({
  command: z.string().describe("Its first 1,000 characters"),
  exitCode: z.int().nullable().describe("Null if it was cut short, went on as a job, or its agent did not say"),
  state: FinalState,
  subagent: z.string().optional().describe("The name of the one that ran it"),
});
export type RanCommand = z.infer<typeof RanCommand>;

/** A command that runs tests, or another check such as a build or a linter. */
export const Check = RanCommand.extend({
  kind: z.enum(["test", "other"]),
  result: z.enum(["passed", "failed", "unknown"]).describe("Unknown also where a pipe or a later command hid its code"),
  afterLastEdit: z.boolean(),
});
export type Check = z.infer<typeof Check>;

/** What a turn did, as the host recorded it. No model has a say in it. */
export const Receipt = z.object({
  turn: z.int(),
  files: z.array(FileChange).describe("At most the first 200"),
  totalFiles: z.int(),
  uncovered: z.array(Uncovered).optional().describe("What may have changed with no copy kept, and so is not in files"),
  commands: z.array(RanCommand).describe("At most the last 200"),
  totalCommands: z.int(),
  checks: z.array(Check).describe("Of each kind, those that ran after the last edit, or else the last that ran"),
  hosts: z.array(z.string()).describe("Those that were reached"),
  refusals: z
    .array(z.object({ tool: z.string(), target: z.string(), by: Decision.shape.by }))
    .describe("At most the last 200"),
  unknown: z.int().describe("Calls whose outcome was not known"),
  cost: z.number().nullable().describe("In dollars. Null if a model had no price"),
  usage: Usage,
  durationMs: z.number(),
});
export type Receipt = z.infer<typeof Receipt>;
