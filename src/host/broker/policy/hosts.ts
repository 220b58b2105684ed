import type { Rule } from "../../../protocol/config.ts";
import { parseHostPattern } from "../../../protocol/hosts.ts";
import type { Decision, Reason } from "../../../protocol/permission.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { exactPattern, matchesHost, namesLocalhost, type Place, placeOf } from "../../sandbox/boundary/hosts.ts";
import { ruleOnNetwork } from "./commands.ts";
import { classifyCommand } from "./risk/command.ts";
import type { Grant, NeedOf, Ruling, Situation } from "./rules.ts";
import { allow, allowByRule, denyByRule, grantsOfKind, reason, rulesFor } from "./rules.ts";

const PLACES: Record<Place, Reason[]> = {
  loopback: [reason("loopback", say("approvals.loopback"))],
  private: [reason("private", say("approvals.private"))],
  link_local: [reason("link_local", say("approvals.linkLocal"))],
  public: [],
};
const MIRROR = reason("mirror", say("approvals.mirror"));

/**
 * Whatever opens the network at large opens only public hosts. A service of this machine or of its network must be
 * named: by a rule's `match`, by a grant or in an answer.
 */
export async function ruleOnHost(tool: string, need: NeedOf<"host">, situation: Situation): Promise<Ruling> {
  const { host, via, mirror, command, approved } = need;
  const { config, mode, network } = situation;
  const isProcess = command !== undefined;
  const tools = isProcess ? ["host"] : [tool, "host"];

  // All ports at once are denied by a rule for any one of them.
  const overlaps = (match: string): boolean =>
    matchesHost(host.endsWith(":*") ? match.replace(/:\d+$/, "") : match, host);
  const refusal = denyByRule(config.rules, tools, overlaps);
  if (refusal) return refusal;
  const place = placeOf(host);
  if (via && place === "public") return allow("boundary", via);
  if (approved) return allow("person", say("approvals.withTheCall"));

  const script = isProcess && {
    kind: "command" as const,
    command,
    confined: true,
    ...(await classifyCommand(command)),
  };
  const forCommand = script ? ruleOnNetwork({ kind: "network" }, script, situation) : undefined;
  if (forCommand?.kind === "deny") return forCommand;

  // Whoever allowed a name that is known to be private meant its address. That never covers this machine's own services.
  if (via && place === "private" && (mirror || placeOf(via) === "private")) return allow("boundary", via);

  const isOpenable = place === "public" || (mirror === true && !via);
  const fits = (match?: string): boolean => covers(match, host, isOpenable);

  // For a command the network needs a rule of its own: one for every tool does not open it.
  const rules = config.rules.filter((rule) => !isProcess || rule.tool !== "*");
  const granted = grantsOfKind(situation.granted, "host").find(fits);
  const named =
    allowByRule(rules, tools, fits) ?? (granted && allow("always", say("approvals.connections", { host: granted })));
  if (named) return named;

  if (isOpenable && forCommand?.kind === "allow") return forCommand;
  if (isOpenable && !isProcess && mode === "yolo") return allow("mode", mode);
  // In the two modes that ask before every command, a fetch asks as well.
  if (isOpenable && network && (isProcess || (mode !== "default" && mode !== "auto_edit"))) {
    return allow("mode", say("approvals.networkSwitch"));
  }
  return { kind: "ask", reasons: explain(need, place), grants: [grantFor(host)] };
}

/** For a process that belongs to no conversation, and so has no grants and nobody to ask. */
export function decideByRules({ host, approved }: NeedOf<"host">, rules: Rule[]): Decision {
  const own = rules.filter(({ tool }) => tool !== "*");
  const ruling =
    denyByRule(rules, ["host"], (match) => matchesHost(match, host)) ??
    allowByRule(own, ["host"], (match) => covers(match, host, false));
  return ruling && ruling.kind !== "ask" ? ruling.decision : { allowed: approved === true, by: "unattended" };
}

/** One that names a page must not open its whole host. */
function covers(match: string | undefined, host: string, isOpenable: boolean): boolean {
  if (match === undefined) return isOpenable;
  const pattern = parseHostPattern(match);
  return pattern?.hasPath === false && (isOpenable || pattern.name !== "*") && matchesHost(match, host);
}

/** The services of this machine that rules and grants name for commands. */
export function namedServices(rules: Rule[], granted: ReadonlySet<string>): string[] {
  const ruled = rulesFor(rules, ["host"], "allow").filter(({ tool }) => tool !== "*");
  return [...ruled.flatMap(({ match }) => match ?? []), ...grantsOfKind(granted, "host")].filter(namesLocalhost);
}

function grantFor(host: string): Grant {
  return {
    key: `host ${exactPattern(host)}`,
    scope: host.endsWith(":*")
      ? say("approvals.connectionsAnyPort", { host: host.slice(0, -2) })
      : say("approvals.connections", { host }),
  };
}

function explain({ host, via, mirror, command, why }: NeedOf<"host">, place: Place): Reason[] {
  const wanted = via ? say("approvals.leadsTo", { via, host }) : say("approvals.wantsHost", { host });
  return [
    ...(via || command !== undefined ? [reason("host", wanted, why)] : []),
    ...PLACES[place],
    ...(mirror && !via ? [MIRROR] : []),
  ];
}
