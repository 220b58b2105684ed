import type { Reason } from "../../../protocol/permission.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import { allow, askUnlessGranted, denyByRule, describeRule, type Ruling, rulesFor, type Situation } from "./rules.ts";

const PLACES: Record<ReturnType<typeof placeOf>, Reason[]> = {
  loopback: [{ code: "loopback", text: "This is a loopback address: a service on this machine, not a public site." }],
  private: [{ code: "private", text: "This is a private address: a device on your own network, not a public site." }],
  public: [],
};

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
