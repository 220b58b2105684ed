import picomatch from "picomatch";
import type { Config, Rule } from "../../../protocol/config.ts";
import type { Decision, Mode, Reason, Risk } from "../../../protocol/permission.ts";
import { withinTime } from "../../base/event-loop.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Boundary, Terms } from "../../sandbox/boundary/boundary.ts";
import { type Need, ToolError } from "../../tools/tool.ts";

const GLOB_TIMEOUT_MS = 1000;

export type NeedOf<Kind> = Extract<Need, { kind: Kind }>;

/** What an "always" adds to a conversation or a folder. */
export interface Grant {
  /** It is stored, so its form must not change. */
  key: string;
  /** Completes "Always allow …". */
  scope: string;
}

export type Ruling =
  | { kind: "allow"; decision: Decision }
  | { kind: "deny"; decision: Decision }
  /** With no `grants`, the call must be answered each time. */
  | { kind: "ask"; reasons: Reason[]; risk?: Risk; grants?: Grant[] };

/** All that a ruling depends on besides the call. */
export interface Situation {
  mode: Mode;
  boundary: Boundary;
  config: Pick<Config, "rules" | "sandbox">;
  /** The conversation's network switch. */
  network: boolean;
  /** The keys of the grants of the conversation and of its folder. */
  granted: ReadonlySet<string>;
  /** Whether an effect of the conversation is indeterminate. */
  unresolved: boolean;
}

export function allow(by: Decision["by"], detail: string): Ruling {
  return { kind: "allow", decision: { allowed: true, by, detail } };
}

export function deny(by: Decision["by"], detail: string): Ruling {
  return { kind: "deny", decision: { allowed: false, by, detail } };
}

/** Allows the call if the person has said "always" to all of `grants`, and otherwise asks and offers them. */
export function askUnlessGranted({ granted }: Situation, grants: Grant[], reasons: Reason[] = []): Ruling {
  const missing = grants.filter(({ key }) => !granted.has(key));
  if (missing.length === 0) return allow("always", describeGrants(grants));
  return { kind: "ask", reasons, grants: missing };
}

/** What grants add to a boundary: `read PATH` lends for reading, `mount PATH` for writing, and `env NAME` a variable. */
export function grantedTerms(granted: ReadonlySet<string>): Terms {
  const after = (kind: string): string[] =>
    [...granted].flatMap((key) => (key.startsWith(`${kind} `) ? key.slice(kind.length + 1) : []));
  return { read: after("read"), write: after("mount"), variables: after("env") };
}

export function describeGrants(grants: Grant[]): string {
  return new Intl.ListFormat("en").format(new Set(grants.map(({ scope }) => scope)));
}

export function withWhy(text: string, why: string | undefined): string {
  return why ? `${text} The model's reason: ${why}` : text;
}

/** The rules for any of the given tools. A name is the person's typing, so case does not matter; it may end in `*`. */
export function rulesFor(rules: Rule[], tools: string[], decision: Rule["decision"]): Rule[] {
  const names = tools.map((tool) => tool.toLowerCase());
  return rules.filter((rule) => {
    const typed = rule.tool.toLowerCase();
    const fits = (name: string): boolean =>
      typed.endsWith("*") ? name.startsWith(typed.slice(0, -1)) : name === typed;
    return rule.decision === decision && names.some(fits);
  });
}

/** The denial of the first deny rule that has no `match`, or whose `match` fits. */
export function denyByRule(rules: Rule[], tools: string[], fits: (match: string) => boolean): Ruling | undefined {
  const rule = rulesFor(rules, tools, "deny").find(({ match }) => !match || fits(match));
  return rule && deny("rule", describeRule(rule));
}

/** The allowance of the first allow rule that fits, with or without a `match`. */
export function allowByRule(rules: Rule[], tools: string[], fits: (match?: string) => boolean): Ruling | undefined {
  const rule = rulesFor(rules, tools, "allow").find(({ match }) => fits(match));
  return rule && allow("rule", describeRule(rule));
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
  if (glob === "") return true;

  return withinTime(
    GLOB_TIMEOUT_MS,
    () => picomatch.isMatch(rest, [glob, `${glob}/**`], { dot: true }),
    () => new ToolError(`Not run: the rule for ${pattern} takes too long to match. The person must simplify it.`),
  );
}
