import type { Rule } from "../../../protocol/config.ts";
import type { Reason } from "../../../protocol/permission.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { distinct, say } from "../../../protocol/phrases/say.ts";
import { splitWords } from "../../../protocol/shell-words.ts";
import { describePushes } from "../../sandbox/protected-files/pushes.ts";
import { deniedInHistory, gitCommands } from "./history.ts";
import { destroysOnlyFiles, onlyTidiesUp } from "./losses.ts";
import { assess, describeRisk, quote } from "./risk/assessment.ts";
import type { CommandAssessment, JudgedCommand } from "./risk/command.ts";
import { programName } from "./risk/options.ts";
import type { Grant, NeedOf, Ruling, Situation } from "./rules.ts";
import {
  allow,
  askUnlessGranted,
  deny,
  denyByRule,
  describeRule,
  IN_DRAFT,
  MAY_CHANGE,
  reason,
  rulesFor,
} from "./rules.ts";

const UNCONFINED = reason("unconfined", say("approvals.unconfined"));

/** These run whatever the next word names, so that word belongs to the prefix. */
const RUNNER = /^(?:npx|bunx|uvx|(?:npm|pnpm|yarn|bun|uv|poetry|bundle|pipenv) (?:run|exec|dlx)|python3? -m)(?= |$)/;

/** A call's command, and what the classifier made of it. */
export type Script = NeedOf<"command"> & CommandAssessment;

export function ruleOnCommand(tool: string, script: Script, situation: Situation): Ruling {
  const { config, mode, network } = situation;
  // With the switch on, or with no sandbox, a command has the network without asking for it.
  const refusal = refuse(network || !script.confined ? [tool, "network"] : [tool], script, situation);
  if (refusal) return refusal;

  const denial = deniedInHistory(script.commands, situation.boundary);
  if (denial) return deny("rule", describeRule(denial));

  const reasons = script.confined ? [] : [UNCONFINED];
  if (!script.confined && config.sandbox.askWhenUnconfined) return { kind: "ask", reasons };
  if (mode === "plan") {
    const isReadOnly = script.confined && !situation.staysWritable;
    return isReadOnly ? allow("mode", mode) : { kind: "ask", reasons: [...reasons, MAY_CHANGE] };
  }
  if (mode === "yolo") return allow("mode", mode);
  if (situation.draft && script.confined && destroysOnlyFiles(script, situation)) return IN_DRAFT;
  if (mode === "auto" && script.confined && (script.risk !== "destructive" || onlyTidiesUp(script, situation))) {
    return allow("mode", mode);
  }

  const { ruling, left } = applyAllowRules(rulesFor(config.rules, [tool], "allow"), script);
  if (ruling) return ruling;

  const named = left.flatMap((command) => grantByName(command) ?? []);
  const byName = script.plain && left.length > 0 && named.length === left.length;
  const grants = byName ? named : [{ key: `exactly ${script.command}`, scope: exactly(script) }];
  return askUnlessGranted(situation, grants, reasons);
}

export function ruleOnNetwork({ why }: NeedOf<"network">, script: Script, situation: Situation): Ruling {
  const refusal = refuse(["network"], script, situation);
  if (refusal) return refusal;

  // The network needs a rule of its own: one for every tool does not open it.
  const rules = rulesFor(situation.config.rules, ["network"], "allow").filter(({ tool }) => tool !== "*");
  const grant = { key: `network ${script.command}`, scope: say("approvals.networkFor", { command: exactly(script) }) };
  const reasons = [reason("network", say("approvals.everyHost"), why)];
  return applyAllowRules(rules, script).ruling ?? askUnlessGranted(situation, [grant], reasons);
}

/** The rules, as `--allow` takes them, that name each command of a script. Nothing if they would not cover it. */
export function rulesToAllow(tool: string, script: Script): string[] | undefined {
  const names = [...new Set(script.commands.map(({ name }) => name))];
  return coverScript(names, script) ? names.map((name) => `${tool}:${name}`) : undefined;
}

/** Whether allow rules with these matches would cover all of a script. */
export function coverScript(matches: string[], script: CommandAssessment): boolean {
  const rules = matches.map((match): Rule => ({ tool: "bash", match, decision: "allow" }));
  return applyAllowRules(rules, script).ruling !== undefined;
}

