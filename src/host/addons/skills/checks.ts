import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { unescape as decode } from "node:querystring";
import { type Document, isMap, isScalar, LineCounter, parseDocument } from "yaml";
import type { Rule } from "../../../protocol/config.ts";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { Finding } from "../../../protocol/skills.ts";
import { isWithin } from "../../base/paths.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import { toolNames } from "../../tools/registry.ts";
import { prefixOf } from "../mcp/names.ts";
import type { ConfinedReader } from "../trust/confined-reader.ts";
import { OWN_FOLDER } from "./discover.ts";

/** A finding that does not know its file yet. */
export type FileFinding = Omit<Finding, "file">;

export function error(code: Finding["code"], line: number, message: Text): FileFinding {
  return worded({ level: "error", code, line, message });
}

export function warning(code: Finding["code"], line: number, message: Text): FileFinding {
  return worded({ level: "warning", code, line, message });
}

/** Only the fields of prose, whose meaning cannot be mistaken, with their indented lines. */
const LOOSE_FIELD = /^((?:description|argument-hint):) +(\S.*(?:\n +.*)*)/gim;

const MAX_FRONT_MATTER_CHARS = 20_000;

/** A Markdown file that may begin with YAML between two lines of `---`. Every plain value is text. */
export interface Page {
  fields: Record<string, unknown>;
  /** The line of each field. */
  lines: Record<string, number>;
  body: string;
  bodyLine: number;
  hasFrontMatter: boolean;
  mistake?: { line: number; message: Text };
  /** A mistake in spite of which the fields were read. */
  forgiven?: Page["mistake"];
}

export function textField({ fields }: Page, name: string): string {
  const value = fields[name];
  return typeof value === "string" ? value.replace(/\s+/g, " ").trim() : "";
}

export function parsePage(text: string): Page {
  const plain = { fields: {}, lines: {}, body: text, bodyLine: 1, hasFrontMatter: false };
  const rows = text.split("\n");
  const start = rows.findIndex((row) => row.trim() !== "");
  if (rows[start]?.trim() !== "---") return plain;

  const end = rows.findIndex((row, index) => index > start && row.trimEnd() === "---");
  if (end < 0) return { ...plain, mistake: { line: start + 1, message: say("skills.unclosed") } };

  // Text pasted from a web page brings no-break spaces, which YAML does not take for spaces.
  const lines = rows.slice(start + 1, end);
  const source = lines.join("\n").replaceAll("\u00a0", " ");
  if (source.length > MAX_FRONT_MATTER_CHARS) {
    const message = say("skills.frontTooLong", { limit: MAX_FRONT_MATTER_CHARS.toLocaleString("en") });
    return { ...plain, mistake: { line: start + 1, message } };
  }

  const strict = parseYaml(source, start + 1);
  const [error] = strict.document.errors;
  const { document, lineAt } = error ? parseYaml(quoteLooseValues(source), start + 1) : strict;

  const page: Page = { ...plain, body: rows.slice(end + 1).join("\n"), bodyLine: end + 2, hasFrontMatter: true };
  const refuse = (line: number, message: Text): Page => ({ ...page, mistake: { line, message } });

  if (error?.code === "RESOURCE_EXHAUSTION") return refuse(lineAt(error.pos[0]), say("skills.frontTooDeep"));
  if (error) {
    const hint = error.code === "DUPLICATE_KEY" ? "" : say("skills.quoteValue");
    const line = strict.lineAt(error.pos[0]);
    const message = say("skills.notYaml", { message: error.message, hint });
    if (document.errors.length > 0) return refuse(line, message);
    page.forgiven = { line, message: say("skills.readAsText", { message }) };
  }
  if (!isMap(document.contents)) {
    return source.trim() ? refuse(lineAt(), say("skills.notPairs")) : page;
  }

  for (const { key, value } of document.contents.items) {
    if (!isScalar(key)) continue;
    const name = String(key.value).toLowerCase();
    page.fields[name] = value?.toJSON();
    page.lines[name] = lineAt(key.range[0]);
  }
  return page;
}

function parseYaml(source: string, linesBefore: number): { document: Document.Parsed; lineAt(at?: number): number } {
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { schema: "failsafe", lineCounter, prettyErrors: false, logLevel: "silent" });
  return { document, lineAt: (offset = 0) => linesBefore + Math.max(1, lineCounter.linePos(offset).line) };
}

