import { basename } from "node:path";
import { LRUCache } from "lru-cache";
import { causeOf } from "../../../protocol/failure.ts";
import { asSentence, say } from "../../../protocol/phrases/say.ts";
import type { Finding, SkillCommand } from "../../../protocol/skills.ts";
import type { ConfinedReader } from "../trust/confined-reader.ts";
import {
  type AvailableTools,
  checkFields,
  checkReferences,
  checkTools,
  error,
  type FileFinding,
  findNeededTools,
  findReferences,
  isManual,
  MAX_DESCRIPTION_CHARS,
  markdownLines,
  type Page,
  parsePage,
  type Reference,
  textField,
  warning,
} from "./checks.ts";
import { type Found, OWN_COMMANDS } from "./discover.ts";

/** A skill or a template, as it was read. */
export interface Skill extends SkillCommand {
  path: string;
  findings: Finding[];
  /** Absent if it cannot be used. `folder` and `file` are real. */
  content?: { folder: string; file: string; body: string; manual: boolean };
  /** A template with settings that only an extension can act on. */
  yields?: boolean;
}

export interface SkillContext {
  reader: ConfinedReader;
  tools: AvailableTools;
  workspace?: string;
}

/** All that follows from a file's text alone. */
interface ParsedFile {
  page: Page;
  references: Reference[];
  neededTools: Map<string, number>;
}

/** Every run reads every skill, and seldom finds one changed. */
const parsedByText = new LRUCache<string, ParsedFile>({
  maxSize: 2 ** 22,
  sizeCalculation: (_parsed, text) => text.length + 1,
  memoMethod(text) {
    const page = parsePage(text);
    const lines = markdownLines(page.body, page.bodyLine);
    return { page, references: findReferences(lines), neededTools: findNeededTools(page, lines) };
  },
});

/** Reads SKILL.md alone. A skill with a description is usable, whatever else is found in it. */
export async function readSkill(found: Found, { reader, tools, workspace }: SkillContext): Promise<Skill> {
  const { path } = found;
  const folderName = basename(path.replace(/[\\/]skill\.md$/i, ""));
  const opened = await openPage(found, reader);
  if (!("page" in opened)) return withFindings("skill", folderName, path, [opened]);

  const { page, references, neededTools, place } = opened;
  const description = textField(page, "description").slice(0, MAX_DESCRIPTION_CHARS);
  const name = commandName(textField(page, "name") || folderName);
  const findings = checkFields(page, folderName);
  if (!description) return withFindings("skill", name, path, findings);

  findings.push(...(await checkReferences(references, { ...place, reader, workspace })));
  findings.push(...checkTools(neededTools, tools));
  const content = { ...place, body: page.body.trim(), manual: isManual(page) };
  return { ...withFindings("skill", name, path, findings), description, argumentHint: hintOf(page), content };
}

export async function readTemplate(found: Found, { reader }: SkillContext): Promise<Skill> {
  const name = commandName(basename(found.path).replace(/\.md$/i, ""));
  const template = (...findings: FileFinding[]): Skill => withFindings("template", name, found.path, findings);
  const opened = await openPage(found, reader);
  if (!("page" in opened)) return template(opened);

  const { page, place } = opened;
  const body = page.body.trim();
  if (page.mistake) return template(error("BAD_FRONT_MATTER", page.mistake.line, page.mistake.message));
  if (!body) return template(error("UNREADABLE", page.bodyLine, say("skills.emptyTemplate")));

  const description = (textField(page, "description") || body.replace(/\n.*/s, "")).slice(0, 200);
  const taken = say("skills.nameTaken", { name });
  const checked = OWN_COMMANDS.has(name.toLowerCase()) ? template(warning("NAME_CONFLICT", 1, taken)) : template();
  const yields = Object.keys(page.fields).some((field) => !["description", "argument-hint"].includes(field));
  return { ...checked, description, argumentHint: hintOf(page), yields, content: { ...place, body, manual: true } };
}

export function inFile(file: string, findings: FileFinding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, file }));
}

type OpenedPage = ParsedFile & { place: { folder: string; file: string } };

async function openPage(found: Found, reader: ConfinedReader): Promise<OpenedPage | FileFinding> {
  if ("problem" in found) return error("UNREADABLE", 1, say("skills.it", { problem: found.problem }));

  try {
    const parsed = parsedByText.memo(await reader.readText(found.file));
    return { ...parsed, place: { folder: found.folder, file: found.file.real } };
  } catch (cause) {
    return error("UNREADABLE", 1, asSentence(say("skills.itCannot", { cause: causeOf(cause) })));
  }
}

/** With no more than this, it is one that cannot be used. */
function withFindings(kind: Skill["kind"], name: string, path: string, findings: FileFinding[]): Skill {
  return { kind, name, description: "", path, findings: inFile(path, findings) };
}

function commandName(name: string): string {
  return name.replace(/\s+/g, "-").slice(0, 100);
}

/** Unquoted, `[focus]` is a list to YAML. */
function hintOf(page: Page): string | undefined {
  const hint = page.fields["argument-hint"];
  return Array.isArray(hint) ? `[${hint.join(", ")}]` : textField(page, "argument-hint") || undefined;
}
