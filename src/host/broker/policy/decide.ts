import type { Rule } from "../../../protocol/config.ts";
import type { Reason } from "../../../protocol/permission.ts";
import { say, sentences } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import { isClosed, isHidden, isReadable, isWritable, touchesUncopied } from "../../sandbox/boundary/boundary.ts";
import { denialOf, WRITERS } from "../../sandbox/boundary/denials.ts";
import { matchesHost } from "../../sandbox/boundary/hosts.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { isProtected } from "../../sandbox/protected-files/nested.ts";
import type { Need, Tool } from "../../tools/tool.ts";
import { explainPushes, ruleOnCommand, ruleOnNetwork, rulesToAllow } from "./commands.ts";
import { ruleOnHost } from "./hosts.ts";
import { hasWayOut } from "./losses.ts";
import { type Assessment, describeRisk } from "./risk/assessment.ts";
import { classifyCommand } from "./risk/command.ts";
import { classifyMcpCall, type McpAssessment } from "./risk/mcp.ts";
import type { Grant, NeedOf, Ruling, Situation } from "./rules.ts";
import {
  allow,
  allowByRule,
  askUnlessGranted,
  deny,
  denyByRule,
  describeRule,
  grantForPath,
  grantsOfKind,
  IN_DRAFT,
  MAY_CHANGE,
  matchesPath,
  reachesBeyond,
  reason,
  rulesFor,
} from "./rules.ts";

const MAX_RISK_REASONS = 4;
const INCOMPLETE = deny("boundary", say("approvals.incomplete"));
const PLAN_ONLY = deny("mode", say("approvals.onlyPlanning"));
const UNRESOLVED = reason("unresolved", say("approvals.unresolved"));

const OUTSIDE_SANDBOX = say("approvals.outsideSandbox");

const OUTSIDE = reason("outside", say("approvals.outside"));
const GUARDED = reason("guarded", say("approvals.guarded"));
const BESIDE_DRAFT = reason("beside_draft", say("approvals.besideDraft"));
const UNTOLD = reason("untold", say("approvals.untold"));
const NO_COPY = reason("no_copy", say("approvals.noCopy"));
const RUNS_LATER = reason("runs_later", say("approvals.runsLater"));

