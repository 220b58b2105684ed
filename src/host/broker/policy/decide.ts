import type { Rule } from "../../../protocol/config.ts";
import type { Reason } from "../../../protocol/permission.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { isHidden, isReadable, isWritable, runsCodeLater } from "../../sandbox/boundary/boundary.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import { protectedPaths } from "../../sandbox/git.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { Need, Tool } from "../../tools/tool.ts";
import type { Script } from "./commands.ts";
import { ruleOnCommand, ruleOnNetwork } from "./commands.ts";
import type { Assessment } from "./risk/assessment.ts";
import { classifyCommand } from "./risk/command.ts";
import type { McpAssessment } from "./risk/mcp.ts";
import { classifyMcpCall } from "./risk/mcp.ts";
import type { Grant, NeedOf, Ruling, Situation } from "./rules.ts";
import { allow, askUnlessGranted, deny, denyByRule, describeRule, matchesPath, rulesFor, withWhy } from "./rules.ts";

const MAX_RISK_REASONS = 4;
const INCOMPLETE = deny("boundary", "the call does not say what it needs.");
const UNRESOLVED: Reason = {
  code: "unresolved",
  text: "An earlier call may or may not have run. Until you resolve it, every change asks.",
};

const WRITERS = ["write", "edit"];

const OUTSIDE: Reason = { code: "outside", text: "The path is outside the conversation's folders." };
const GUARDED: Reason = {
  code: "guarded",
  text: "The workspace holds your home folder or Belay's, so each write asks.",
};
const RUNS_LATER: Reason = { code: "runs_later", text: "This file can make code run later, outside the sandbox." };

const PLACES: Record<ReturnType<typeof placeOf>, Reason[]> = {
  loopback: [{ code: "loopback", text: "This is a loopback address: a service on this machine, not a public site." }],
  private: [{ code: "private", text: "This is a private address: a device on your own network, not a public site." }],
  public: [],
};

/** A call, as the classifiers see it. */
interface Call {
  tool: string;
  script?: Script;
  mcp?: McpAssessment;
}

/** Rules on each need of a call. One denial denies it, and otherwise one question makes it ask. */
export async function decide(
  tool: Pick<Tool, "name" | "category">,
  needs: Need[],
  situation: Situation,
): Promise<Ruling> {
  const call = await classify(tool.name, needs);
  const assessment = call.script ?? call.mcp;
  const destructive = assessment?.risk === "destructive";

  // No "always" covers a destructive call, whichever of its needs the answer was for.
  const granted = destructive ? new Set<string>() : situation.granted;
  const rulings = needs.map((need) => ruleOn(call, need, { ...situation, granted }));
  if (situation.unresolved && tool.category !== "info") rulings.push({ kind: "ask", reasons: [UNRESOLVED] });

  const denial = rulings.find(({ kind }) => kind === "deny");
  const questions = rulings.filter((ruling) => ruling.kind === "ask");
  if (denial) return denial;
  if (questions.length === 0) return combineAllowances(rulings);

  const offersAlways = !destructive && questions.every(({ grants }) => grants);
  return {
    kind: "ask",
    reasons: [...questions.flatMap(({ reasons }) => reasons), ...explainRisk(assessment)],
    risk: assessment?.risk,
    grants: offersAlways ? questions.flatMap(({ grants }) => grants ?? []) : undefined,
  };
}

async function classify(tool: string, needs: Need[]): Promise<Call> {
  const command = needs.find((need) => need.kind === "command");
  const mcp = needs.find((need) => need.kind === "mcp");
  return {
    tool,
    script: command && { ...command, ...(await classifyCommand(command.command)) },
    mcp: mcp && (await classifyMcpCall(tool, mcp.args, mcp.hints)),
  };
}

