import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { unescape as decode } from "node:querystring";
import type { Rule } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/failure.ts";
import type { Finding } from "../../../protocol/skills.ts";
import { isWithin } from "../../base/paths.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import { toolNames } from "../../tools/registry.ts";
import { prefixOf } from "../mcp/names.ts";
import type { ConfinedReader } from "../trust/confined-reader.ts";
import { OWN_FOLDER } from "./discover.ts";
import type { Page } from "./front-matter.ts";
import { textField } from "./front-matter.ts";

/** A finding that does not know its file yet. */
export type FileFinding = Omit<Finding, "file">;

export function error(code: Finding["code"], line: number, message: string): FileFinding {
  return { level: "error", code, line, message };
}

export function warning(code: Finding["code"], line: number, message: string): FileFinding {
  return { level: "warning", code, line, message };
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
    const message = "There is no front matter. Begin with a name and a description between two lines of ---.";
    return [error("BAD_FRONT_MATTER", 1, message)];
  }
  const loose = page.forgiven && error("BAD_FRONT_MATTER", page.forgiven.line, page.forgiven.message);
  return [loose, checkName(page, folderName), checkDescription(page)].filter((finding) => finding !== undefined);
}

function checkName(page: Page, folderName: string): FileFinding | undefined {
  const name = textField(page, "name");
  const line = page.lines.name ?? 1;

  if (!name) return error("BAD_NAME", line, "The front matter has no name.");
  if (!NAME.test(name) || name.length > MAX_NAME_CHARS) {
    const message = `The name must be at most ${MAX_NAME_CHARS} lowercase letters, digits and single hyphens between them.`;
    return error("BAD_NAME", line, message);
  }
  if (name === folderName) return undefined;
  return warning(
    "BAD_NAME",
    line,
    `The name differs from the folder's, "${folderName}", which other agents may refuse.`,
  );
}

function checkDescription(page: Page): FileFinding | undefined {
  const description = textField(page, "description");
  const line = page.lines.description ?? 1;

  if (!description) return error("BAD_DESCRIPTION", line, "The front matter has no description.");
  if (description.length > MAX_DESCRIPTION_CHARS) {
    return error("BAD_DESCRIPTION", line, `The description is longer than ${MAX_DESCRIPTION_CHARS} characters.`);
  }
  if (isManual(page) || SAYS_WHEN.test(description) || OTHER_LANGUAGE.test(description)) return undefined;
  return error("BAD_DESCRIPTION", line, 'The description does not say when to use the skill. Add "Use when …".');
}

const MAX_REFERENCES = 500;

const LINK = /\]\((?:<([^>]+)>|([^\s)]+))[^)]*\)|^\s*\[[^\]^]+\]:\s+(\S+)\s*$/g;
const BUNDLED =
  /(?<![\w./~$}>-])(?:\.\/|(?:\.\.\/)+)?(?:references?|scripts|assets)\/[\p{L}\d_./-]+\.[a-z]\w*(?![\w*<{/])/gu;
const ANCHORED = new RegExp(`(?:${OWN_FOLDER.source})/([\\w./-]+\\.[a-z]\\w*)`, "g");
const TO_READ = /\b(?:read|see|follow|consult)\s+`((?:\.\.?\/)+[\w./-]+\.\w+)`/gi;

/** The words before a path that is an example, or is yet to be made. */
const NOT_BUNDLED =
  /\b(e\.g\.|examples?|such as|like|creat\w+|generat\w+|(save|write|output)s?\b.*\b(to|as|in))\W[^.]*$|> ?$/i;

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
}

export function findReferences(lines: Line[]): Reference[] {
  return lines.flatMap((line) => [...new Set(pathsIn(line))].map((path) => ({ path, line: line.number })));
}

export async function checkReferences(references: Reference[], place: ReferenceContext): Promise<FileFinding[]> {
  const findings = references.slice(0, MAX_REFERENCES).map(({ path, line }) => checkPath(path, line, place));
  return (await Promise.all(findings)).filter((finding) => finding !== undefined);
}

function pathsIn(line: Line): string[] {
  const { text, fence } = line;
  const anchored = [...text.matchAll(ANCHORED)].map(([, path = ""]) => path);
  if (fence !== undefined && !isShell(line)) return anchored;

  const prose = fence === undefined ? text.replace(/`[^`]*`/g, "") : "";
  const linked = [...prose.matchAll(LINK)]
    .map(([, angled, plain, defined]) => decode((angled ?? plain ?? defined ?? "").replace(/[#?].*/, "")))
    .filter((path) => /[./]/.test(path) && !/^([a-z][\w+.-]*:|[/~]|www\.)|[{$*<]|\.\.\./i.test(path));

  const rest = text.replace(/\[[^\]]*\]\([^)]*\)/g, "");
  const named = [...rest.matchAll(BUNDLED), ...rest.matchAll(TO_READ)]
    .filter(({ index }) => !NOT_BUNDLED.test(rest.slice(Math.max(0, index - 80), index)))
    .map(([whole, path = whole]) => path);
  return [...anchored, ...linked, ...named];
}

async function checkPath(path: string, line: number, place: ReferenceContext): Promise<FileFinding | undefined> {
  const { reader, folder, file, workspace } = place;
  try {
    const target = (await reader.find(resolve(dirname(file), path))) ?? (await reader.find(resolve(folder, path)));
    if (target && (isWithin(folder, target.real) || (workspace && isWithin(workspace, target.real)))) return undefined;
    if (target)
      return warning("UNRESOLVED_PATH", line, `${path} lies outside the skill's folder, and is not lent with it.`);
  } catch (cause) {
    return error("UNRESOLVED_PATH", line, `${path} ${messageOf(cause)}.`);
  }

  if (!isWithin(folder, resolve(dirname(file), path))) {
    return error("UNRESOLVED_PATH", line, `${path} does not resolve: it leaves the skill's folder and leads nowhere.`);
  }
  if (workspace && existsSync(join(workspace, path))) return undefined;
  return error("MISSING_FILE", line, `${path} is referred to, but does not exist.`);
}

