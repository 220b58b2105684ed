import type { diagnosticEndpoints } from "../../../protocol/endpoints/diagnostics.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function diagnosticHandlers({ diagnostics }: Host): HandlersOf<typeof diagnosticEndpoints> {
  return {
    listDiagnostics: ({ query }) => diagnostics.list(query.conversationId),
    runDoctor: () => diagnostics.runDoctor(),
    makeSupportBundle: () => diagnostics.makeBundle(),
  };
}
