import type { skillEndpoints } from "../../../protocol/endpoints/skills.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function skillHandlers({ trust }: Host): HandlersOf<typeof skillEndpoints> {
  return {
    getTrust: ({ query }) => trust.offer(query.folder),
    answerTrust: ({ body }) => done(trust.answer(body)),
    revokeTrust: ({ query }) => done(trust.revoke(query.folder)),
    listTrust: () => trust.list(),
  };
}
