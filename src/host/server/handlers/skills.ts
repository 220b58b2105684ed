import type { skillEndpoints } from "../../../protocol/endpoints/skills.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function skillHandlers({ skills, trust }: Host): HandlersOf<typeof skillEndpoints> {
  return {
    listSkills: ({ query }) => skills.list(query.folder),
    listSkillCommands: ({ query }) => skills.commands(query.folder),
    switchSkill: ({ body }) => done(skills.switch(body.path, body.on)),
    getTrust: ({ query }) => trust.offer(query.folder),
    answerTrust: ({ body }) => done(trust.answer(body)),
    revokeTrust: ({ query }) => done(trust.revoke(query.folder)),
    listTrust: () => trust.list(),
  };
}
