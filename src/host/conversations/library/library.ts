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
import type { Home } from "../../base/home.ts";
import type { Jobs } from "../../sandbox/jobs.ts";
import type { Store } from "../../store/store.ts";
import type { Runner } from "../runner.ts";
import type { Runtimes } from "../runtimes.ts";

/** Finds conversations, and copies them in, out and into one another. */
export interface Library {
  search(query: SearchQuery): Promise<SearchResult>;
  export(id: ConversationId, format: ExportFormat): Promise<ExportedFile>;
  import(request: ImportRequest): Promise<Imported>;
  fork(id: ConversationId, request: ForkRequest): Promise<Forked>;
}

export interface LibraryParts {
  home: Home;
  store: Store;
  runtimes: Runtimes;
  runner: Runner;
  jobs: Jobs;
}

/** Each part is loaded when it is first used. */
export function createLibrary(parts: LibraryParts): Library {
  return {
    search: async (query) => (await import("./search.ts")).search(parts.store, query),
    export: async (id, format) => (await import("./export.ts")).exportConversation(parts.store, id, format),
    import: async (request) => (await import("./import.ts")).importSession(parts, request),
    fork: async (id, request) => (await import("./fork.ts")).fork(parts, id, request),
  };
}
