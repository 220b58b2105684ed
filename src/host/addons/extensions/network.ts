import type { Rule } from "../../../protocol/config.ts";
import type { Decision } from "../../../protocol/permission.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import { decideByRules, namedServices } from "../../broker/policy/hosts.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import type { HostGate } from "../../sandbox/network/route.ts";
import { describeRefusal } from "../../tools/gate.ts";
import type { HostNeed } from "../../tools/tool.ts";

/**
 * An extension's grant of the network opens the public hosts. A process that is started only to see what the extensions
 * offer has no conversation, and so no `hosts`: the person's `rules` alone judge it.
 */
export function extensionGate(rules: () => Rule[], hosts: RunHosts | undefined): HostGate {
  const decide = async (need: HostNeed): Promise<Decision> =>
    hosts ? hosts.decide(need, "An extension") : decideByRules(need, rules());

  return {
    services: hosts?.services() ?? namedServices(rules(), new Set()),
    mentioned: [],
    async judge(request) {
      const need = { kind: "host", ...request, command: "", approved: placeOf(request.host) === "public" } as const;
      const decision = await decide(need).catch(() => ({ allowed: false, by: "unattended" }) as const);
      return decision.allowed ? undefined : describeRefusal(request, decision);
    },
    record: (contacts) => hosts?.record(contacts),
    // The log has the reason, and so has the result of every command.
    unavailable() {},
  };
}
