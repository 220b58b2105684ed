import { basename, join, relative, sep } from "node:path";
import picomatch from "picomatch";
import type { Rule } from "../../../protocol/config.ts";
import { BelayError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { withinTime } from "../../base/event-loop.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { findRepository } from "../git.ts";
import { attempt, inspect, outermost } from "../inspect.ts";
import { type Listing, searchTree } from "../tree-search.ts";
import { type Boundary, isClosed } from "./boundary.ts";
import { searchPackages } from "./denied-in-packages.ts";

export const GLOB_TIMEOUT_MS = 1000;
/** With more wildcards than this, or with groups, matching could take for ever. */
const MAX_UNTIMED_WILDCARDS = 2;
/** A search for denied files enters these only if a rule names them. */
const NOT_SEARCHED = ["node_modules", ".git"];
const NO_FILES = ["/proc", "/sys", "/dev"];

/** The tools whose rules hold for every other tool that reads or writes, commands included. */
export const READERS = ["*", "read"];
export const WRITERS = ["write", "edit"];

/** A rule that denies. One that a folder brought has the `base` at which its relative path starts. */
export type Denial = Rule & { base?: string };

interface PathPattern {
  /** All that it matches lies under this, at most `depth` steps down or inside something there. */
  root: string;
  depth: number;
  /** From `root`. Empty if it matches all of that. */
  glob: string;
  matches(path: string): boolean;
}

type DeniedPattern = PathPattern & { rule: Denial };

const compiled = new WeakMap<Denial[], DeniedPattern[]>();

/**
 * A pattern is a path or a glob, and covers all that lies under what it matches. A relative one starts at `folder`; as
 * in .gitignore, one with no slash matches at any depth there.
 */
export function pathPattern(pattern: string, folder: string, userHome: string): PathPattern {
  const typed = pattern.trim().replace(/(?<=.)\/+$/, "");
  const anyDepth = !typed.includes("/") && !["~", ".", ".."].includes(typed);
  const { base, glob } = anyDepth ? { base: "", glob: `**/${typed}` } : picomatch.scan(typed);

  const root = realPath(absolutePath(base || ".", folder, userHome));
  if (glob === "" || glob === "**") return { root, depth: 0, glob: "", matches: (path) => isWithin(root, path) };

  const test = picomatch([glob, `${glob}/**`], { dot: true });
  return {
    root,
    glob,
    depth: glob.includes("**") ? Number.POSITIVE_INFINITY : glob.split("/").length,
    // Its wildcards stop at a line break.
    matches: (path) => isWithin(root, path) && test(stepsFrom(root, path).replace(/[\n\r\u2028\u2029]/g, " ")),
  };
}

function stepsFrom(root: string, path: string): string {
  return path.slice(root.length).replace(/^\//, "");
}

/**
 * A folder's deny rules as they bind a run in these other folders. They do in all that lies in it or around it, and in
 * every working tree of its repository, where their paths start at the same place.
 */
export function inheritDenials(owner: string, rules: Rule[], folders: string[]): Denial[] {
  if (rules.length === 0) return [];

  const own = findRepository(owner);
  const bases = folders.flatMap((folder) => {
    const other = own && findRepository(folder);
    if (own && other?.commonFolder === own.commonFolder) return [owner, join(other.top, relative(own.top, owner))];
    return isWithin(owner, folder) || isWithin(folder, owner) ? [owner] : [];
  });
  return [...new Set(bases)].flatMap((base) => rules.map((rule) => ({ ...rule, base })));
}

/** The rule for one of these tools that denies a path, if there is one. */
export function denialOf(boundary: Boundary, tools: string[], path: string): Denial | undefined {
  return boundary.denials.length === 0
    ? undefined
    : patternsFor(boundary, tools).find(({ matches }) => matches(path))?.rule;
}

export function patternsFor({ denials, folders, userHome }: Boundary, tools: string[]): DeniedPattern[] {
  const patterns = compiled.get(denials) ?? denials.flatMap((rule) => compile(rule, folders, userHome));
  compiled.set(denials, patterns);
  return patterns.filter(({ rule }) => tools.includes(rule.tool.toLowerCase()));
}

export function namesFiles({ tool, match }: Rule): boolean {
  return Boolean(match) && [...READERS, ...WRITERS, "grep", "find", "ls"].includes(tool.toLowerCase());
}

/** A rule of the person's own starts at each of the conversation's folders. */
function compile(rule: Denial, folders: string[], userHome: string): DeniedPattern[] {
  const { match = "", base } = rule;
  if (!namesFiles(rule)) return [];

  const isQuick = match.replaceAll("**/", "").split("*").length <= MAX_UNTIMED_WILDCARDS + 1 && !match.includes("(");
  const message = say("sandbox.slowRule", { match });
  const tooSlow = (): Error => new BelayError({ layer: "config", code: "SLOW_RULE", message });

  return (base ? [base] : folders).map((folder) => {
    const pattern = pathPattern(match, folder, userHome);
    const timed = (path: string): boolean => withinTime(GLOB_TIMEOUT_MS, () => pattern.matches(path), tooSlow);
    return { ...pattern, rule, matches: isQuick ? pattern.matches : timed };
  });
}

/**
 * The real paths of all that the rules for these tools deny, for a sandbox to mask. `shown` is what it shows of the
 * home folder. A folder that cannot be searched counts as denied, and so does what a denied link leads to.
 */
export async function findDenied(
  boundary: Boundary,
  tools: string[],
  shown: string[],
  inPackages = false,
): Promise<string[]> {
  const real = (await findMatches(boundary, tools, shown, inPackages)).flatMap(
    (path) => attempt(() => realPath(path)) ?? [],
  );
  return outermost(real.filter((path) => inspect(path) && !NO_FILES.some((folder) => isWithin(folder, path))));
}

/** The same with no last link followed, and with the paths that rules name and that may not exist. */
export async function findMatches(
  boundary: Boundary,
  tools: string[],
  shown: string[],
  inPackages = false,
): Promise<string[]> {
  const patterns = boundary.denials.length === 0 ? [] : patternsFor(boundary, tools);
  if (patterns.length === 0) return [];

  const globs = patterns.filter(({ depth }) => depth > 0);
  const isWide = (root: string): boolean => isWithin(root, boundary.userHome) || isClosed(boundary, root);
  const roots = globs.flatMap(({ root }) => (isWide(root) ? shown.filter((path) => isWithin(root, path)) : root));
  const leadsOn = (folder: string): boolean =>
    globs.some(
      ({ root, depth }) =>
        isWithin(folder, root) ||
        (isWithin(root, folder) &&
          stepsFrom(root, folder).split(sep).length < depth &&
          !NOT_SEARCHED.includes(basename(folder))),
    );

  const unseen = new Set([...boundary.hidden, ...NO_FILES]);
  const key = JSON.stringify([roots, globs.map(({ root, rule }) => [root, rule.match])]);
  const found = await searchTree({
    key,
    roots: outermost(roots),
    skip: (folder) =>
      unseen.has(folder) || (isClosed(boundary, folder) && !shown.some((path) => isWithin(folder, path))),
    visit(folder, entries) {
      const listing: Listing = { found: entries ? [] : [folder], enter: [] };
      for (const entry of entries ?? []) {
        const path = join(folder, entry.name);
        if (globs.some(({ matches }) => matches(path))) listing.found.push(path);
        else if (entry.isDirectory() && leadsOn(path)) listing.enter.push(path);
        else if (entry.isDirectory() && entry.name === "node_modules") listing.found.push(path + sep);
      }
      return listing;
    },
  });

  const matched = found.filter((path) => !path.endsWith(sep));
  const packages = inPackages ? found.flatMap((path) => (path.endsWith(sep) ? path.slice(0, -1) : [])) : [];
  const byOwnName = (folder: string, name: string): boolean =>
    globs.some(({ matches }) => matches(join(folder, name)) && !matches(folder));
  const ofPackages = packages.length > 0 ? await searchPackages(key, packages, byOwnName) : [];

  const whole = patterns.filter(({ depth }) => depth === 0).map(({ root }) => root);
  const wholeShown = shown.filter((path) => patterns.some(({ matches }) => matches(path)));
  return [...whole, ...wholeShown, ...matched, ...ofPackages];
}
