import type { libraryEndpoints } from "../../../protocol/endpoints/library.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function libraryHandlers({ library }: Host): HandlersOf<typeof libraryEndpoints> {
  return {
    search: ({ query }) => library.search(query),
    exportConversation: ({ params, query }) => library.export(params.conversationId, query.format),
    importConversation: ({ body }) => library.import(body),
    forkConversation: ({ params, body }) => library.fork(params.conversationId, body),
  };
}
