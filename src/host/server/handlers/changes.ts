import type { changeEndpoints } from "../../../protocol/endpoints/changes.ts";
import type { Host } from "../../host.ts";
import type { HandlersOf } from "./handler.ts";

export function changeHandlers(host: Host): HandlersOf<typeof changeEndpoints> {
  const { rewinds } = host;

  return {
    getFileDiff: ({ params, query }) => rewinds.diff(params.conversationId, params.runId, query.path),
    previewRewind: ({ params, body }) => rewinds.preview(params.conversationId, body),
    rewind: ({ params, body }) => rewinds.rewind(params.conversationId, body),
  };
}