/** People write `description: Use when: asked` and `argument-hint: [from] [to]`. Every field stays on its line. */
function quoteLooseValues(source: string): string {
  return source.replace(LOOSE_FIELD, (field, key: string, value: string) => {
    if (parseYaml(field, 0).document.errors.length === 0) return field;
    return `${key} ${JSON.stringify(value)}${value.replace(/[^\n]/g, "")}`;
  });
}

const MAX_LINE_CHARS = 2000;

interface Line {
  number: number;
  text: string;
  /** The language of the code block that it is in, which may be empty. */
  fence?: string;
}

/** Without the lines that open and close code blocks. A very long line is cut, which bounds every search in it. */
export function markdownLines(text: string, firstLine = 1): Line[] {
  const lines: Line[] = [];
  let open: { marks: string; language: string } | undefined;

  for (const [index, whole] of text.split("\n").entries()) {
    const row = whole.slice(0, MAX_LINE_CHARS);
    const [, marks, language = ""] = /^\s*(`{3,}(?!.*`)|~{3,})\s*(\S*)/.exec(row) ?? [];

    if (marks && !open) open = { marks, language: language.toLowerCase() };
    else if (open && marks?.startsWith(open.marks) && !language) open = undefined;
    else lines.push({ number: firstLine + index, text: row, fence: open?.language });
  }
  return lines;
}

function isShell({ fence }: Line): boolean {
  return /^(bash|sh|shell|zsh|console)$/.test(fence ?? "");
}

const NAME = /^[a-z0-9]+(-[a-z0-9]+)*$/;
const MAX_NAME_CHARS = 64;
export const MAX_DESCRIPTION_CHARS = 1024;
/** From this much about what a skill does, a model can tell when to use it. */
const TELLING_DESCRIPTION_CHARS = 60;

const SAYS_WHEN =
  /\b(when(ever)?|if|before|after|while|during|any ?time|trigger\w*|(use|used|useful|invoke|apply|applies|activate)\b[^.]{0,30}\b(for|to|on|in|with)|for (any|all|every|tasks|requests|questions))\b|[时時当當]|[用适適][于於]|[适適][用合]|触发|如果|用来/i;

/** Only English and Chinese are judged. */
const OTHER_LANGUAGE = /(?![a-z\p{sc=Han}])\p{L}|\b(und|wenn|pour|quand|para|cuando|quando|voor)\b/iu;

export function isManual(page: Page): boolean {
  return /^(true|yes)$/i.test(textField(page, "disable-model-invocation"));
}

export function checkFields(page: Page, folderName: string): FileFinding[] {
  if (page.mistake) return [error("BAD_FRONT_MATTER", page.mistake.line, page.mistake.message)];
  if (!page.hasFrontMatter) {
    const message = say("skills.noFront");
    return [error("BAD_FRONT_MATTER", 1, message)];
  }
  const loose = page.forgiven && error("BAD_FRONT_MATTER", page.forgiven.line, page.forgiven.message);
  return [loose, checkName(page, folderName), checkDescription(page)].filter((finding) => finding !== undefined);
}

function checkName(page: Page, folderName: string): FileFinding | undefined {
  const name = textField(page, "name");
  const line = page.lines.name ?? 1;

  if (!name) return error("BAD_NAME", line, say("skills.noName"));
  if (!NAME.test(name) || name.length > MAX_NAME_CHARS) {
    const message = say("skills.badName", { limit: MAX_NAME_CHARS });
    return error("BAD_NAME", line, message);
  }
  const message = say("skills.nameDiffers", { folderName });
  return name === folderName ? undefined : warning("BAD_NAME", line, message);
}

function checkDescription(page: Page): FileFinding | undefined {
  const description = textField(page, "description");
  const line = page.lines.description ?? 1;

  if (!description) return error("BAD_DESCRIPTION", line, say("skills.noDescription"));
  if (description.length > MAX_DESCRIPTION_CHARS) {
    const message = say("skills.descriptionTooLong", { limit: MAX_DESCRIPTION_CHARS });
    return warning("BAD_DESCRIPTION", line, message);
  }
  if (isManual(page) || SAYS_WHEN.test(description) || OTHER_LANGUAGE.test(description)) return undefined;

  const report = description.length < TELLING_DESCRIPTION_CHARS ? error : warning;
  return report("BAD_DESCRIPTION", line, say("skills.noWhen"));
}

