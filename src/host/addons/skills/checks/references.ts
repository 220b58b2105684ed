import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { unescape as decode } from "node:querystring";
import { messageOf } from "../../../../protocol/failure.ts";
import { isWithin } from "../../../base/paths.ts";
import type { Reach } from "../../trust/reach.ts";
import { error, isShell, type Line, type Remark, warning } from "./remark.ts";

const MAX_REFERENCES = 500;

export const OWN_FOLDER = /\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}/g;
const LINK = /\]\((?:<([^>]+)>|([^\s)]+))[^)]*\)|^\s*\[[^\]^]+\]:\s+(\S+)\s*$/g;
const BUNDLED =
  /(?<![\w./~$}>-])(?:\.\/|(?:\.\.\/)+)?(?:references?|scripts|assets)\/[\p{L}\d_./-]+\.[a-z]\w*(?![\w*<{/])/gu;
const ANCHORED = new RegExp(`(?:${OWN_FOLDER.source})/([\\w./-]+\\.[a-z]\\w*)`, "g");
const TO_READ = /\b(?:read|see|follow|consult)\s+`((?:\.\.?\/)+[\w./-]+\.\w+)`/gi;

/** The words before a path that is an example, or is yet to be made. */
const NOT_BUNDLED =
  /\b(e\.g\.|examples?|such as|like|creat\w+|generat\w+|(save|write|output)s?\b.*\b(to|as|in))\W[^.]*$|> ?$/i;

export interface Place {
  reach: Reach;
  /** The real folder of the skill, and the real path of the file that is checked. */
  folder: string;
  file: string;
  /** A skill may also name the files of the project that it is for. */
  workspace?: string;
}

export async function checkReferences(lines: Line[], place: Place): Promise<Remark[]> {
  const references = lines.flatMap((line) => [...new Set(pathsIn(line))].map((path) => ({ path, line: line.number })));
  const remarks = references.slice(0, MAX_REFERENCES).map(({ path, line }) => checkPath(path, line, place));
  return (await Promise.all(remarks)).filter((remark) => remark !== undefined);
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

async function checkPath(path: string, line: number, place: Place): Promise<Remark | undefined> {
  const { reach, folder, file, workspace } = place;
  try {
    const target = (await reach.find(resolve(dirname(file), path))) ?? (await reach.find(resolve(folder, path)));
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
