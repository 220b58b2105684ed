import { z } from "zod";
import { RunId } from "../ids.ts";
import { Capture, LogRecord, MAX_CAPTURE_HOURS, RunSummary, Trace, TraceTarget } from "../traces.ts";
import { type Endpoint, inConversation } from "./endpoint.ts";

const ofRun = z.object({ runId: RunId });

export const traceEndpoints = {
  listTraces: {
    method: "GET",
    path: "/api/conversations/:conversationId/traces",
    summary: "A conversation's runs on every branch, oldest first",
    params: inConversation,
    reply: z.array(RunSummary),
  },
  getTrace: {
    method: "GET",
    path: "/api/runs/:runId/trace",
    summary: "A run's spans, and where its time went",
    params: ofRun,
    reply: Trace,
  },
  getRunProblems: {
    method: "GET",
    path: "/api/runs/:runId/problems",
    summary: "The warnings and errors that the log has for a run",
    params: ofRun,
    reply: z.array(LogRecord),
  },
  findTrace: {
    method: "GET",
    path: "/api/traces/:id",
    summary: "What a conversation, run or correlation id, or the start of one, stands for",
    params: z.object({ id: z.string().max(100) }),
    reply: TraceTarget,
  },
  getCapture: {
    method: "GET",
    path: "/api/capture",
    summary: "Whether content is being captured",
    reply: Capture,
  },
  setCapture: {
    method: "PUT",
    path: "/api/capture",
    summary: "Capture content for some hours or, with null, stop and delete it",
    body: z.strictObject({ hours: z.number().positive().max(MAX_CAPTURE_HOURS).nullable() }),
    reply: Capture,
  },
} as const satisfies Record<string, Endpoint>;
