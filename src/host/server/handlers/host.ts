import type { hostEndpoints } from "../../../protocol/endpoints/host.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function hostHandlers(host: Host): HandlersOf<typeof hostEndpoints> {
  return {
    getStatus: () => host.status(),
    listFolders: ({ query }) => host.listFolders(query.path),
    getAssistants: () => host.assistants.read(),
    saveAssistants: ({ body }) => host.assistants.save(body),
    startTour: () => host.startTour(),
  };
}
