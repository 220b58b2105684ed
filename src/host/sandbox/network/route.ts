import { isIP, type LookupFunction } from "node:net";
import type { Contact } from "../../../protocol/hosts.ts";
import { isLocalhost, joinHost, placeOf } from "../boundary/hosts.ts";
import { upstreamFor } from "./upstream.ts";

/** Stands between one process, with all that it starts, and the hosts that it wants. */
export interface HostGate {
  /** Resolves to why the host is refused, or to nothing if it is allowed. It may wait for a person. Never rejects. */
  judge(request: HostRequest): Promise<string | undefined>;
  /** Hears what has passed since it was last called. Never throws. */
  record(contacts: Contact[]): void;
  /** Hears why the process has no network at all, where that is so. If this throws, it does not start. */
  unavailable(reason: string): void;
  /** The services of this machine that are allowed, as `localhost:PORT`, or `localhost` for all. */
  services: string[];
  /** Those that it may well want, such as the ones that a command's text names. A connection to one is judged. */
  mentioned: string[];
  /** It is sure to make no connection, so the conversation's network need not be set up for it. */
  idle?: boolean;
}

export interface HostRequest {
  /** As in a URL. */
  host: string;
  /** Set where `host` is an address that this host, which is allowed, has resolved to. */
  via?: string;
  /** The person's own settings name it, or `via`, as a package mirror. */
  mirror?: boolean;
}

export interface Destination {
  /** A name in lower case, or an address with no brackets. */
  name: string;
  port: number;
  /** Picks among the person's proxies. */
  secure: boolean;
}

/** Gives a name's addresses. */
export type Resolver = (name: string) => Promise<string[]>;

/** How this machine reaches other hosts. */
export interface Uplink {
  /** The host's own variables, which may name a proxy. */
  env: NodeJS.ProcessEnv;
  resolve?: Resolver;
  /** Hosts, as in a URL. */
  mirrors?: string[];
}

/** Through the person's proxy, or straight to one of the addresses that were checked. */
export type Route = { upstream: URL; lookup?: undefined } | { upstream?: undefined; lookup: LookupFunction };

/** The gate has refused a host. The message says why. */
export class Refused extends Error {}

export function destinationOf({ hostname, port, protocol }: URL): Destination {
  const secure = protocol === "https:";
  return { name: hostname.replace(/^\[|\]$|\.$/g, ""), port: Number(port || (secure ? 443 : 80)), secure };
}

/**
 * The one way from a name to a connection. The name is judged first, since a look-up would already carry it out. It is
 * then resolved once. A local address among the answers must be allowed too, and a public one must not be denied.
 */
export async function findRoute(to: Destination, judge: HostGate["judge"], uplink: Uplink): Promise<Route> {
  const { env, resolve = resolveName, mirrors = [] } = uplink;
  const host = joinHost(to.name, to.port);
  const mirror = mirrors.includes(host) || undefined;

  async function pass(request: HostRequest): Promise<void> {
    const refusal = await judge({ ...request, mirror });
    if (refusal !== undefined) throw new Refused(refusal);
  }
  await pass({ host });

  if (placeOf(host) === "loopback") {
    const isName = isLocalhost(to.name) || !isIP(to.name);
    return { lookup: pinned(isName ? ["127.0.0.1", "::1"] : [to.name]) };
  }

  const upstream = upstreamFor(to, env);
  if (isIP(to.name)) return upstream ? { upstream } : { lookup: pinned([to.name]) };

  // Behind a proxy, it is usual that only the proxy can resolve a public name.
  const found = await resolve(to.name).catch((error) => (upstream ? [] : Promise.reject(error)));
  const addresses = found.map((address) => address.replace(/%.*/, ""));
  const outside = addresses.filter((address) => placeOf(joinHost(address, to.port)) === "public");
  const local = outside.length > 0 ? undefined : (addresses.find((address) => isIP(address) === 4) ?? addresses[0]);
  if (local === undefined) {
    for (const address of outside) await pass({ host: joinHost(address, to.port), via: host });
    return upstream ? { upstream } : { lookup: pinned(outside) };
  }

  const address = joinHost(local, to.port);
  await pass({ host: address, via: host });
  return upstream && placeOf(address) !== "loopback" ? { upstream } : { lookup: pinned([local]) };
}

async function resolveName(name: string): Promise<string[]> {
  const { lookup } = await import("node:dns/promises");
  return (await lookup(name, { all: true })).map(({ address }) => address);
}

/** Answers a socket's look-up with these addresses, so that a name cannot change its answer after the check. */
function pinned(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (name, options, answer) =>
    setImmediate(() => {
      const [first] = all;
      if (!first) answer(new Error(`${name} has no address.`), []);
      else if (options.all) answer(null, all);
      else answer(null, first.address, first.family);
    });
}
