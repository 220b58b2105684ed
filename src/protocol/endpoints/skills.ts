import { z } from "zod";
import { Added, Addition, SkillCommand, SkillListing } from "../skills.ts";
import { TrustedFolder, TrustOffer } from "../trust.ts";
import { Bytes, Done, type Endpoint } from "./endpoint.ts";

const inFolder = z.object({ folder: z.string() });

export const skillEndpoints = {
  listSkills: {
    method: "GET",
    path: "/api/skills",
    summary: "The skills and prompt templates of the home, and of a folder if it is trusted, with their findings",
    query: inFolder.partial(),
    reply: SkillListing,
  },
  listSkillCommands: {
    method: "GET",
    path: "/api/skills/commands",
    summary: "The skills and templates that a message can call",
    query: inFolder.partial(),
    reply: z.array(SkillCommand),
  },
  switchSkill: {
    method: "PUT",
    path: "/api/skills/switch",
    summary: "Turn a skill or a template on or off, from the next run",
    body: z.object({ path: z.string().min(1).max(4096), on: z.boolean() }),
    reply: Done,
  },
  addSkills: {
    method: "POST",
    path: "/api/skills",
    summary: "Copy the skills of a folder, an archive or a git repository into the home",
    body: Addition,
    reply: Added,
  },
  uploadSkills: {
    method: "POST",
    path: "/api/skills/archive",
    summary: "Copy the skills of an uploaded zip or tar archive into the home",
    query: z.object({ name: z.string().min(1).max(4096), replace: z.enum(["true", "false"]).optional() }),
    body: Bytes,
    reply: Added,
  },
  removeSkill: {
    method: "DELETE",
    path: "/api/skills",
    summary: "Delete a skill of the home, given its name or the path of its SKILL.md",
    query: z.object({ name: z.string().min(1) }),
    reply: Done,
  },
  getTrust: {
    method: "GET",
    path: "/api/trust/folder",
    summary: "What a folder brings of its own, and whether it is trusted",
    query: inFolder,
    reply: TrustOffer,
  },
  answerTrust: {
    method: "PUT",
    path: "/api/trust/folder",
    summary: "Trust a folder, or decline to. Trust is refused if the folder is no longer as it was shown",
    body: inFolder.extend({ fingerprint: z.string(), trusted: z.boolean() }),
    reply: Done,
  },
  revokeTrust: {
    method: "DELETE",
    path: "/api/trust/folder",
    summary: "Forget the answer for a folder",
    query: inFolder,
    reply: Done,
  },
  listTrust: {
    method: "GET",
    path: "/api/trust",
    summary: "The folders that have been answered for",
    reply: z.array(TrustedFolder),
  },
} as const satisfies Record<string, Endpoint>;
