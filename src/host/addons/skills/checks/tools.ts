import type { Rule } from "../../../../protocol/config.ts";
import { rulesFor } from "../../../broker/policy/rules.ts";
import { prefixOf } from "../../mcp/names.ts";
import type { Page } from "../page.ts";
import { error, isShell, type Line, type Remark, warning } from "./remark.ts";

export const OWN_TOOLS = ["read", "write", "edit", "grep", "find", "ls", "bash", "jobs", "fetch"];

/** What other agents call them. */
const ALIASES = new Map(Object.entries({ glob: "find", webfetch: "fetch", multiedit: "edit", shell: "bash" }));

/** The tools whose deny rules also hold for another. */
const COVERED_BY = new Map(Object.entries({ grep: "read", find: "read", ls: "read", write: "edit", edit: "write" }));

const MENTION = /`([\w-]+)` tool\b|\bthe ([A-Z][a-z]+[A-Z]\w+|[a-z]+_\w+) tool\b|\b(mcp__[\w-]+__[\w-]+)/g;

/** What decides whether a tool is there for a skill. */
export interface Toolbox {
  rules: Rule[];
  servers: string[];
  /** An extension names its tools only once it runs, so with one no unknown name is certain to be missing. */
  hasExtensions: boolean;
}

export const PLAIN_TOOLBOX: Toolbox = { rules: [], servers: [], hasExtensions: false };

/** `allowed-tools` is read as what the skill needs. It allows nothing. */
export function checkTools(page: Page, lines: Line[], toolbox: Toolbox): Remark[] {
  const needs = new Map<string, number>();
  const need = (typed: string, line: number): void => {
    const lower = typed.toLowerCase();
    const name = ALIASES.get(lower) ?? (OWN_TOOLS.includes(lower) ? lower : typed);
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
      if (OWN_TOOLS.includes(name.toLowerCase()) || looksLikeAgentTool(name)) need(name, line.number);
    }
  }

  return [...needs].flatMap(([name, line]) => judge(name, line, toolbox));
}

/** "The `jq` tool" is a program, and "the `web_search` tool" is not. */
function looksLikeAgentTool(name: string): boolean {
  return /^(mcp__|(web|browser|ask|todo|search|send|read|write|get|create|run)(_|[A-Z]))/.test(
    name.charAt(0).toLowerCase() + name.slice(1),
  );
}

function judge(name: string, line: number, { rules, servers, hasExtensions }: Toolbox): Remark[] {
  if (rulesFor(rules, [name, COVERED_BY.get(name) ?? name], "deny").some(({ match }) => !match)) {
    return [warning("TOOL_OFF", line, `The tool ${name} is turned off by a deny rule.`)];
  }

  const isServed = servers.some((server) => `${name}__`.startsWith(prefixOf(server)));
  if (OWN_TOOLS.includes(name) || isServed || (hasExtensions && /^(?!mcp__)[a-z]/.test(name))) return [];
  return [error("TOOL_OFF", line, `The tool ${name} is not offered.`)];
}
