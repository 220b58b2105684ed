import { z } from "zod";
import { Failure } from "./failure.ts";
import { ConversationId, MessageId, RunId } from "./ids.ts";
import { Phrases } from "./phrases/schema.ts";

export const Severity = z.enum(["error", "warning", "info"]);
export type Severity = z.infer<typeof Severity>;

/** A failure of any layer, with where it arose and what it means for the person. */
export const Diagnostic = Failure.omit({ hint: true }).extend({
  correlationId: z.string().describe("The run's id, or a UUID of its own outside a run. `belay trace` takes it"),
  at: z.number(),
  severity: Severity,
  scope: z.enum(["app", "conversation", "run", "call"]).describe("How much it affects"),
  recoverable: z.boolean().describe("False if something may be lost even after the action"),
  action: z.string().describe("What the person can do"),
  detail: z.string().optional().describe("Another program's own words, such as the end of a tool's output"),
  resolved: z.boolean().optional().describe("The person has dealt with it since"),
  conversationId: ConversationId.optional(),
  runId: RunId.optional(),
  messageId: MessageId.optional(),
  toolCallId: z.string().optional(),
});
export type Diagnostic = z.infer<typeof Diagnostic>;

export const CheckName = z.enum([
  "node",
  "home",
  "config",
  "sandbox",
  "worker",
  "database",
  "routes",
  "agents",
  "skills",
  "extensions",
  "mcp",
]);
export type CheckName = z.infer<typeof CheckName>;

export const Check = z.object({
  name: CheckName,
  status: z.enum(["ok", "warning", "error", "skipped"]),
  summary: z.string(),
  phrases: Phrases,
  diagnostics: z.array(Diagnostic),
});
export type Check = z.infer<typeof Check>;

export const DoctorReport = z.object({
  ok: z.boolean().describe("No check found an error"),
  version: z.string(),
  at: z.number(),
  checks: z.array(Check),
  recent: z.array(Diagnostic).describe("What went wrong lately, the latest first. It has no bearing on ok"),
});
export type DoctorReport = z.infer<typeof DoctorReport>;
