import { z } from "zod";
import { Diagnostic, DoctorReport } from "../diagnostics.ts";
import { ConversationId } from "../ids.ts";
import type { Endpoint } from "./endpoint.ts";

export const diagnosticEndpoints = {
  listDiagnostics: {
    method: "GET",
    path: "/api/diagnostics",
    summary: "What went wrong lately in any layer, the latest first. It answers even if the database does not",
    query: z.object({ conversationId: ConversationId.optional() }),
    reply: z.array(Diagnostic),
  },
  runDoctor: {
    method: "POST",
    path: "/api/doctor",
    summary: "Run the checks of belay doctor",
    reply: DoctorReport,
  },
  makeSupportBundle: {
    method: "POST",
    path: "/api/doctor/bundle",
    summary: "Run the checks, and get the redacted support bundle",
    reply: z.looseObject({}),
  },
} as const satisfies Record<string, Endpoint>;
