import type { fileEndpoints } from "../../../protocol/endpoints/files.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function fileHandlers({ uploads, browse }: Host): HandlersOf<typeof fileEndpoints> {
  return {
    upload: ({ params, query, body }) => uploads.add(params.conversationId, { name: query.name, ...body }),
    removeUpload: ({ params, query }) => done(uploads.remove(params.conversationId, query.path)),
    findFiles: ({ params, query }) => browse.find(params.conversationId, query),
    findFilesInFolder: ({ query }) => browse.findInFolder(query.folder, query),
    listFileRoots: ({ params }) => browse.roots(params.conversationId),
    listFiles: ({ params, query }) => browse.list(params.conversationId, query.path),
    getFileFacts: ({ params, query }) => browse.facts(params.conversationId, query.path),
    getFileText: ({ params, query }) => browse.text(params.conversationId, query.path),
    getFileBytes: ({ params, query }) => browse.bytes(params.conversationId, query.path, query.limit),
  };
}
