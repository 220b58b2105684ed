import type { extensionEndpoints } from "../../../protocol/endpoints/extensions.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function extensionHandlers({ extensions }: Host): HandlersOf<typeof extensionEndpoints> {
  return {
    listExtensions: ({ query }) => extensions.list(query.workspace),
    configureExtension: ({ body }) => done(extensions.configure(body.key, body.config)),
    reloadExtensions: () => done(extensions.reload()),
    answerDialog: ({ params, body }) => done(extensions.answer(params.conversationId, params.dialogId, body.answer)),
  };
}
