import type { ConversationId } from "../../../protocol/ids.ts";
import type {
  ExportedFile,
  ExportFormat,
  Forked,
  ForkRequest,
  Imported,
  ImportRequest,
  SearchQuery,
  SearchResult,
} from "../../../protocol/library.ts";
import type { ConversationParts } from "../conversations.ts";

/** Finds conversations, and copies them in, out and into one another. */
export interface Library {
  search(query: SearchQuery): Promise<SearchResult>;
  export(id: ConversationId, format: ExportFormat): Promise<ExportedFile>;
  import(request: ImportRequest): Promise<Imported>;
  fork(id: ConversationId, request: ForkRequest): Promise<Forked>;
}

/** Each part is loaded when it is first used. */
export function createLibrary(parts: ConversationParts): Library {
  return {
    search: async (query) => (await import("./search.ts")).search(parts.store, query),
    export: async (id, format) => (await import("./export.ts")).exportConversation(parts.store, id, format),
    import: async (request) => (await import("./import.ts")).importSession(parts, request),
    fork: async (id, request) => (await import("./fork.ts")).fork(parts, id, request),
  };
}
