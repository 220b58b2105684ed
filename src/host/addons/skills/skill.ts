import { basename } from "node:path";
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../protocol/failure.ts";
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
  type Reference,
  warning,
} from "./checks.ts";
import type { Found } from "./discover.ts";
import { OWN_COMMANDS } from "./discover.ts";
import { type Page, parsePage, textField } from "./front-matter.ts";

/** A skill or a template, as it was read. */
export interface Skill extends SkillCommand {
  path: string;
  findings: Finding[];
  /** Absent if it cannot be used. `folder` and `file` are real. */
  content?: { folder: string; file: string; body: string; manual: boolean };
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
  if (!("page" in opened)) return broken("skill", folderName, path, [opened]);

  const { page, references, neededTools, place } = opened;
  const description = textField(page, "description").slice(0, MAX_DESCRIPTION_CHARS);
  const name = commandName(textField(page, "name") || folderName);
  const findings = checkFields(page, folderName);
  if (!description) return broken("skill", name, path, findings);

  findings.push(
    ...(await checkReferences(references, { ...place, reader, workspace })),
    ...checkTools(neededTools, tools),
  );

  const content = { ...place, body: page.body.trim(), manual: isManual(page) };
  return {
    kind: "skill",
    name,
    description,
    argumentHint: hintOf(page),
    path,
    findings: inFile(path, findings),
    content,
  };
}

export async function readTemplate(found: Found, { reader }: SkillContext): Promise<Skill> {
  const { path } = found;
  const name = commandName(basename(path).replace(/\.md$/i, ""));
  const opened = await openPage(found, reader);
  if (!("page" in opened)) return broken("template", name, path, [opened]);

  const { page, place } = opened;
  const { mistake } = page;
  if (mistake) return broken("template", name, path, [error("BAD_FRONT_MATTER", mistake.line, mistake.message)]);

  const body = page.body.trim();
  if (!body) return broken("template", name, path, [error("UNREADABLE", page.bodyLine, "The template is empty.")]);

  const description = (textField(page, "description") || body.replace(/\n.*/s, "")).slice(0, 200);
  const content = { ...place, body, manual: true };
  const taken = `Belay has a /${name} of its own, which wins where it is offered. Rename the file.`;
  const findings = inFile(path, OWN_COMMANDS.has(name.toLowerCase()) ? [warning("NAME_CONFLICT", 1, taken)] : []);
  return { kind: "template", name, description, argumentHint: hintOf(page), path, findings, content };
}

export function inFile(file: string, findings: FileFinding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, file }));
}

async function openPage(
  found: Found,
  reader: ConfinedReader,
): Promise<(ParsedFile & { place: { folder: string; file: string } }) | FileFinding> {
  if ("problem" in found) return error("UNREADABLE", 1, `It ${found.problem}.`);

  try {
    const parsed = parsedByText.memo(await reader.readText(found.file));
    return { ...parsed, place: { folder: found.folder, file: found.file.real } };
  } catch (cause) {
    return error("UNREADABLE", 1, `It ${messageOf(cause)}.`);
  }
}

function broken(kind: Skill["kind"], name: string, path: string, findings: FileFinding[]): Skill {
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
