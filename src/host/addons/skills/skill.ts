import { basename } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import type { Finding, SkillCommand } from "../../../protocol/skills.ts";
import type { Reach } from "../trust/reach.ts";
import { checkFields, isManual, MAX_DESCRIPTION_CHARS } from "./checks/fields.ts";
import { checkReferences } from "./checks/references.ts";
import { error, markdownLines, type Remark, warning } from "./checks/remark.ts";
import { checkTools, type Toolbox } from "./checks/tools.ts";
import type { Found } from "./discover.ts";
import { OWN_COMMANDS } from "./own-commands.ts";
import { type Page, textField } from "./page.ts";

/** A skill or a template, as it was read. */
export interface Skill extends SkillCommand {
  path: string;
  findings: Finding[];
  /** Absent if it cannot be used. `folder` and `file` are real. */
  content?: { folder: string; file: string; body: string; manual: boolean };
}

export interface Surroundings {
  reach: Reach;
  toolbox: Toolbox;
  workspace?: string;
}

/** Reads SKILL.md alone. A skill with a description is usable, whatever else is found in it. */
export async function readSkill(found: Found, { reach, toolbox, workspace }: Surroundings): Promise<Skill> {
  const { path } = found;
  const folderName = basename(path.replace(/[\\/]skill\.md$/i, ""));
  const opened = await openPage(found, reach);
  if (!("page" in opened)) return broken("skill", folderName, path, [opened]);

  const { page, ...place } = opened;
  const description = textField(page, "description").slice(0, MAX_DESCRIPTION_CHARS);
  const name = commandName(textField(page, "name") || folderName);
  const remarks = checkFields(page, folderName);
  if (!description) return broken("skill", name, path, remarks);

  const lines = markdownLines(page.body, page.bodyLine);
  remarks.push(...(await checkReferences(lines, { ...place, reach, workspace })), ...checkTools(page, lines, toolbox));

  const content = { ...place, body: page.body.trim(), manual: isManual(page) };
  return {
    kind: "skill",
    name,
    description,
    argumentHint: hintOf(page),
    path,
    findings: inFile(path, remarks),
    content,
  };
}

export async function readTemplate(found: Found, { reach }: Surroundings): Promise<Skill> {
  const { path } = found;
  const name = commandName(basename(path).replace(/\.md$/i, ""));
  const opened = await openPage(found, reach);
  if (!("page" in opened)) return broken("template", name, path, [opened]);

  const { page, ...place } = opened;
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

export function inFile(file: string, remarks: Remark[]): Finding[] {
  return remarks.map((remark) => ({ ...remark, file }));
}

async function openPage(found: Found, reach: Reach): Promise<{ page: Page; folder: string; file: string } | Remark> {
  if ("problem" in found) return error("UNREADABLE", 1, `It ${found.problem}.`);

  const { parsePage } = await import("./front-matter.ts");
  try {
    return { page: parsePage(await reach.readText(found.file)), folder: found.folder, file: found.file.real };
  } catch (cause) {
    return error("UNREADABLE", 1, `It ${messageOf(cause)}.`);
  }
}

function broken(kind: Skill["kind"], name: string, path: string, remarks: Remark[]): Skill {
  return { kind, name, description: "", path, findings: inFile(path, remarks) };
}

function commandName(name: string): string {
  return name.replace(/\s+/g, "-").slice(0, 100);
}

/** Unquoted, `[focus]` is a list to YAML. */
function hintOf(page: Page): string | undefined {
  const hint = page.fields["argument-hint"];
  return Array.isArray(hint) ? `[${hint.join(", ")}]` : textField(page, "argument-hint") || undefined;
}