/** Rules on each need of a call. One denial denies it, and otherwise one question makes it ask. */
export async function decide(
  { name, category }: Pick<Tool, "name" | "category">,
  needs: Need[],
  given: Situation,
): Promise<Ruling> {
  const command = needs.find((need) => need.kind === "command");
  const mcpCall = needs.find((need) => need.kind === "mcp");
  const script = command && { ...command, ...(await classifyCommand(command.command)) };
  const mcp = mcpCall && (await classifyMcpCall(name, mcpCall.args, mcpCall.hints));
  const assessment = script ?? mcp;
  const destructive = assessment?.risk === "destructive";

  // No "always" covers a destructive call, whichever of its needs the answer was for.
  const narrowed = destructive ? { ...given, granted: new Set<string>() } : given;
  const situation: Situation = staysInDraft(needs, given) ? { ...narrowed, mode: "yolo" } : narrowed;

  async function ruleOn(need: Need): Promise<Ruling> {
    switch (need.kind) {
      case "read":
        if (need.neverAsks) return refuse([name, "read"], need.path, situation) ?? allow("mode", situation.mode);
        return ruleOnRead(name, need.path, situation);
      case "write":
        return ruleOnWrite(name, need.path, situation);
      case "mount":
        return need.access === "write" ? ruleOnMount(need, situation) : ruleOnReadMount(need, situation);
      case "outside": {
        const network = script && ruleOnNetwork({ kind: "network" }, script, situation);
        if (network?.kind === "deny") return network;
        const leaves = reason("outside_sandbox", OUTSIDE_SANDBOX, need.why);
        return { kind: "ask", reasons: [leaves, ...(script ? explainPushes(script, situation) : [])] };
      }
      case "command":
        return script ? ruleOnCommand(name, script, situation) : INCOMPLETE;
      case "network":
        return script ? ruleOnNetwork(need, script, situation) : INCOMPLETE;
      case "host":
        return ruleOnHost(name, need, situation);
      case "mcp":
        return mcp ? ruleOnMcp(name, mcp, situation) : INCOMPLETE;
      case "untold":
        return ruleOnUntold(need, situation);
      case "later":
        if (situation.mode === "plan") return PLAN_ONLY;
        return refuseByName(name, situation) ?? { kind: "ask", reasons: [reason("later", need.why)] };
      case "question":
        return refuseByName(name, situation) ?? { kind: "ask", reasons: [] };
      case "memory":
        return ruleOnMemory(need, situation);
      case "search":
        return ruleOnSearch(need, situation);
      case "own": {
        const { host } = need;
        const refusal = host
          ? denyByRule(situation.config.rules, [name], (match) => matchesHost(match, host))
          : refuseByName(name, situation);
        return refusal ?? allow("mode", situation.mode);
      }
    }
  }

  const rulings = await Promise.all(needs.map(ruleOn));
  const onlyLooks = script ? script.risk === "read_only" : category === "info";
  if (situation.unresolved && !onlyLooks) rulings.push({ kind: "ask", reasons: [UNRESOLVED] });

  const denial = rulings.find(({ kind }) => kind === "deny");
  const questions = rulings.filter((ruling) => ruling.kind === "ask");
  if (denial) return denial;

  // The audit names what opened the most: a rule or an "always" for the network says more than the mode does.
  const widest = rulings.findLast((ruling) => ruling.kind === "allow" && ruling.decision.by !== "mode");
  if (questions.length === 0) return widest ?? rulings[0] ?? INCOMPLETE;

  const offersAlways = !destructive && questions.every(({ grants }) => grants);
  return {
    kind: "ask",
    reasons: [...questions.flatMap(({ reasons }) => reasons), ...explainRisk(assessment)],
    risk: assessment?.risk,
    grants: offersAlways ? questions.flatMap(({ grants }) => grants ?? []) : undefined,
    allowedBy: script ? rulesToAllow(name, script) : mcp ? [name] : questions[0]?.allowedBy,
  };
}

/** What is remembered reaches every later conversation, so no mode, no "always" and no rule for all tools allows it. */
function ruleOnMemory({ target }: NeedOf<"memory">, { config }: Situation): Ruling {
  const fits = (match?: string): boolean => !match || match.trim().toLowerCase() === target;
  const named = config.rules.filter(({ tool }) => tool !== "*");
  const ruled = denyByRule(config.rules, ["memory"], fits) ?? allowByRule(named, ["memory"], fits);
  return ruled ?? { kind: "ask", reasons: [], allowedBy: [`memory:${target}`] };
}

/** To set a service up is to lend its host, for searching alone. */
function ruleOnSearch({ host }: NeedOf<"search">, situation: Situation): Ruling {
  const { config, mode } = situation;
  const tools = ["web_search", "host"];
  const refusal = denyByRule(config.rules, tools, (match) => matchesHost(match, host));
  if (refusal) return refusal;
  if (mode !== "default" && mode !== "auto_edit") return allow("mode", mode);

  const allowed = allowByRule(config.rules, tools, (match) => !match || matchesHost(match, host));
  return allowed ?? askUnlessGranted(situation, [{ key: "search", scope: say("approvals.searches") }]);
}

/** Another agent need not say what an edit or a command touches, where it can touch nothing but the draft. */
function staysInDraft(needs: Need[], situation: Situation): boolean {
  const tools = needs.find((need) => need.kind === "untold")?.tools;
  if (!tools || !situation.draft || situation.mode === "plan" || tools.includes("host")) return false;
  return !tools.includes("bash") || !hasWayOut(situation);
}

