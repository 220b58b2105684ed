import type { ConversationId } from "../../../protocol/ids.ts";
import type {
  ExportedFile,
  ExportFormat,
  Forked,
  ForkOrder,
  Imported,
  ImportOrder,
  SearchQuery,
  SearchResult,
} from "../../../protocol/library.ts";
import type { Home } from "../../base/home.ts";
import type { Jobs } from "../../sandbox/jobs.ts";
import type { Store } from "../../store/store.ts";
import type { Runner } from "../runner.ts";
import type { Runtimes } from "../runtimes.ts";
import { exportConversation } from "./export.ts";
import { fork } from "./fork.ts";
import { importSession } from "./import.ts";
import { search } from "./search.ts";

/** Finds conversations, and copies them in, out and into one another. */
export interface Library {
  search(query: SearchQuery): SearchResult;
  export(id: ConversationId, format: ExportFormat): ExportedFile;
  import(order: ImportOrder): Promise<Imported>;
  fork(id: ConversationId, order: ForkOrder): Promise<Forked>;
}

export interface LibraryParts {
  home: Home;
  store: Store;
  runtimes: Runtimes;
  runner: Runner;
  jobs: Jobs;
}

export function createLibrary(parts: LibraryParts): Library {
  return {
    search: (query) => search(parts.store, query),
    export: (id, format) => exportConversation(parts.store, id, format),
    import: (order) => importSession(parts, order),
    fork: (id, order) => fork(parts, id, order),
  };
}
