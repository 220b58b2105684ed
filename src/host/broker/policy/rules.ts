import { resolve, sep } from "node:path";
import { type Config, type Rule, rulesForTools } from "../../../protocol/config.ts";
import { causeOf, usageError } from "../../../protocol/failure.ts";
import type { Decision, Mode, Reason, Risk } from "../../../protocol/permission.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { distinct, say, worded } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { expectationOf } from "../../base/config/mistakes.ts";
import { withinTime } from "../../base/event-loop.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Boundary, Terms } from "../../sandbox/boundary/boundary.ts";
import { GLOB_TIMEOUT_MS, pathPattern } from "../../sandbox/boundary/denials.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { type Need, ToolError } from "../../tools/tool.ts";

export const IN_DRAFT: Ruling = allow("mode", say("approvals.inDraft"));

export const MAY_CHANGE = reason("may_change", say("approvals.mayChange"));

export type NeedOf<Kind> = Extract<Need, { kind: Kind }>;

/** What an "always" adds to a conversation or a folder. */
export interface Grant {
  /** It is stored, so its form must not change. */
  key: string;
  /** Completes "Always allow …". */
  scope: Text;
}

export type Ruling =
  | { kind: "allow"; decision: Decision }
  | { kind: "deny"; decision: Decision }
  /** With no `grants`, the call must be answered each time, unless a script has the rules in `allowedBy`. */
  | { kind: "ask"; reasons: Reason[]; risk?: Risk; grants?: Grant[]; allowedBy?: string[] };

export type Asking = Extract<Ruling, { kind: "ask" }>;

/** All that a ruling depends on besides the call. */
export interface Situation {
  mode: Mode;
  boundary: Boundary;
  config: Pick<Config, "rules" | "sandbox">;
  /** The folder of the draft that it works in. Nothing that stays inside asks. */
  draft?: string;
  /** The person's folder, if that draft is a copy of it at another path. Nothing in it can be written. */
  original?: string;
  /** The conversation's network switch. */
  network: boolean;
  /** The keys of the grants of the conversation and of its folder. */
  granted: ReadonlySet<string>;
  /** Whether an effect of the conversation is indeterminate. */
  unresolved: boolean;
  /** Whether nobody can be asked, as in a script. */
  unattended: boolean;
  /** Whether commands run in another agent's sandbox, which was started writable and stays so until its turn ends. */
  staysWritable: boolean;
  /** Whether the conversation's own file tools made this file. */
  created(path: string): boolean;
}

export function allow(by: Decision["by"], detail: Text): Ruling {
  return { kind: "allow", decision: worded({ allowed: true, by, detail }) };
}

export function deny(by: Decision["by"], detail: Text): Ruling {
  return { kind: "deny", decision: worded({ allowed: false, by, detail }) };
}

/** A safeguard that fails, refuses. */
export function undecided(error: unknown): Decision {
  return worded({ allowed: false, by: "boundary", detail: say("approvals.undecided", { cause: causeOf(error) }) });
}

/** Allows the call if the person has said "always" to all of `grants`, and otherwise asks and offers them. */
export function askUnlessGranted({ granted }: Situation, grants: Grant[], reasons: Reason[] = []): Ruling {
  const missing = grants.filter(({ key }) => !granted.has(key));
  if (missing.length === 0) return allow("always", describeGrants(grants));
  return { kind: "ask", reasons, grants: missing };
}

export function grantForPath(kind: "read" | "mount", path: string): Grant {
  return { key: `${kind} ${path}`, scope: say(kind === "read" ? "approvals.reading" : "approvals.writing", { path }) };
}

type Place = Pick<Boundary, "folders" | "userHome">;

/**
 * Whether an allow rule counts outside the conversation's folders. It must name its place from the root or the home
 * folder, and not by way of those folders, where an agent could put a link to anywhere.
 */
export function reachesBeyond(match: string, { folders, userHome }: Place): boolean {
  if (!/^\s*[/~]/.test(match)) return false;

  const path = resolve(absolutePath(match.trim(), "/", userHome));
  const given = folders.filter((folder) => !isWithin(folder, userHome));
  const leadsInside = (step: string): boolean =>
    given.some((folder) => isWithin(folder, attempt(() => realPath(step)) ?? step));
  return !path.split(sep).some((_, at, parts) => at > 0 && leadsInside(parts.slice(0, at + 1).join(sep)));
}