/** `command` is what it seems to run. That can get it denied, but never allowed. */
async function ruleOnUntold({ tools, command = "" }: NeedOf<"untold">, situation: Situation): Promise<Ruling> {
  const { config, mode } = situation;
  const seeming = { kind: "command", command, confined: true, ...(await classifyCommand(command)) } as const;
  const ruling = command ? ruleOnCommand("bash", seeming, situation) : denyByRule(config.rules, tools, () => false);
  if (ruling?.kind === "deny") return ruling;

  const isUnruled = mode === "yolo" && rulesFor(config.rules, tools, "deny").length === 0;
  return isUnruled ? allow("mode", mode) : { kind: "ask", reasons: [UNTOLD] };
}

function explainRisk(assessment: Assessment | undefined): Reason[] {
  if (!assessment?.reasons.length) return [];

  const shown = assessment.reasons.slice(0, MAX_RISK_REASONS);
  const more = assessment.reasons.length - shown.length;
  return [reason("risk", sentences(...shown, more > 0 && say("skills.andMore", { more })))];
}

/** Rules go by the tool's name. A `match` means nothing here, so with one a rule for this tool denies and never allows. */
function ruleOnMcp(tool: string, assessment: McpAssessment, situation: Situation): Ruling {
  const refusal = refuseByName(tool, situation);
  if (refusal) return refusal;

  const { mode } = situation;
  const onlyReads = assessment.risk === "read_only";
  if (mode === "yolo" || (onlyReads && (mode === "auto" || mode === "plan"))) return allow("mode", mode);
  if (mode === "plan") return assessment.risk === "unknown" ? { kind: "ask", reasons: [MAY_CHANGE] } : PLAN_ONLY;

  const byRule = allowByRule(situation.config.rules, [tool], (match) => !match);
  return byRule ?? askUnlessGranted(situation, [grantFor(tool, assessment)]);
}

/** For a call with nothing that a `match` could be held against. A `*` rule that has one is meant for other tools. */
function refuseByName(tool: string, { config }: Situation): Ruling | undefined {
  const rules = config.rules.filter((rule) => rule.tool !== "*" || !rule.match);
  return denyByRule(rules, [tool], () => true);
}

function grantFor(tool: string, { risk, queries }: McpAssessment): Grant {
  const key = `mcp ${tool}`;
  if (queries.length === 0) return { key, scope: say("approvals.callsOf", { tool }) };
  if (risk === "unknown")
    return { key: `${key} ${JSON.stringify(queries)}`, scope: say("approvals.exactQuery", { tool }) };
  return { key: `${key} ${risk}`, scope: say("approvals.queries", { risk: describeRisk(risk), tool }) };
}

/** A rule for `read` covers the other tools that read, and one for `write` or `edit` covers all that write. */
function ruleOnRead(tool: string, path: string, situation: Situation, ifOutside = OUTSIDE): Ruling {
  const tools = [tool, "read"];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary, unattended } = situation;
  const inside = isReadable(boundary, path);
  const holdsHome = isWithin(path, boundary.userHome);
  if (inside && situation.draft) return IN_DRAFT;
  if (inside ? mode !== "default" : !holdsHome && isOpenInMode(path, situation)) return allow("mode", mode);

  const allowed = allowByGrant(["read", "mount"], path, situation) ?? allowPath(tools, path, inside, situation);
  if (allowed) return allowed;
  if (inside && unattended) return allow("mode", say("approvals.inScript", { mode }));
  if (inside) return askUnlessGranted(situation, [{ key: "read", scope: say("approvals.reads") }]);

  // One answer about a listing must not lend all of the home folder.
  return { kind: "ask", reasons: [ifOutside], grants: holdsHome ? undefined : [grantForPath("read", path)] };
}

/** For a path that is not lent. Where commands run unasked, the file tools too can read the system and the toolchains. */
function isOpenInMode(path: string, { mode, boundary }: Situation): boolean {
  return mode !== "default" && mode !== "auto_edit" && !isClosed(boundary, path);
}

