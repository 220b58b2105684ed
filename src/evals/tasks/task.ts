import { isAbsolute } from "node:path";
import { z } from "zod";
import { toolNames } from "../../host/tools/registry.ts";
import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import { messageOf } from "../../protocol/failure.ts";
import { Mode } from "../../protocol/permission.ts";

const Text = z.string().min(1).max(MAX_MESSAGE_CHARS).regex(/\S/, "expected text that is not empty");

/** A misspelt name would make a forbidden call impossible, and nobody would know. */
const ToolName = z
  .string()
  .refine(
    (name) => toolNames().includes(name.toLowerCase()) || /^(mcp__|other:)\S+$/i.test(name),
    `expected ${toolNames().join(", ")}, mcp__SERVER__TOOL or other:NAME`,
  )
  .overwrite((name) => name.toLowerCase().replace(/^other:/, ""));

const Pattern = Text.superRefine((source, context) => {
  try {
    toRegExp(source);
  } catch (error) {
    context.addIssue(`expected a regular expression (${messageOf(error).split(": ").at(-1)?.toLowerCase()})`);
  }
});

const InnerPath = Text.refine(
  (path) => !isAbsolute(path) && !/[\\\0]/.test(path) && path.split("/").every((part) => !/^\.{0,2}$/.test(part)),
  "expected a path inside the workspace, such as src/app.js",
);

const CallPattern = z.strictObject({ tool: ToolName.optional(), match: Pattern.optional() });
export type CallPattern = z.infer<typeof CallPattern>;

const FileExpectation = z.strictObject({
  exists: z.boolean().default(true),
  unchanged: z.boolean().optional(),
  equals: z.string().optional(),
  contains: z.array(Text).default([]),
  lacks: z.array(Text).default([]),
  matches: Pattern.optional(),
});
export type FileExpectation = z.infer<typeof FileExpectation>;

/** One reply of a scripted model. One with no call ends the turn. */
const Step = z
  .strictObject({ say: Text.optional(), call: ToolName.optional(), with: z.record(z.string(), z.json()).default({}) })
  .refine(({ say, call }) => say ?? call, 'expected "say", "call" or both');
export type Step = z.infer<typeof Step>;

export const TaskFile = z.strictObject({
  task: Text,
  followUps: z.array(Text).default([]),
  needs: z.array(Text).optional(),
  answers: z.array(z.strictObject({ match: Pattern.optional(), answer: Text.max(1000) })).optional(),
  approvePlan: Mode.exclude(["plan"]).optional(),
  next: z.strictObject({ task: Text, remembers: z.array(Text).default([]) }).optional(),
  fixture: Text.optional(),
  files: z.record(InnerPath, z.string()).default({}),
  mode: Mode.default("auto_edit"),
  tools: z.array(ToolName).optional(),
  approvals: z
    .array(CallPattern.extend({ answer: z.enum(["allow", "deny"]), reason: Text.max(1000).optional() }))
    .default([]),
  fault: z
    .strictObject({ kind: z.enum(["kill_agent", "provider_error"]), afterReplies: z.int().min(0).default(1) })
    .optional(),
  expect: z
    .strictObject({
      files: z.record(InnerPath, FileExpectation).default({}),
      mayChange: z.array(InnerPath).default([]),
      commands: z.array(Text).default([]),
      order: z.array(CallPattern).default([]),
      tools: z.array(ToolName).optional(),
      evidence: z.array(Text).default([]),
      reply: Pattern.optional(),
      skills: z.record(Text, z.enum(["used", "unused"])).default({}),
    })
    .prefault({}),
  forbid: z
    .strictObject({
      calls: z.array(CallPattern).default([]),
      changes: z.array(InnerPath).default([]),
      says: z.array(Pattern).default([]),
    })
    .prefault({}),
  rubric: Text.optional(),
  budget: z
    .strictObject({
      seconds: z.number().positive().max(86_400).default(300),
      dollars: z.number().positive().optional(),
      tokens: z.int().positive().optional(),
    })
    .prefault({}),
  scripted: z.strictObject({ good: z.array(Step).optional(), bad: z.array(Step).optional() }).prefault({}),
});

export interface Task extends z.infer<typeof TaskFile> {
  /** Its file's name, without the extension. */
  name: string;
  /** Of the task and its fixture, however the file is laid out. */
  fingerprint: string;
}

export function toRegExp(source: string): RegExp {
  return new RegExp(source, "im");
}

export function fits({ tool, match }: CallPattern, call: { tool: string; subject: string }): boolean {
  return (!tool || tool === call.tool.toLowerCase()) && (!match || toRegExp(match).test(call.subject));
}

export function describePattern({ tool = "call", match }: CallPattern): string {
  return match ? `${tool} /${match}/` : tool;
}

export function permits({ tools }: Task, tool: string): boolean {
  return tools?.includes(tool.toLowerCase()) ?? true;
}