/** What other agents call them. */
const ALIASES = new Map(Object.entries({ glob: "find", webfetch: "fetch", multiedit: "edit", shell: "bash" }));

/** The tools whose deny rules also hold for another. */
const COVERED_BY = new Map(Object.entries({ grep: "read", find: "read", ls: "read", write: "edit", edit: "write" }));

const MENTION = /`([\w-]+)` tool\b|\bthe ([A-Z][a-z]+[A-Z]\w+|[a-z]+_\w+) tool\b|\b(mcp__[\w-]+__[\w-]+)/g;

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
  for (const name of declared
    .join(" ")
    .replace(/\([^()]*\)/g, " ")
    .match(/[\w-]+/g) ?? []) {
    need(name, page.lines["allowed-tools"] ?? 1);
  }

  for (const line of lines) {
    if (isShell(line)) need("bash", line.number);
    if (line.fence !== undefined) continue;

    for (const [, quoted, plain, mcp] of line.text.matchAll(MENTION)) {
      const name = quoted ?? plain ?? mcp ?? "";
      if (toolNames().includes(name.toLowerCase()) || looksLikeAgentTool(name)) need(name, line.number);
    }
  }

  return needs;
}

export function checkTools(needs: Map<string, number>, tools: AvailableTools): FileFinding[] {
  return [...needs].flatMap(([name, line]) => judge(name, line, tools));
}

/** "The `jq` tool" is a program, and "the `web_search` tool" is not. */
function looksLikeAgentTool(name: string): boolean {
  return /^(mcp__|(web|browser|ask|todo|search|send|read|write|get|create|run)(_|[A-Z]))/.test(
    name.charAt(0).toLowerCase() + name.slice(1),
  );
}

function judge(name: string, line: number, { rules, servers, hasExtensions }: AvailableTools): FileFinding[] {
  if (rulesFor(rules, [name, COVERED_BY.get(name) ?? name], "deny").some(({ match }) => !match)) {
    return [warning("TOOL_OFF", line, `The tool ${name} is turned off by a deny rule.`)];
  }

  const isServed = servers.some((server) => `${name}__`.startsWith(prefixOf(server)));
  if (toolNames().includes(name) || isServed || (hasExtensions && /^(?!mcp__)[a-z]/.test(name))) return [];
  return [error("TOOL_OFF", line, `The tool ${name} is not offered.`)];
}

const SECRETS: Record<string, RegExp> = {
  "a private key": /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----$/g,
  "an access key": /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}/g,
  "a token": /\b(?:sk-(?=[\w-]{0,60}\d)|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{20,200}/g,
  "a password in an address": /(?<=:\/\/[\w.-]{1,60}:)(?=[^\s@]{0,60}\d)[^\s@/$<{]{8,100}(?=@)/g,
  "a key or a password":
    /(?:(?:api[_-]?key|access[_-]?key|secret|token|password)["']?\s{0,3}[:=]\s{0,3}["']?|Bearer )(?=[\w+/-]{0,60}\d)([\w+/-]{16,200})(?![\w.(])/gi,
};
const PLACEHOLDER = /example|your|xxxx|placeholder|redacted|changeme|dummy|[_-]here/i;

const MACHINE_PATH =
  /(?<![\w.:/~})>\]-])(?:file:\/\/)?\/(?:home|Users|Volumes|mnt)\/(?!(?:user-?name|your[\w-]*|you|name|linuxbrew|Shared)\b)\w[\w.-]*\/[\w./-]*|(?<![\w.:/~})>\]-])\/root\/[\w./-]+|\b[A-Z]:[\\/]{1,2}(?!Windows|Program|path\b|Users[\\/]+(?:[<%]|user-?name|your))\w[\w.-]*[\\/][\w.\\/-]*/g;

/** A secret is never quoted. */
export function checkLeaks(text: string): FileFinding[] {
  return text.split("\n").flatMap((row, index) => {
    const [kind] = Object.entries(SECRETS).find(([, pattern]) => holdsSecret(row.trimEnd(), pattern)) ?? [];
    if (kind)
      return [error("SECRET", index + 1, `This looks like ${kind}. Take it out, and replace it if it is real.`)];

    const [path] = row.match(MACHINE_PATH) ?? [];
    if (!path) return [];
    const message = `${path.replace(/\.$/, "").slice(0, 200)} is a path on one machine. Use one relative to the skill or the workspace.`;
    return [error("MACHINE_PATH", index + 1, message)];
  });
}

/** Takes out whatever has the look of a secret, be it a placeholder or not. */
export function hideLikelySecrets(text: string, mask: string): string {
  return Object.values(SECRETS).reduce((hidden, pattern) => hidden.replace(pattern, mask), text);
}

function holdsSecret(row: string, pattern: RegExp): boolean {
  return [...row.matchAll(pattern)].some(([whole, value = whole]) => !PLACEHOLDER.test(value));
}
