import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { Assistants } from "../../../protocol/config.ts";
import { usageError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { SkillCommand, SkillInfo, type SkillListing } from "../../../protocol/skills.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { type JsonFile, openJsonFile } from "../../base/config/json-file.ts";
import { suggest } from "../../base/config/mistakes.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { findExtensions, type Found as Package } from "../extensions/discover.ts";
import { extensionsFolder } from "../extensions/installed.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import type { Admitted, Trust } from "../trust/trust.ts";
import { builtInSkills } from "./built-in.ts";
import type { AvailableTools } from "./checks.ts";
import { findSkills, findTemplates } from "./discover.ts";
import type { Report } from "./report.ts";
import { type Listed, skillResources } from "./resources.ts";
import type { Skill } from "./skill.ts";

const Switches = z.object({ off: z.array(z.string()).default([]) });

const KINDS = [
  {
    ...({ own: "skills", admitted: "skillFolders", find: findSkills, read: "readSkill" } as const),
    packaged: ({ skills = [] }: Package) => skills.map(dirname),
  },
  {
    ...({ own: "templates", admitted: "templateFolders", find: findTemplates, read: "readTemplate" } as const),
    packaged: ({ prompts = [] }: Package) => prompts,
  },
];

type SkillParts = { home: Home; settings: Settings; trust: Trust; distFolder: string };

/** Everything is read afresh each time, so an edit needs no reload. */
export class Skills {
  readonly #parts: SkillParts;
  readonly #switches: JsonFile<z.infer<typeof Switches>>;
  readonly #folders: SkillListing["folders"];

  constructor(parts: SkillParts) {
    const { home } = parts;
    this.#parts = parts;
    this.#switches = openJsonFile(home, join(home.root, "skills.json"), Switches);
    this.#folders = { skills: join(home.root, "skills"), templates: join(home.root, "prompts") };
  }

  readonly resources: ResourceSource = async (run) =>
    skillResources(run, await this.#gather(run.conversation().extra.workspace));

  async list(folder?: string): Promise<SkillListing> {
    const { checkWhole } = await import("./report.ts");
    const items: SkillInfo[] = [];
    for (const skill of await this.#gatherIn(folder)) {
      const findings = skill.context ? await checkWhole(skill, skill.context) : skill.findings;
      items.push(SkillInfo.parse({ ...skill, findings }));
    }
    return { folders: this.#folders, items };
  }

  async commands(folder?: string): Promise<SkillCommand[]> {
    return (await this.#gatherIn(folder)).filter(({ state }) => state === "on").map((one) => SkillCommand.parse(one));
  }

  /** An assistant is not tied to a folder, so it can name the skills of any that is trusted. */
  async anywhere(): Promise<SkillCommand[]> {
    const folders = this.#parts.trust.list().flatMap(({ folder, trusted }) => (trusted ? folder : []));
    const byName = new Map<string, SkillCommand>();
    for (const folder of [undefined, ...folders.filter((folder) => existsSync(folder))]) {
      for (const skill of await this.#gather(folder)) {
        const name = skill.name.toLowerCase();
        if (skill.kind === "skill" && skill.state === "on" && !byName.has(name))
          byName.set(name, SkillCommand.parse(skill));
      }
    }
    return [...byName.values()];
  }

  /** A name that an assistant has already may stay, so that a skill which is gone holds up no other edit. */
  async checkAssistants({ assistants = {} }: Partial<Assistants>): Promise<void> {
    const stored = this.#parts.settings.current().assistants;
    const added = Object.entries(assistants).flatMap(([id, { skills = [] }]) =>
      skills.filter((name) => !stored[id]?.skills?.includes(name)).map((name) => ({ id, name })),
    );
    if (added.length === 0) return;

    const known = (await this.anywhere()).map(({ name }) => name.toLowerCase());
    const unknown = added.find(({ name }) => !known.includes(name.toLowerCase()));
    if (unknown) {
      const error = usageError(
        "NO_SUCH_SKILL",
        say("skills.notFound", { name: unknown.name }),
        suggest(unknown.name, known),
      );
      throw atField(`assistants.${unknown.id}.skills`, error, "skill");
    }
  }

  switch(path: string, on: boolean): void {
    this.#switches.update(({ off }) => [
      { path: ["off"], value: [...off.filter((other) => other !== path), ...(on ? [] : [path])] },
    ]);
  }

  /** Against the tools that a conversation in `folder` would have. */
  async check(target: string, folder: string): Promise<Report> {
    const { checkSkills } = await import("./report.ts");
    return checkSkills(this.#parts.home, target, await this.#availableTools(await this.#parts.trust.admitted(folder)));
  }

  async #gatherIn(typed: string | undefined): Promise<Listed[]> {
    return this.#gather(typed === undefined ? undefined : await resolveFolder(this.#parts.home, typed));
  }

  /** The person's own come first, so that a workspace cannot take over one of their names. Belay's come last. */
  async #gather(workspace: string | undefined): Promise<Listed[]> {
    const admitted = workspace === undefined ? undefined : await this.#parts.trust.admitted(workspace);
    let tools: AvailableTools | undefined;
    const listed: Listed[] = [];
    const seen = new Set<string>();
    const { home } = this.#parts;
    const packages = this.#packages();

    for (const kind of KINDS) {
      const own = this.#folders[kind.own];
      const places = [
        { source: "home", root: own, scope: { own } } as const,
        ...packages.flatMap((one) =>
          kind.packaged(one).map((root) => ({ source: "package", root, scope: { own: one.path } }) as const),
        ),
        ...(admitted?.[kind.admitted] ?? []).map(
          (root) => ({ source: "workspace", root, scope: { workspace: workspace ?? root } }) as const,
        ),
      ];

      for (const { source, root, scope } of places) {
        const reader = new ConfinedReader(home, scope);

        for (const found of await kind.find(reader, root)) {
          // One skill is often linked into several agents' folders.
          const identity = "file" in found ? found.file.real : found.path;
          if (seen.has(identity)) continue;
          seen.add(identity);

          // The parser and the checks are loaded only for a person who has skills.
          const readers = await import("./skill.ts");
          tools ??= await this.#availableTools(admitted);
          const context = { reader, tools, workspace };
          const skill = await readers[kind.read](found, context);
          listed.push({ ...skill, ...this.#stateOf(skill, listed), source, context });
        }
      }
    }

    for (const skill of builtInSkills(this.#parts.distFolder)) {
      listed.push({ ...skill, ...this.#stateOf(skill, listed), source: "built-in" });
    }
    return listed;
  }

  /** The person's extensions that are switched on. */
  #packages(): Package[] {
    const { home, settings } = this.#parts;
    const { extensions } = settings.current();
    return findExtensions(extensionsFolder(home)).filter(({ name }) => extensions[name]?.enabled !== false);
  }

  #stateOf({ kind, name, path, content }: Skill, earlier: Listed[]): Pick<SkillInfo, "state" | "winner"> {
    if (this.#switches.current().off.includes(path)) return { state: "off" };
    if (!content) return { state: "broken" };

    const winner = earlier.find(
      (other) => other.state === "on" && other.kind === kind && other.name.toLowerCase() === name.toLowerCase(),
    );
    return winner ? { state: "shadowed", winner: winner.path } : { state: "on" };
  }

  async #availableTools(admitted: Admitted | undefined): Promise<AvailableTools> {
    const { isOn } = await import("../mcp/config.ts");
    const { rules, mcpServers } = this.#parts.settings.current();
    const servers = Object.entries({ ...admitted?.mcpServers, ...mcpServers });
    return {
      rules: [...rules, ...(admitted?.rules ?? [])],
      servers: servers.flatMap(([name, entry]) => (isOn(entry) ? name : [])),
      hasExtensions: this.#packages().length > 0 || Boolean(admitted?.extensionFolders.length),
    };
  }
}
