import { readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { SkillCommand, SkillInfo, type SkillListing } from "../../../protocol/skills.ts";
import { openJsonFile } from "../../base/config/json-file.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import type { Admitted, Trust } from "../trust/trust.ts";
import type { AvailableTools } from "./checks.ts";
import { findSkills, findTemplates } from "./discover.ts";
import type { Report } from "./report.ts";
import { type Listed, skillResources } from "./resources.ts";
import type { Skill } from "./skill.ts";

const Switches = z.object({ off: z.array(z.string()).default([]) });

const KINDS = [
  { own: "skills", admitted: "skillFolders", find: findSkills, read: "readSkill" },
  { own: "templates", admitted: "templateFolders", find: findTemplates, read: "readTemplate" },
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

  async function availableTools(admitted: Admitted | undefined): Promise<AvailableTools> {
    const { isOn } = await import("../mcp/config.ts");
    const { rules, mcpServers } = settings.current();
    const extensions = attempt(() => readdirSync(join(home.root, "extensions"))) ?? [];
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
    let tools: AvailableTools | undefined;
    const listed: Listed[] = [];
    const seen = new Set<string>();

    for (const kind of KINDS) {
      const own = folders[kind.own];
      for (const root of [own, ...(admitted?.[kind.admitted] ?? [])]) {
        const source = root === own ? "home" : "workspace";
        const reader =
          workspace && root !== own ? ConfinedReader.ofWorkspace(home, workspace) : ConfinedReader.ofPerson(home, own);

        for (const found of await kind.find(reader, root)) {
          // One skill is often linked into several agents' folders.
          const identity = "file" in found ? found.file.real : found.path;
          if (seen.has(identity)) continue;
          seen.add(identity);

          // The parser and the checks are loaded only for a person who has skills.
          const readers = await import("./skill.ts");
          tools ??= await availableTools(admitted);
          const context = { reader, tools, workspace };
          const skill = await readers[kind.read](found, context);
          listed.push({ ...skill, ...stateOf(skill, listed), source, context });
        }
      }
    }
    return listed;
  }

  function stateOf({ kind, name, path, content }: Skill, earlier: Listed[]): Pick<SkillInfo, "state" | "winner"> {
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
      const { checkWhole } = await import("./report.ts");
      const items: SkillInfo[] = [];
      for (const skill of await gatherIn(folder)) {
        items.push(SkillInfo.parse({ ...skill, findings: await checkWhole(skill, skill.context) }));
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

    async check(target, folder) {
      const { checkSkills } = await import("./report.ts");
      return checkSkills(home, target, await availableTools(await trust.admitted(folder)));
    },

    resources: async (run) => skillResources(run, await gather(run.conversation().extra.workspace)),
  };
}
