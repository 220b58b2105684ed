import { z } from "zod";
import { RunKind } from "./conversations.ts";
import { ConversationId, MessageId, OperationId, RunId, RuntimeId } from "./ids.ts";
import { Cause, Purpose, Tokens } from "./usage.ts";

export const DEFAULT_CAPTURE_HOURS = 24;
export const MAX_CAPTURE_HOURS = 168;

/** It travels on the run's next stored event, so that timing a checkpoint costs no write of its own. */
export const CheckpointTiming = z.object({
  phase: z.enum(["before", "after", "closing"]),
  startedAt: z.number(),
  durationMs: z.number(),
  failed: z.boolean().optional(),
});
export type CheckpointTiming = z.infer<typeof CheckpointTiming>;

export const ExtensionStamp = z.object({
  name: z.string(),
  source: z.enum(["home", "workspace"]),
  version: z.string().describe("That of its package.json, or else the start of its scripts' SHA-256"),
});
export type ExtensionStamp = z.infer<typeof ExtensionStamp>;

/** `approval` and `dialog` wait for a person. `retry` is the pause before a model is asked again. */
export const SpanKind = z.enum(["model", "retry", "approval", "dialog", "checkpoint", "tool"]);
export type SpanKind = z.infer<typeof SpanKind>;

/** One stretch of a run. It holds names, ids and figures, and no content. */
export const Span = z.object({
  id: z.string(),
  kind: SpanKind,
  name: z.string().describe("The model, the tools, the failure that is retried, the extension or the phase"),
  startedAt: z.number(),
  durationMs: z.number(),
  result: z.string().describe("running, ok, a failure's class, a call's state, or how a wait ended"),
  step: z.int().optional().describe("From 1. The attempts at one reply, and the pauses between them, share it"),
  route: z.string().optional(),
  model: z.string().optional(),
  purpose: Purpose.optional(),
  cause: Cause.optional(),
  firstTokenMs: z.number().optional(),
  tokens: Tokens.optional(),
  estimated: z.boolean().optional(),
  status: z.number().optional().describe("The provider's HTTP status"),
  requestId: z.string().optional(),
  messageId: MessageId.optional(),
  index: z.int().optional(),
  toolCallId: z.string().optional(),
  operationId: OperationId.optional(),
  decidedBy: z.string().optional(),
  waitedMs: z.number().optional().describe("The part of an extension's tool call that went on waiting for a person"),
  extension: ExtensionStamp.optional(),
});
export type Span = z.infer<typeof Span>;

/** Each moment of a run counts once, so these add up to its duration. */
export const Totals = z.object({
  model: z.number(),
  retry: z.number(),
  waiting: z.number(),
  tool: z.number(),
  checkpoint: z.number(),
  other: z.number(),
});
export type Totals = z.infer<typeof Totals>;

export const RunSummary = z.object({
  runId: RunId,
  turn: z.int(),
  kind: RunKind,
  startedAt: z.number(),
  result: z.string().describe("running, or the run's outcome"),
});
export type RunSummary = z.infer<typeof RunSummary>;

export const Trace = RunSummary.extend({
  conversationId: ConversationId,
  runtimeId: RuntimeId.nullable().describe("Null: the run was copied by a fork or an import, and has no spans"),
  generation: z.int(),
  agent: z.string(),
  durationMs: z.number(),
  failure: z.object({ layer: z.string(), code: z.string(), status: z.number().optional() }).optional(),
  extensions: z.array(ExtensionStamp),
  totals: Totals,
  spans: z.array(Span).describe("In the order in which they began"),
});
export type Trace = z.infer<typeof Trace>;

/** One line of the log. docs/troubleshooting.md lists its other fields. */
export const LogRecord = z.looseObject({
  time: z.string(),
  level: z.enum(["info", "warn", "error"]),
  event: z.string(),
});
export type LogRecord = z.infer<typeof LogRecord>;

export const Capture = z.object({ until: z.number().nullable().describe("When it ends and is deleted. Null: off") });
export type Capture = z.infer<typeof Capture>;

/** What an id stands for. `log`: something outside any stored run. */
export const TraceTarget = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("conversation"), conversationId: ConversationId }),
  z.object({ kind: z.literal("run"), conversationId: ConversationId, runId: RunId }),
  z.object({ kind: z.literal("log"), id: z.string(), records: z.array(LogRecord) }),
]);
export type TraceTarget = z.infer<typeof TraceTarget>;
