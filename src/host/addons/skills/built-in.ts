import { readFileSync } from "node:fs";
import { join } from "node:path";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { realPath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { Skill } from "./skill.ts";

const NAMES = ["office"] as const;
const PAGE = /^---\r?\n.*?^---$(?<body>.*)/ms;
const MISSING = say("skills.notBuilt");

/** The skills that come with Belay. Every run has them, so they are read without loading the parser and the checks. */
export function builtInSkills(distFolder: string): Skill[] {
  return NAMES.map((name) => {
    const folder = join(realPath(distFolder), "skills", name);
    const file = join(folder, "SKILL.md");
    const { body } = PAGE.exec(attempt(() => readFileSync(file, "utf8")) ?? "")?.groups ?? {};
    const skill: Skill = worded({ kind: "skill", name, description: say(`skills.${name}`), path: file, findings: [] });

    if (body) return { ...skill, content: { folder, file, body: body.trim(), manual: false } };
    return { ...skill, findings: [worded({ level: "error", code: "UNREADABLE", file, line: 1, message: MISSING })] };
  });
}