function ruleOn({ tool, script, mcp }: Call, need: Need, situation: Situation): Ruling {
  switch (need.kind) {
    case "read":
      return ruleOnRead(tool, need.path, situation);
    case "write":
      return ruleOnWrite(tool, need.path, situation);
    case "mount":
      return ruleOnMount(need, situation);
    case "command":
      return script ? ruleOnCommand(tool, script, situation) : INCOMPLETE;
    case "network":
      return script ? ruleOnNetwork(need, script, situation) : INCOMPLETE;
    case "host":
      return ruleOnHost(tool, need.host, situation);
    case "mcp":
      return mcp ? ruleOnMcp(tool, mcp, situation) : INCOMPLETE;
    case "own":
      return refuseByName(tool, situation) ?? allow("mode", situation.mode);
  }
}

/** The audit names what opened the most: a rule or an "always" for the network says more than the mode does. */
function combineAllowances(rulings: Ruling[]): Ruling {
  return (
    rulings.findLast((ruling) => ruling.kind === "allow" && ruling.decision.by !== "mode") ?? rulings[0] ?? INCOMPLETE
  );
}

function explainRisk(assessment: Assessment | undefined): Reason[] {
  if (!assessment?.reasons.length) return [];

  const shown = assessment.reasons.slice(0, MAX_RISK_REASONS);
  const more = assessment.reasons.length - shown.length;
  return [{ code: "risk", text: `${shown.join(" ")}${more > 0 ? ` And ${more} more.` : ""}` }];
}

/** Rules go by the tool's name. A `match` means nothing here, so with one a rule for this tool denies and never allows. */
export function ruleOnMcp(tool: string, assessment: McpAssessment, situation: Situation): Ruling {
  const refusal = refuseByName(tool, situation);
  if (refusal) return refusal;
  if (situation.mode === "yolo") return allow("mode", situation.mode);

  const rule = rulesFor(situation.config.rules, [tool], "allow").find(({ match }) => !match);
  return rule ? allow("rule", describeRule(rule)) : askUnlessGranted(situation, [grantFor(tool, assessment)]);
}

/** For a call with nothing that a `match` could be held against. A `*` rule that has one is meant for other tools. */
export function refuseByName(tool: string, { config }: Situation): Ruling | undefined {
  const rules = config.rules.filter((rule) => rule.tool !== "*" || !rule.match);
  return denyByRule(rules, [tool], () => true);
}

function grantFor(tool: string, { risk, queries }: McpAssessment): Grant {
  if (queries.length === 0) return { key: `mcp ${tool}`, scope: `calls of ${tool}` };
  if (risk === "unknown")
    return { key: `mcp ${tool} ${JSON.stringify(queries)}`, scope: `exactly this query with ${tool}` };
  return {
    key: `mcp ${tool} ${risk}`,
    scope: `${risk === "read_only" ? "read-only" : "non-destructive"} queries with ${tool}`,
  };
}

/** A rule for `read` covers the other tools that read, and one for `write` or `edit` covers all that write. */
export function ruleOnRead(tool: string, path: string, situation: Situation): Ruling {
  const tools = [tool, "read"];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isReadable(boundary, path);
  if (mode === "yolo" || (mode === "auto_edit" && inside)) return allow("mode", mode);

  const rule = findAllowRule(tools, path, inside, situation);
  if (rule) return allow("rule", describeRule(rule));

  if (inside) return askUnlessGranted(situation, [{ key: "read", scope: "reads in this workspace" }]);
  return askUnlessGranted(situation, [{ key: `read ${path}`, scope: `reading ${path}` }], [OUTSIDE]);
}

export function ruleOnWrite(tool: string, path: string, situation: Situation): Ruling {
  const tools = [tool, ...WRITERS];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isWritable(boundary, path);
  const guarded = !inside && boundary.folders.some((folder) => isWithin(folder, path));
  const place = inside ? [] : [guarded ? GUARDED : OUTSIDE];
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...place, RUNS_LATER] };
  if (inside && mode !== "default") return allow("mode", mode);

  const rule = findAllowRule(tools, path, inside, situation);
  if (rule) return allow("rule", describeRule(rule));

  if (inside) return askUnlessGranted(situation, [{ key: "write", scope: "edits in this workspace" }]);
  if (guarded) return { kind: "ask", reasons: place };
  return askUnlessGranted(situation, [{ key: `write ${path}`, scope: `writing ${path}` }], place);
}