const MAX_REFERENCES = 500;

const LINK = /\]\((?:<([^>]+)>|([^\s)]+))[^)]*\)|^\s*\[[^\]^]+\]:\s+(\S+)\s*$/g;
const BUNDLED =
  /(?<![\w./~$}>-])(?:\.\/|(?:\.\.\/)+)?(?:references?|scripts|assets)\/[\p{L}\d_./-]+\.[a-z]\w*(?![\w*<{/])/gu;
const ANCHORED = new RegExp(`(?:${OWN_FOLDER.source})/([\\w./-]+\\.[a-z]\\w*)`, "g");
const TO_READ = /\b(?:read|see|follow|consult)\s+`((?:\.\.?\/)+[\w./-]+\.\w+)`/gi;

/** The words before a path that is an example, or is yet to be made. */
const NOT_BUNDLED =
  /\b(e\.g\.|examples?|such as|like|add|creat\w+|generat\w+|(save|write|output)s?\b.*\b(to|as|in))\W([^.]|\.\S)*$|> ?$/i;
/** The words before a path that the model is sent to. Any other may be a file of some project that is talked about. */
const SENDS_TO = /\b(read|see|follow|consult|run|execute|use|using|load|open|refer|check|call)\b/i;
const LOOK_BACK_CHARS = 300;

interface ReferenceContext {
  reader: ConfinedReader;
  /** The real folder of the skill, and the real path of the file that is checked. */
  folder: string;
  file: string;
  /** A skill may also name the files of the project that it is for. */
  workspace?: string;
}

export interface Reference {
  path: string;
  line: number;
  /** It is no link, and nothing says to open or run it. */
  inPassing: boolean;
}

/** Only a SKILL.md gives orders (`isMain`). The files beside it often describe other projects. */
export function findReferences(lines: Line[], isMain = true): Reference[] {
  return lines.flatMap((line) => {
    const { sure, told = [], mentioned = [] } = pathsIn(line);
    const needed = new Set([...sure, ...(isMain ? told : [])]);
    const all = new Set([...sure, ...told, ...mentioned]);
    return Array.from(all, (path) => ({ path, line: line.number, inPassing: !needed.has(path) }));
  });
}

export async function checkReferences(references: Reference[], place: ReferenceContext): Promise<FileFinding[]> {
  const findings = references.slice(0, MAX_REFERENCES).map((reference) => checkPath(reference, place));
  return (await Promise.all(findings)).filter((finding) => finding !== undefined);
}

function pathsIn(line: Line): { sure: string[]; told?: string[]; mentioned?: string[] } {
  const { text, fence } = line;
  const anchored = [...text.matchAll(ANCHORED)].map(([, path = ""]) => path);
  if (fence !== undefined && !isShell(line)) return { sure: anchored };

  const prose = fence === undefined ? text.replace(/`[^`]*`/g, "") : "";
  const linked = [...prose.matchAll(LINK)]
    .map(([, angled, plain, defined]) => decode((angled ?? plain ?? defined ?? "").replace(/[#?].*/, "")))
    .filter((path) => /[./]/.test(path) && !/^([a-z][\w+.-]*:|[/~]|www\.)|[{$*<]|\.\.\./i.test(path));

  const rest = text.replace(/\[[^\]]*\]\([^)]*\)/g, "");
  const named = [...rest.matchAll(BUNDLED), ...rest.matchAll(TO_READ)]
    .map(({ index, 0: whole, 1: path = whole }) => {
      return { path, whole, before: rest.slice(Math.max(0, index - LOOK_BACK_CHARS), index) };
    })
    .filter(({ before }) => !NOT_BUNDLED.test(before));
  const told = named.filter(
    ({ path, whole, before }) => isShell(line) || SENDS_TO.test(before + whole.replace(path, "")),
  );
  return {
    sure: [...anchored, ...linked],
    told: told.map(({ path }) => path),
    mentioned: named.map(({ path }) => path),
  };
}

async function checkPath(
  { path, line, inPassing }: Reference,
  place: ReferenceContext,
): Promise<FileFinding | undefined> {
  const { reader, folder, file, workspace } = place;
  try {
    const target = (await reader.find(resolve(dirname(file), path))) ?? (await reader.find(resolve(folder, path)));
    if (target && (isWithin(folder, target.real) || (workspace && isWithin(workspace, target.real)))) return undefined;
    if (target) return warning("UNRESOLVED_PATH", line, say("skills.outside", { path }));
  } catch (cause) {
    return error("UNRESOLVED_PATH", line, say("system.statement", { subject: path, what: causeOf(cause) }));
  }

  const report = inPassing ? warning : error;
  if (!isWithin(folder, resolve(dirname(file), path))) {
    return report("UNRESOLVED_PATH", line, say("skills.unresolved", { path }));
  }
  if (workspace && existsSync(join(workspace, path))) return undefined;
  return report("MISSING_FILE", line, say("skills.missingFile", { path }));
}

/** What other agents call them. */
const ALIASES = new Map(Object.entries({ glob: "find", webfetch: "fetch", multiedit: "edit", shell: "bash" }));

/** The tools whose deny rules also hold for another. */
const COVERED_BY = new Map(Object.entries({ grep: "read", find: "read", ls: "read", write: "edit", edit: "write" }));

const MENTION = /`([\w-]+)` tool\b|\bthe ([A-Z][a-z]+[A-Z]\w+|[a-z]+_\w+) tool\b|\b(mcp__[\w-]+__[\w-]+)/g;

/** The words before a name that only shows what such names look like. */
const AS_EXAMPLE = /\b(name|format|examples?):\W*$|\b(e\.g\.|such as)\W*$/i;

/** What decides whether a tool is there for a skill. */
export interface AvailableTools {
  rules: Rule[];
  servers: string[];
  /** An extension names its tools only once it runs, so with one no unknown name is certain to be missing. */
  hasExtensions: boolean;
}

export const ONLY_OWN_TOOLS: AvailableTools = { rules: [], servers: [], hasExtensions: false };

/** Each with the line that first names it. `allowed-tools` is read as what the skill needs. It allows nothing. */
export function findNeededTools(page: Page, lines: Line[]): Map<string, number> {
  const needs = new Map<string, number>();
  const need = (typed: string, line: number): void => {
    const lower = typed.toLowerCase();
    const name = ALIASES.get(lower) ?? (toolNames().includes(lower) ? lower : typed);
    if (!needs.has(name)) needs.set(name, line);
  };

  const declared = [page.fields["allowed-tools"] ?? []].flat().filter((value) => typeof value === "string");
  const withoutPatterns = declared.join(" ").replace(/\([^()]*\)/g, " ");
  for (const name of withoutPatterns.match(/[\w-]+/g) ?? []) need(name, page.lines["allowed-tools"] ?? 1);

  for (const line of lines) {
    if (isShell(line)) need("bash", line.number);
    if (line.fence !== undefined) continue;

    for (const { index, 1: quoted, 2: plain, 3: mcp } of line.text.matchAll(MENTION)) {
      if (AS_EXAMPLE.test(line.text.slice(0, index))) continue;

      const name = quoted ?? plain ?? mcp ?? "";
      if (toolNames().includes(name.toLowerCase()) || looksLikeAgentTool(name)) need(name, line.number);
    }
  }

  return needs;
}

/** "The `jq` tool" is a program, and "the `web_search` tool" is not. */
function looksLikeAgentTool(name: string): boolean {
  return /^(mcp__|(web|browser|ask|todo|search|send|read|write|get|create|run)(_|[A-Z]))/.test(
    name.charAt(0).toLowerCase() + name.slice(1),
  );
}

export function checkTools(needs: Map<string, number>, tools: AvailableTools): FileFinding[] {
  return [...needs].flatMap(([name, line]) => {
    if (rulesFor(tools.rules, [name, COVERED_BY.get(name) ?? name], "deny").some(({ match }) => !match)) {
      return warning("TOOL_OFF", line, say("skills.toolDenied", { name }));
    }

    const isServed = tools.servers.some((server) => `${name}__`.startsWith(prefixOf(server)));
    if (toolNames().includes(name) || isServed || (tools.hasExtensions && /^(?!mcp__)[a-z]/.test(name))) return [];
    return error("TOOL_OFF", line, say("skills.toolMissing", { name }));
  });
}
