import type { traceEndpoints } from "../../../protocol/endpoints/traces.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function traceHandlers({ traces }: Host): HandlersOf<typeof traceEndpoints> {
  return {
    listTraces: ({ params }) => traces.list(params.conversationId),
    getTrace: ({ params }) => traces.get(params.runId),
    getRunProblems: ({ params }) => traces.problems(params.runId),
    findTrace: ({ params }) => traces.find(params.id),
    getCapture: () => traces.capture.state(),
    setCapture: ({ body }) => traces.capture.set(body.hours),
  };
}