/** One more path that a command may write. The rules for `write` apply to it. */
export function ruleOnMount({ path, why }: NeedOf<"mount">, situation: Situation): Ruling {
  const { boundary } = situation;
  if (boundary.hidden.some((secret) => isWithin(path, secret))) {
    return deny("boundary", `${path} is or holds Belay's home or a place for credentials. Ask for a narrower path.`);
  }
  const refusal = refuse(WRITERS, path, situation);
  if (refusal) return refusal;

  const reasons = [{ code: "mount", text: withWhy(`It asks to write in ${path}.`, why) }];
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...reasons, RUNS_LATER] };

  const rule = findAllowRule(WRITERS, path, false, situation);
  if (rule) return allow("rule", describeRule(rule));
  return askUnlessGranted(situation, [{ key: `mount ${path}`, scope: `commands to write in ${path}` }], reasons);
}

/** Letter case is ignored, as some file systems do for a folder that is yet to be made. */
function isProtected(boundary: Boundary, path: string): boolean {
  if (runsCodeLater(boundary, path)) return true;

  const places = boundary.folders.flatMap(protectedPaths).map((place) => attempt(() => realPath(place)) ?? place);
  return places.some((place) => isWithin(place.toLowerCase(), path.toLowerCase()));
}

function refuse(tools: string[], path: string, { boundary, config }: Situation): Ruling | undefined {
  if (isHidden(boundary, path)) {
    return deny("boundary", `${path} is in Belay's home or a place for credentials, which no mode opens.`);
  }

  return denyByRule(config.rules, tools, (match) => matchesPath(match, path, boundary));
}

/** A rule reaches beyond the conversation's folders only by naming the place from the root or the home folder. */
function findAllowRule(
  tools: string[],
  path: string,
  inside: boolean,
  { boundary, config }: Situation,
): Rule | undefined {
  return rulesFor(config.rules, tools, "allow").find(({ match }) =>
    match ? (inside || /^\s*[/~]/.test(match)) && matchesPath(match, path, boundary) : inside,
  );
}

export function ruleOnHost(tool: string, host: string, situation: Situation): Ruling {
  const { config, mode } = situation;
  const refusal = denyByRule(config.rules, [tool], (match) => matchesHost(match, host));
  if (refusal) return refusal;
  if (mode === "yolo") return allow("mode", mode);

  // A rule that names one page must not open its whole host.
  const rule = rulesFor(config.rules, [tool], "allow").find(
    ({ match }) => !match || (!/[^/]\/[^/*]/.test(match) && matchesHost(match, host)),
  );
  if (rule) return allow("rule", describeRule(rule));
  return askUnlessGranted(situation, [{ key: `host ${host}`, scope: `fetching from ${host}` }], PLACES[placeOf(host)]);
}

/** A pattern is a host, perhaps with a scheme. With no port it covers every port, and `*.` stands for any subdomain. */
function matchesHost(pattern: string, host: string): boolean {
  const typed = pattern.trim().replace(/^https?:\/\//i, "");
  if (typed === "*") return true;

  const [wanted, actual] = [splitHost(typed.replace(/^\*\./, "")), splitHost(host)];
  if (!wanted || !actual || (wanted.port !== undefined && wanted.port !== (actual.port ?? ""))) return false;
  return typed.startsWith("*.") ? actual.name.endsWith(`.${wanted.name}`) : actual.name === wanted.name;
}

/** The usual ports are "", since a URL's host leaves them out. */
function splitHost(text: string): { name: string; port?: string } | undefined {
  const name = URL.parse(`http://${text}`)?.hostname.replace(/\.$/, "");
  const port = /^[^/]*:(\d+)(?:\/|$)/.exec(text)?.[1]?.replace(/^(?:80|443)$/, "");
  return name ? { name, port } : undefined;
}
