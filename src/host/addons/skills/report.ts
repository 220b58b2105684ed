import { basename, dirname, join, relative } from "node:path";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { Finding } from "../../../protocol/skills.ts";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import type { FileFinding } from "./checks.ts";
import { checkReferences, error, findReferences, markdownLines, ONLY_OWN_TOOLS, warning } from "./checks.ts";
import { findSkills, SKILL_FOLDERS } from "./discover.ts";
import { inFile, readSkill, type Skill, type SkillContext } from "./skill.ts";

const MAX_FILES = 500;
const MAX_FILE_BYTES = 2 ** 20;

export interface Report {
  /** How many skills were checked. */
  skills: number;
  findings: Finding[];
}

/** Every check, on a skill, a folder of skills or a workspace. By default only Belay's own tools count as offered. */
export async function checkSkills(home: Home, target: string, tools = ONLY_OWN_TOOLS): Promise<Report> {
  const reader = new ConfinedReader(home, { own: join(home.root, "skills") });
  const root = /^skill\.md$/i.test(basename(target)) ? dirname(target) : target;
  const places = [root, ...SKILL_FOLDERS.map((place) => join(root, place))];

  const all = (await Promise.all(places.map((place) => findSkills(reader, place)))).flat();
  const found = new Map(all.toReversed().map((one) => ["file" in one ? one.file.real : one.path, one]));
  if (found.size === 0) {
    throw new BelayError({ layer: "usage", code: "NO_SKILLS", message: say("skills.noneUnder", { folder: root }) });
  }

  const findings: Finding[] = [];
  const names = new Map<string, string>();
  for (const one of [...found.values()].reverse()) {
    const [, project] = /^(.*)[\\/]\.(?:agents|pi|claude)[\\/]skills[\\/]/.exec(one.path) ?? [];
    const context = { reader, tools, workspace: project && realPath(project) };
    const skill = await readSkill(one, context);
    findings.push(...(await checkWhole(skill, context)));

    const winner = names.get(skill.name);
    if (winner)
      findings.push(...inFile(skill.path, [warning("NAME_CONFLICT", 1, say("skills.alsoNamed", { winner }))]));
    else names.set(skill.name, skill.path);
  }
  return { skills: found.size, findings };
}

/** A skill's findings, with those that take reading all of its files. */
export async function checkWhole(skill: Skill, { reader, workspace }: SkillContext): Promise<Finding[]> {
  if (skill.kind !== "skill" || !skill.content) return skill.findings;

  const { folder, file: main } = skill.content;
  const findings = [...skill.findings];
  const waiting = [folder];
  const seen = new Set<string>();

  for (const [index, path] of waiting.entries()) {
    if (index > MAX_FILES) {
      findings.push(
        ...inFile(skill.path, [warning("NOT_CHECKED", 1, say("skills.partlyChecked", { limit: MAX_FILES }))]),
      );
      break;
    }

    const shown = join(dirname(skill.path), relative(folder, path));
    try {
      const entry = await reader.find(path);
      if (!entry) throw new PhrasedError(say("skills.deadLink"));
      if (seen.has(entry.real) || !(isWithin(folder, entry.real) || entry.real === main)) continue;
      seen.add(entry.real);

      if (entry.isFolder) {
        waiting.push(...reader.list(entry).filter((child) => !/^(\.git|\.venv|node_modules)$/.test(basename(child))));
        continue;
      }

      const bytes = entry.sizeBytes > MAX_FILE_BYTES ? undefined : await reader.read(entry, MAX_FILE_BYTES);
      const text = (bytes && attempt(() => decodeText(bytes))) ?? "";
      findings.push(...inFile(shown, checkLeaks(text, relative(folder, path))));

      // What lies in assets/ is material for output, whose links are meant for where it ends up.
      if (entry.real === main || !/^(?!assets|templates).*\.md$/i.test(relative(folder, path))) continue;
      const place = { reader, folder, file: entry.real, workspace };
      findings.push(...inFile(shown, await checkReferences(findReferences(markdownLines(text), false), place)));
    } catch (cause) {
      findings.push(...inFile(shown, [error("UNRESOLVED_PATH", 1, say("agents.notText", { what: causeOf(cause) }))]));
    }
  }
  return findings.sort((one, other) => one.file.localeCompare(other.file) || one.line - other.line);
}

