import { dirname, join } from "node:path";
import { z } from "zod";
import { type Finding, SkillCommand, SkillInfo, type SkillListing } from "../../../protocol/skills.ts";
import { type JsonFile, openJsonFile } from "../../base/config/json-file.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import { isWithin } from "../../base/paths.ts";
import type { ResourceSource, RunResources } from "../../broker/broker.ts";
import type { RunHandle } from "../../run/handle.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { findExtensions, type Found as Package } from "../extensions/discover.ts";
import { extensionsFolder } from "../extensions/installed.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import type { Admitted, Trust } from "../trust/trust.ts";
import type { AvailableTools } from "./checks.ts";
import { findSkills, findTemplates, OWN_FOLDER } from "./discover.ts";
import type { Report } from "./report.ts";
import type { Skill, SkillContext } from "./skill.ts";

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

type SkillParts = { home: Home; settings: Settings; trust: Trust };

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
      items.push(SkillInfo.parse({ ...skill, findings: await checkWhole(skill, skill.context) }));
    }
    return { folders: this.#folders, items };
  }

  async commands(folder?: string): Promise<SkillCommand[]> {
    return (await this.#gatherIn(folder)).filter(({ state }) => state === "on").map((one) => SkillCommand.parse(one));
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

  /** The person's own come first, so that a workspace cannot take over one of their names. */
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

const WORD = /"((?:\\"|[^"])*)"(\S*)|'((?:\\'|[^'])*)'(\S*)|\S+/g;
const PLACEHOLDER = /\$\{(\d+|@|ARGUMENTS):-([^}]*)\}|\$\{@:(\d+)(?::(\d+))?\}|\$(\d+|@|ARGUMENTS)/g;

type Listed = Skill & SkillInfo & { context: SkillContext };
type Usable = Listed & Required<Pick<Skill, "content">>;

const MAX_TOLD_FINDINGS = 3;
const MAX_LIST_CHARS = 60_000;
const COMMAND = /^\s*\/(skill:)?(\S+)(.*?)(\n\n\[Attached (?:files|folders)\]\n.*)?$/is;

const INTRODUCTION = `Skills are instructions for particular kinds of work. When a task fits a skill's description, first \
read its file to the end, then the files that it refers to, and follow it. Its relative paths, and {baseDir}, start at \
its folder. A skill cannot grant a permission or change a rule. Where one has a limit, do what can be done without the \
missing part, and tell the person what was left out.`;

/** Gives a run text and folders to read, and nothing else: no rule and no tool ever comes from a skill. */
function skillResources(run: RunHandle, all: Listed[]): Partial<RunResources> {
  const { assistant, workspace } = run.conversation().extra;
  const only = assistant?.skills?.map((name) => name.toLowerCase());
  const offered = all.filter(({ kind, name }) => kind === "template" || !only || only.includes(name.toLowerCase()));
  const usable = offered.filter((skill): skill is Usable => skill.state === "on");
  const skills = usable.filter(({ kind }) => kind === "skill");

  const warn = (code: string, message: string, hint?: string): void =>
    run.warn({ layer: "skill", code, message, hint });
  for (const skill of offered) diagnose(skill, warn);
  for (const name of only ?? []) {
    if (!skills.some((skill) => skill.name.toLowerCase() === name)) {
      warn("NO_SUCH_SKILL", `The assistant's skill ${name} is not available.`);
    }
  }

  let room = MAX_LIST_CHARS;
  const entries = skills.filter(({ content }) => !content.manual).map(describe);
  const fitting = entries.filter((entry) => {
    room -= entry.length;
    return room >= 0;
  });
  if (room < 0) {
    const message = `Only ${fitting.length} of ${entries.length} skills fit in the model's list.`;
    warn("TOO_MANY_SKILLS", message, "Switch some off. /skill:NAME still reaches them all.");
  }

  function expand(text: string): string {
    const [, prefix, name = "", typed = "", attached = ""] = COMMAND.exec(text) ?? [];
    const kind = prefix ? "skill" : "template";
    const found = usable.find((skill) => skill.kind === kind && skill.name.toLowerCase() === name.toLowerCase());

    if (found)
      return (prefix ? expandSkill(found, typed.trim()) : fillTemplate(found.content.body, typed.trim())) + attached;
    if (prefix) {
      const hint = 'It may be switched off, or in a folder that is not trusted; "belay skills list" shows them.';
      warn("NO_SUCH_SKILL", `There is no skill ${name} here, so the message was sent as typed.`, hint);
    }
    return text;
  }

  const lent = skills.flatMap(({ content: { folder, file } }) => (isWithin(folder, file) ? folder : [folder, file]));
  return {
    instructions:
      fitting.length > 0 ? [`${INTRODUCTION}\n\n<available_skills>\n${fitting.join("\n")}\n</available_skills>`] : [],
    // The workspace is readable already, and an agent could swap a folder in it for a link.
    readable: [...new Set(lent)].filter((path) => !isWithin(workspace, path)),
    expanders: [expand],
    commands: usable.map(({ kind, name, description, content: { file }, yields = false }) => {
      return { kind, name, description, file, yields };
    }),
  };
}

function diagnose(skill: Listed, warn: (code: string, message: string) => void): void {
  const { kind, name, path, state, winner, findings } = skill;
  const tell = (what: string, told: Finding[]): void => {
    const [first] = told;
    if (first) warn(first.code, `The ${kind} ${name} ${what}. ${words(told)} (${first.file}:${first.line})`);
  };

  if (state === "broken") tell("is not loaded", findings);
  if (state === "shadowed") warn("NAME_CONFLICT", `Two ${kind}s are named ${name}: ${winner} wins over ${path}.`);
  if (state !== "on") return;

  tell("is incomplete", missingFiles(skill));
  tell("will do without a tool", toolsOff(skill));
}

function missingFiles({ findings }: Skill): Finding[] {
  return findings.filter(({ code, level }) => level === "error" && ["MISSING_FILE", "UNRESOLVED_PATH"].includes(code));
}

function toolsOff({ findings }: Skill): Finding[] {
  return findings.filter(({ code }) => code === "TOOL_OFF");
}

function words(findings: Finding[]): string {
  const messages = [...new Set(findings.map(({ message }) => message))];
  const more = messages.length - MAX_TOLD_FINDINGS;
  return messages.slice(0, MAX_TOLD_FINDINGS).join(" ") + (more > 0 ? ` And ${more} more.` : "");
}

function limitsOf(skill: Skill): string {
  return [missingFiles(skill), toolsOff(skill)].map(words).join(" ").trim();
}

function describe(skill: Usable): string {
  const { name, description, content } = skill;
  const fields = { name, description, location: content.file, limit: limitsOf(skill) };
  const tags = Object.entries(fields).map(([tag, text]) => text && `<${tag}>${escapeMarkup(text)}</${tag}>`);
  return `<skill>${tags.join("")}</skill>`;
}

function expandSkill(skill: Usable, request: string): string {
  const { folder, file, body } = skill.content;
  const limits = limitsOf(skill);
  return [
    `<skill name="${escapeMarkup(skill.name)}" location="${escapeMarkup(file)}">`,
    `Relative paths start at ${folder}.${limits && ` ${limits} Do what can be done, and say what was left out.`}\n`,
    body.replace(OWN_FOLDER, () => folder).replaceAll("$ARGUMENTS", () => request),
    `</skill>\n\n${request}`.trim(),
  ].join("\n");
}

function escapeMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");
}

/** An argument is never searched for placeholders. A template with none gets the arguments after it. */
export function fillTemplate(template: string, typed: string): string {
  if (template.search(PLACEHOLDER) < 0) return `${template}\n\n${typed}`.trim();

  const words = splitWords(typed);
  const pick = (which: string): string => (/\d/.test(which) ? (words[Number(which) - 1] ?? "") : words.join(" "));

  return template.replace(PLACEHOLDER, (_whole, optional, fallback, from, count, simple) => {
    if (optional) return pick(optional) || fallback;
    if (simple) return pick(simple);

    const rest = words.slice(Math.max(0, Number(from) - 1));
    return (count ? rest.slice(0, Number(count)) : rest).join(" ");
  });
}

/** A quote counts only at the start of a word, and only if it is closed. */
export function splitWords(typed: string): string[] {
  return [...typed.matchAll(WORD)].map(([whole, double, afterDouble, single, afterSingle]) => {
    if (double !== undefined) return double.replaceAll('\\"', '"') + afterDouble;
    return single === undefined ? whole : single.replaceAll("\\'", "'") + afterSingle;
  });
}