/** What follows `kind` in the keys that have it. */
export function grantsOfKind(granted: ReadonlySet<string>, kind: string): string[] {
  return [...granted].flatMap((key) => (key.startsWith(`${kind} `) ? key.slice(kind.length + 1) : []));
}

/**
 * What the person has lent for good. The grant `read PATH` lends for reading, `mount PATH` for writing and `env NAME` a
 * variable. An allow rule for `read` lends too, if it names one whole path.
 */
export function grantedTerms(granted: ReadonlySet<string>, rules: Rule[], place: Place): Terms {
  const { userHome } = place;
  const byRule = rules.flatMap(({ tool, decision, match = "" }) => {
    const lends = decision === "allow" && tool.toLowerCase() === "read" && /^(?:\/|~$|~\/)[^*?[{(!]*$/.test(match);
    return (
      (lends && reachesBeyond(match, place) && attempt(() => realPath(absolutePath(match, userHome, userHome)))) || []
    );
  });
  return {
    read: [...grantsOfKind(granted, "read"), ...byRule],
    write: grantsOfKind(granted, "mount"),
    variables: grantsOfKind(granted, "env"),
  };
}

/** The flags with which a script's call would not have to ask. Nothing for one that always asks. */
export function flagsFor({ grants, reasons, allowedBy }: Asking): string | undefined {
  const byRules = allowedBy?.flatMap((rule) => ["--allow", rule]) ?? ["--mode", "yolo"];
  if (!grants) {
    const isOnlyRisky = reasons.length > 0 && reasons.every(({ code }) => code === "risk");
    if (!isOnlyRisky && !(allowedBy && reasons.length === 0)) return undefined;
    return quoteWords(byRules);
  }

  // Auto runs no command unasked that has no sandbox.
  const isUnconfined = reasons.some(({ code }) => code === "unconfined");
  const forCommand = isUnconfined ? byRules : ["--mode", "auto"];

  const flags = grants.flatMap(({ key }) => {
    const [, kind = "", rest = ""] = /^(\w+) ?(.*)$/s.exec(key) ?? [];
    const words = {
      read: ["--allow", `read:${rest}`],
      mount: ["--allow", `write:${rest}`],
      write: ["--mode", "auto_edit"],
      command: forCommand,
      exactly: forCommand,
      network: ["--network"],
      search: ["--allow", "web_search"],
      host: ["--allow-host", rest],
      mcp: ["--allow", rest.replace(/ .*/s, "")],
    }[kind];
    return words ? quoteWords(words) : [];
  });
  return [...new Set(flags)].join(" ") || undefined;
}

export function describeGrants(grants: Grant[]): Text {
  const first = distinct(grants.map(({ scope }) => scope));
  const last = first.pop() ?? "";
  if (first.length === 0) return last;
  return say(first.length === 1 ? "system.pair" : "system.series", { first, last });
}

/** `why` is the model's own account of its call. */
export function reason(code: string, text: Text, why?: string): Reason {
  return worded({ code, text: why ? say("approvals.withWhy", { text, why }) : text });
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

/** Throws for a rule from the command line that names no tool. */
export function checkRules(rules: Rule[], toolNames: string[]): void {
  for (const rule of rules) {
    const mistake = rulesForTools(toolNames).safeParse([rule]).error?.issues[0];
    if (mistake)
      throw atField(
        "allow",
        usageError("INVALID_INPUT", say("approvals.cannotAllow", { tool: rule.tool, what: expectationOf(mistake) })),
        mistake.path.includes("match") ? "host" : "tool",
      );
  }
}

export function describeRule({ decision, tool, match }: Rule): string {
  return [decision, tool, match].filter(Boolean).join(" ");
}

/** Whether a pattern that starts at the workspace covers a path. */
export function matchesPath(pattern: string, path: string, { workspace, userHome }: Boundary): boolean {
  const { root, matches } = pathPattern(pattern, workspace, userHome);
  if (!isWithin(root, path)) return false;

  return withinTime(
    GLOB_TIMEOUT_MS,
    () => matches(path),
    () => new ToolError(`Not run: the rule for ${pattern} takes too long to match. The person must simplify it.`),
  );
}