const SECRETS = {
  "skills.privateKey": /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----$/g,
  "skills.accessKey": /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}/g,
  "skills.token": /\b(?:sk-(?=[\w-]{0,60}\d)|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{20,200}/g,
  "skills.passwordInAddress": /(?<=:\/\/[\w.-]{1,60}:)(?=[^\s@]{0,60}\d)[^\s@/$<{]{8,100}(?=@)/g,
  "skills.keyOrPassword":
    /(?:(?:api[_-]?key|access[_-]?key|secret|token|password)["']?\s{0,3}[:=]\s{0,3}["']?|Bearer )(?=[\w+/-]{0,60}\d)([\w+/-]{16,200})(?![\w.(])/gi,
};

const PLACEHOLDER = /example|your|xxxx|placeholder|redacted|changeme|dummy|[_-]here/i;
/** Such as `token_from_step1`. */
const VARIABLE = /^[a-z]+\d{0,3}(_[a-z]+\d{0,3}|_\d){2,}$/;

const ABSOLUTE_PATH =
  /(?<![\w.:/~})>\]-])(?:file:\/\/)?\/(?:(?:home|Users|Volumes|mnt)\/\w[\w.-]*\/[\w./-]*|root\/[\w./-]+)|\b[A-Z]:[\\/]{1,2}\w[\w.-]*[\\/][\w.\\/-]*/g;
const IN_A_HOME = /^(?:file:\/\/)?(?:\/root\/|\/home\/|(?:\/mnt\/[a-z]|[a-z]:)?[\\/]+Users[\\/])/i;
/** Stand-ins for a name, folders that every such system has, and those that hosted agents work in. */
const ON_ANY_MACHINE =
  /[\\/](?:home|Users)[\\/]+(?:$|\.|(?:user(?:-?name)?|your[\w-]*|you|me|name|claude|linuxbrew|Shared|Public)\b)|^.:[\\/]+(?:Windows|Program|path\b|te?mp\b)|\/mnt\/(?:user-data|session|memory|skills|data|outputs)\//i;

const EXAMPLES = /example|sample/i;
const COMMENT = /^\s*(?:#(?!!)|\/\/|\/?\*)/;

/** A secret is never quoted. What may well be made up is only a warning. */
function checkLeaks(text: string, file: string): FileFinding[] {
  const isExample = EXAMPLES.test(file);
  const kinds = Object.keys(SECRETS) as (keyof typeof SECRETS)[];

  return text.split("\n").flatMap((row, index) => {
    const kind = kinds.find((one) => holdsSecret(row.trimEnd(), SECRETS[one]));
    if (kind) {
      const report = isExample && kind === "skills.keyOrPassword" ? warning : error;
      return [report("SECRET", index + 1, say("skills.looksSecret", { kind: say(kind) }))];
    }

    const paths = row.match(ABSOLUTE_PATH)?.filter((path) => !ON_ANY_MACHINE.test(path)) ?? [];
    const inHome = paths.find((path) => IN_A_HOME.test(path));
    const path = inHome ?? paths[0];
    if (!path) return [];

    const isComment = !/\.md$/i.test(file) && COMMENT.test(row);
    const report = inHome && !isExample && !isComment ? error : warning;
    const message = say("skills.machinePath", { path: path.replace(/\.$/, "").slice(0, 200) });
    return [report("MACHINE_PATH", index + 1, message)];
  });
}

/** Takes out whatever has the look of a secret, be it a placeholder or not. */
export function hideLikelySecrets(text: string, mask: string): string {
  return Object.values(SECRETS).reduce((hidden, pattern) => hidden.replace(pattern, mask), text);
}

function holdsSecret(row: string, pattern: RegExp): boolean {
  return [...row.matchAll(pattern)].some(([whole, value = whole]) => !PLACEHOLDER.test(value) && !VARIABLE.test(value));
}
