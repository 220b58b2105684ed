import { z } from "zod";
import { parseHostPattern } from "../../../protocol/hosts.ts";
import {
  exactPattern,
  isLocalhost,
  joinHost,
  matchesHost,
  namesLocalhost,
  placeOf,
  servicesIn,
} from "../../sandbox/boundary/hosts.ts";
import type { HostRequest } from "../../sandbox/network/route.ts";
import { Gate } from "../gate.ts";
import type { Execution, HostNeed, Hosts } from "../tool.ts";
import { firstLine } from "./notes.ts";

/** Programs that make no connection, and start no other program. */
const OFFLINE =
  /^\s*(?:$|(?:cat|cd|cp|cut|date|diff|du|echo|exit|grep|head|ls|mkdir|mv|nl|printf|pwd|readlink|rm|sleep|stat|tail|touch|tr|true|uniq|wc|which)(?:\s|$))/;
/** Quoted text with no command in it, plain arithmetic, and a redirection to another descriptor. */
const INERT = /'[^']*'|"[^"`$\\]*"|\$\(\([\d\s*/%+-]*\)\)|>&\d/g;

/** One host that a command asks for ahead. It comes out as in a URL, and `localhost` with no port as `localhost:*`. */
export const HostName = z.string().transform((typed, context) => {
  const pattern = parseHostPattern(typed);
  if (!pattern || pattern.name.includes("*") || pattern.bits !== undefined) {
    context.addIssue("A host is a name with or without a port, such as example.com or localhost:5432");
    return z.NEVER;
  }
  const { name, port } = pattern;
  return port === undefined && isLocalhost(name) ? "localhost:*" : joinHost(name, port ?? 443);
});

/** What a call says of the network. By the time that it runs, all of that has been allowed. */
interface Wishes {
  command: string;
  background?: boolean;
  network?: boolean;
  hosts?: string[];
}

/** Asks on the call's own card until it is disposed of. What a job wants after that gets a card of its own. */
export function openGate(wishes: Wishes, hosts: Hosts, { ask }: Execution): Gate & Disposable {
  const { command, background, network, hosts: named = [] } = wishes;
  let isCallOpen = true;

  function toNeed(request: HostRequest): HostNeed {
    const { host, via, mirror } = request;
    const isOpenable = placeOf(host) === "public" || (mirror && !via);
    const approved = (network && isOpenable) || named.some((one) => matchesHost(exactPattern(one), host));
    return { kind: "host", ...request, command, ...(approved && { approved }) };
  }

  const gate = new Gate({
    hosts,
    decide: (request) => (isCallOpen ? ask(toNeed(request)) : hosts.decide(toNeed(request), firstLine(command))),
    services: [...hosts.services(), ...named.filter(namesLocalhost).map(exactPattern)],
    // An address in a job's text is more likely one that it wants to listen on.
    mentioned: background ? [] : servicesIn(command),
    idle: staysOffline(command),
  });
  return Object.assign(gate, {
    [Symbol.dispose]() {
      isCallOpen = false;
    },
  });
}

/** Looking round a folder need not wait for a network to be set up. A wrong yes would only leave a command without one. */
function staysOffline(script: string): boolean {
  const bare = script.replace(INERT, "x");
  return (
    !/[`(\\]/.test(bare) &&
    !/\/dev\/(?:tcp|udp)/.test(script) &&
    bare.split(/[;&|\n]/).every((part) => OFFLINE.test(part))
  );
}