/** Where each `git push` of a script would go. */
export function explainPushes({ commands }: Script, { boundary }: Situation): Reason[] {
  const pushes = gitCommands(commands, boundary).filter(({ args }) => args[0] === "push");
  const texts = distinct(pushes.flatMap(({ folder }) => describePushes(folder) ?? []));
  return texts.map((text) => reason("push", text));
}

/** Errs on the side of denying: the program's folder, letter case and git's own options make no difference. */
function refuse(tools: string[], { commands, unread }: Script, { config }: Situation): Ruling | undefined {
  const loosen = ([program, ...args]: string[]): string[] => [
    programName(program),
    ...args.map((arg) => arg.toLowerCase()),
  ];

  return denyByRule(config.rules, tools, (match) => {
    const leading = loosen(wordsOf(match));
    return (
      commands.some(({ words, essence }) => [words, essence].some((form) => startsWith(loosen(form), leading))) ||
      unread.some((text) => skim(text).includes(skim(leading.join(" "))))
    );
  });
}

/** Text that was not parsed, as bare words between single spaces. */
function skim(text: string): string {
  return ` ${text.toLowerCase()} `.replace(/[\s;&|()<>`'"\\/]+/g, " ");
}

/** Gives a ruling if the rules cover the whole script, and otherwise the commands that they leave. */
function applyAllowRules(
  rules: Rule[],
  { commands, plain }: CommandAssessment,
): { ruling?: Ruling; left: JudgedCommand[] } {
  const blanket = rules.find(({ match }) => !match);
  if (blanket) return { ruling: allow("rule", describeRule(blanket)), left: [] };
  if (!plain || commands.length === 0) return { left: commands };

  const matched = commands.map((command) => rules.find(({ match = "" }) => covers(wordsOf(match), command)));
  const left = commands.filter((_, place) => !matched[place]);
  if (left.length > 0) return { left };

  const used = new Set(matched.flatMap((rule) => (rule ? describeRule(rule) : [])));
  return { ruling: allow("rule", [...used].join("; ")), left };
}

/** A rule for a wrapper covers the command behind it only by naming it: `npx tsc` does, and `npx` does not. */
function covers(leading: string[], { words, outer }: JudgedCommand): boolean {
  return startsWith(words, leading) || (startsWith(outer, leading) && leading.length > outer.length - words.length);
}

/** A last `*` says what a rule means anyway: that more may follow. */
function wordsOf(match: string): string[] {
  return splitWords(match.replace(/[\s:]\*\s*$/, ""));
}

function startsWith(words: string[], leading: string[]): boolean {
  return leading.length > 0 && leading.every((word, place) => word === words[place]);
}

/** Nothing where the leading words are not enough: `git add` and `npm test` say what will happen, but `cp` does not. */
function grantByName(command: JudgedCommand): Grant | undefined {
  const { findings, name } = command;
  const { risk } = assess(findings);
  if (risk === "read_only" || (risk === "changing" && name.includes(" "))) {
    return {
      key: `command ${risk} ${name}`,
      scope: say("approvals.commandsOf", { risk: describeRisk(risk), name: quote(name) }),
    };
  }

  const prefix = risk === "unknown" && prefixOf(command);
  return prefix
    ? { key: `command ${risk} ${prefix}`, scope: say("approvals.commandsLike", { prefix: quote(`${prefix} …`) }) }
    : undefined;
}

function prefixOf({ findings, name, words }: JudgedCommand): string | undefined {
  const runner = RUNNER.exec(words.join(" "))?.[0];
  const isUsual = runner ? findings.length === 1 : findings.every(({ usual }) => usual);
  const leading = words.slice(0, runner ? runner.split(" ").length + 1 : name.split(" ").length);

  // Behind an option anything may follow: `npm --prefix a` says nothing of what npm does.
  const isTelling = /^\w/.test(leading.at(-1) ?? "") || leading.join(" ") === "node --test";
  return isUsual && isTelling && leading.join(" ") !== runner ? leading.join(" ") : undefined;
}

function exactly({ command }: Script): Text {
  return say("approvals.exactly", { command: quote(command, 120) });
}
