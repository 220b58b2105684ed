import picomatch from "picomatch";
import type { Rule } from "../../protocol/config.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { absolutePath, isWithin, realPath } from "../boundary/paths.ts";

/** The rules for any of the given tools. Names and decisions are the person's typing, so case does not matter. */
export function rulesFor(rules: Rule[], tools: string[], decision: Rule["decision"]): Rule[] {
  return rules.filter((rule) => rule.decision === decision && ["*", ...tools].includes(rule.tool.toLowerCase()));
}

export function describeRule({ decision, tool, match }: Rule): string {
  return [decision, tool, match].filter(Boolean).join(" ");
}

/**
 * A pattern is a path or a glob, and covers all that lies under what it matches. A relative one starts at the
 * workspace; as in .gitignore, one with no slash matches at any depth there.
 */
export function matchesPath(pattern: string, path: string, { workspace, userHome }: Boundary): boolean {
  const typed = pattern.trim().replace(/(?<=.)\/+$/, "");
  const anyDepth = !typed.includes("/") && !["~", ".", ".."].includes(typed);
  const { base, glob } = anyDepth ? { base: "", glob: `**/${typed}` } : picomatch.scan(typed);

  const folder = realPath(absolutePath(base || ".", workspace, userHome));
  if (!isWithin(folder, path)) return false;

  const rest = path.slice(folder.length).replace(/^\//, "");
  return glob === "" || picomatch.isMatch(rest, [glob, `${glob}/**`], { dot: true });
}