function ruleOnWrite(tool: string, path: string, situation: Situation): Ruling {
  const tools = [tool, ...WRITERS];
  const refusal = refuse(tools, path, situation) ?? refuseOriginal(path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isWritable(boundary, path);
  if (mode === "plan") return inside ? allow("mode", mode) : PLAN_ONLY;

  // An apply asks before it brings a protected file along.
  const { draft } = situation;
  if (inside && draft && [draft, boundary.own.root].some((folder) => isWithin(folder, path))) return IN_DRAFT;

  const guarded = !inside && !draft && boundary.folders.some((folder) => isWithin(folder, path));
  const place = inside ? [] : [draft ? BESIDE_DRAFT : guarded ? GUARDED : OUTSIDE];
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...place, RUNS_LATER] };
  if (inside && mode !== "default") return allow("mode", mode);

  const allowed = allowByGrant(["mount"], path, situation) ?? allowPath(tools, path, inside, situation);
  if (allowed) return allowed;
  if (inside) return askUnlessGranted(situation, [{ key: "write", scope: say("approvals.edits") }]);
  if (guarded) return { kind: "ask", reasons: place };
  return askUnlessGranted(situation, [grantForPath("mount", path)], place);
}

/** One more path that a command may write. The rules for `write` apply to it. */
function ruleOnMount({ path, why }: NeedOf<"mount">, situation: Situation): Ruling {
  const { boundary } = situation;
  if (boundary.hidden.some((secret) => isWithin(path, secret))) {
    return deny("boundary", say("approvals.askNarrower", { path }));
  }
  const refusal = refuse(WRITERS, path, situation) ?? refuseOriginal(path, situation);
  if (refusal) return refusal;
  if (situation.mode === "plan") return PLAN_ONLY;

  const reasons = [reason("mount", say("approvals.asksToWrite", { path }), why)];
  if (touchesUncopied(boundary, path)) reasons.push(NO_COPY);
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...reasons, RUNS_LATER] };

  const grant = grantForPath("mount", path);
  const byName = allowByRule(situation.config.rules, WRITERS, (match) =>
    match ? isWritable(boundary, path) && matchesPath(match, path, boundary) : false,
  );
  return byName ?? allowPath(WRITERS, path, false, situation) ?? askUnlessGranted(situation, [grant], reasons);
}

/** One more path that a command may read. The rules for `read` apply to it. */
function ruleOnReadMount({ path, why }: NeedOf<"mount">, situation: Situation): Ruling {
  return ruleOnRead("read", path, situation, reason("lend", say("approvals.asksToRead", { path }), why));
}

/** A grant for a folder covers all under it. */
function allowByGrant(kinds: ("read" | "mount")[], path: string, { granted }: Situation): Ruling | undefined {
  for (const kind of kinds) {
    const lent = grantsOfKind(granted, kind).find((folder) => isWithin(folder, path));
    if (lent) return allow("always", grantForPath(kind, lent).scope);
  }
  return undefined;
}

function refuse(tools: string[], path: string, { boundary, config }: Situation): Ruling | undefined {
  if (isHidden(boundary, path)) {
    return deny("boundary", say("approvals.neverOpened", { path }));
  }

  // An edit tells what a file holds, so one that may not be read may not be changed either.
  const binding = rulesFor(config.rules, [...tools, ...(inspect(path) ? ["read"] : [])], "deny");
  const covers = (rule: Rule): boolean => !!denialOf({ ...boundary, denials: [{ ...rule, tool: "*" }] }, ["*"], path);
  const rule = binding.find(covers);
  return rule ? deny("rule", describeRule(rule)) : denyByRule(config.rules, tools, () => false);
}

function refuseOriginal(path: string, { original, draft = "" }: Situation): Ruling | undefined {
  if (!original || !(isWithin(original, path) || isWithin(path, original))) return undefined;
  return deny("boundary", say("approvals.useDraft", { original, draft }));
}

function allowPath(tools: string[], path: string, inside: boolean, situation: Situation): Ruling | undefined {
  return allowByRule(situation.config.rules, tools, (match) =>
    match
      ? (inside || reachesBeyond(match, situation.boundary)) && matchesPath(match, path, situation.boundary)
      : inside,
  );
}
