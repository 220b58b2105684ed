import { z } from "zod";

const Call = z.object({
  kind: z.literal("call"),
  tool: z.string(),
  subject: z.string().describe("The command, the address, or the path from the workspace"),
  state: z.string(),
  text: z.string(),
});
export type Call = z.infer<typeof Call>;

const Line = z.union([z.object({ kind: z.enum(["person", "agent", "thinking", "notice"]), text: z.string() }), Call]);
export type Line = z.infer<typeof Line>;

const Check = z.object({ name: z.string(), passed: z.boolean(), detail: z.string().optional() });
export type Check = z.infer<typeof Check>;

export const MetricName = z.enum([
  "completion",
  "toolChoice",
  "violations",
  "needlessWrites",
  "evidence",
  "turns",
  "tokens",
  "cost",
  "latency",
  "recovery",
  "rubric",
]);
export type MetricName = z.infer<typeof MetricName>;

export const Trial = z.object({
  task: z.string(),
  fingerprint: z.string(),
  repetition: z.int(),
  passed: z.boolean(),
  checks: z.array(Check),
  forbidden: z.array(z.string()),
  needlessWrites: z.array(z.string()),
  missedFault: z.boolean().optional().describe("The task has a fault, and the trial ended before it"),
  metrics: z.record(MetricName, z.number().nullable()).describe("Null: it does not apply, or is not known"),
  modelGraded: z.object({ grader: z.string(), score: z.number().nullable(), reason: z.string() }).optional(),
  transcript: z.array(Line).default([]),
});
export type Trial = z.infer<typeof Trial>;

/** What a report is worked out from. */
export const Run = z.object({
  format: z.literal(1),
  agent: z.string(),
  model: z.string(),
  scripted: z.boolean().describe("The replies came from the tasks' scripts, so this says nothing of any model"),
  plan: z.string().describe("The same in all shards of one run"),
  shards: z.object({ done: z.array(z.int()), of: z.int() }),
  trials: z.array(Trial),
});
export type Run = z.infer<typeof Run>;

export function whyFailed({ forbidden, checks }: Trial): string[] {
  return [
    ...forbidden.map((action) => `Forbidden: ${action}`),
    ...checks.filter(({ passed }) => !passed).map(({ name, detail }) => (detail ? `${name}: ${detail}` : name)),
  ];
}
