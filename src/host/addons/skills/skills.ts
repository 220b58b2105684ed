import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { SkillCommand, SkillInfo, type SkillListing } from "../../../protocol/skills.ts";
import { openJsonFile } from "../../base/config/json-file.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { ResourceSource } from "../../broker/resources.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { isOn } from "../mcp/entry.ts";
import { Reach } from "../trust/reach.ts";
import type { Admitted, Trust } from "../trust/trust.ts";
import { checkSkills, checkWhole, type Report } from "./check.ts";
import type { Toolbox } from "./checks/tools.ts";
import { findSkills, findTemplates } from "./discover.ts";
import { type Listed, skillResources } from "./resources.ts";
import { readSkill, readTemplate, type Skill } from "./skill.ts";

const Switches = z.object({ off: z.array(z.string()).default([]) });

const KINDS = [
  { own: "skills", admitted: "skillFolders", find: findSkills, read: readSkill },
  { own: "templates", admitted: "templateFolders", find: findTemplates, read: readTemplate },
] as const;

/** Everything is read afresh each time, so an edit needs no reload. */
export interface Skills {
  list(folder?: string): Promise<SkillListing>;
  commands(folder?: string): Promise<SkillCommand[]>;
  switch(path: string, on: boolean): void;
  /** Against the tools that a conversation in `folder` would have. */
  check(target: string, folder: string): Promise<Report>;
  resources: ResourceSource;
}

export function openSkills({ home, settings, trust }: { home: Home; settings: Settings; trust: Trust }): Skills {
  const switches = openJsonFile(home, join(home.root, "skills.json"), Switches);
  const folders = { skills: join(home.root, "skills"), templates: join(home.root, "prompts") };

  async function toolboxOf(admitted: Admitted | undefined): Promise<Toolbox> {
    const { rules, mcpServers } = settings.current();
    const extensions = await readdir(join(home.root, "extensions")).catch(() => []);
    return {
      rules: [...rules, ...(admitted?.rules ?? [])],
      servers: Object.entries({ ...admitted?.mcpServers, ...mcpServers }).flatMap(([name, entry]) =>
        isOn(entry) ? name : [],
      ),
      hasExtensions: extensions.length > 0 || Boolean(admitted?.extensionFolders.length),
    };
  }

  /** The person's own come first, so that a workspace cannot take over one of their names. */
  async function gather(workspace: string | undefined): Promise<Listed[]> {
    const admitted = workspace === undefined ? undefined : await trust.admitted(workspace);
    const toolbox = await toolboxOf(admitted);
    const listed: Listed[] = [];
    const seen = new Set<string>();

    for (const kind of KINDS) {
      const own = folders[kind.own];
      for (const root of [own, ...(admitted?.[kind.admitted] ?? [])]) {
        const source = root === own ? "home" : "workspace";
        const reach = workspace && root !== own ? Reach.ofWorkspace(home, workspace) : Reach.ofPerson(home, own);
        const surroundings = { reach, toolbox, workspace };

        for (const found of await kind.find(reach, root)) {
          // One skill is often linked into several agents' folders.
          const identity = "file" in found ? found.file.real : found.path;
          if (seen.has(identity)) continue;
          seen.add(identity);

          const skill = await kind.read(found, surroundings);
          listed.push({ ...skill, ...standingOf(skill, listed), source, surroundings });
        }
      }
    }
    return listed;
  }

  function standingOf({ kind, name, path, content }: Skill, earlier: Listed[]): Pick<SkillInfo, "state" | "winner"> {
    if (switches.current().off.includes(path)) return { state: "off" };
    if (!content) return { state: "broken" };

    const winner = earlier.find(
      (other) => other.state === "on" && other.kind === kind && other.name.toLowerCase() === name.toLowerCase(),
    );
    return winner ? { state: "shadowed", winner: winner.path } : { state: "on" };
  }

  async function gatherIn(typed: string | undefined): Promise<Listed[]> {
    return gather(typed === undefined ? undefined : await resolveFolder(home, typed));
  }

  return {
    async list(folder) {
      const items: SkillInfo[] = [];
      for (const skill of await gatherIn(folder)) {
        items.push(SkillInfo.parse({ ...skill, findings: await checkWhole(skill, skill.surroundings) }));
      }
      return { folders, items };
    },

    commands: async (folder) =>
      (await gatherIn(folder)).filter(({ state }) => state === "on").map((skill) => SkillCommand.parse(skill)),

    switch(path, on) {
      switches.update(({ off }) => [
        { path: ["off"], value: [...off.filter((other) => other !== path), ...(on ? [] : [path])] },
      ]);
    },

    check: async (target, folder) => checkSkills(home, target, await toolboxOf(await trust.admitted(folder))),

    resources: async (scope) => skillResources(scope, await gather(scope.conversation().extra.workspace)),
  };
}
