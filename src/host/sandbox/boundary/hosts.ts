import { BlockList, isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { type HostPattern, parseHostPattern } from "../../../protocol/hosts.ts";
import { attempt } from "../inspect.ts";

/** Clouds hand out a machine's credentials on link-local addresses, and on the last three. */
const LINK_LOCAL = "169.254.0.0/16 fe80::/10 fd00:ec2::254/128 100.100.100.200/32 168.63.129.16/32";
const PRIVATE = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 224.0.0.0/3
  ::/96 64:ff9b:1::/48 2002::/16 fc00::/7 fec0::/10 ff00::/8`;
/** A name with no dot, or with an ending that only a local resolver answers. */
const PRIVATE_NAME = /^[^.]+$|\.(?:local|localdomain|internal|intranet|lan|home|corp|home\.arpa)$/;
const LOCALHOST = ["localhost", "127.0.0.1", "::1"];
const LOCAL_ADDRESS = /(?:localhost|127\.0\.0\.1|\[::1\])[:/]\d{2,5}\b/gi;

export type Place = "loopback" | "link_local" | "private" | "public";

/** Judged from the text alone: looking a name up before its approval would already send it out. */
export function placeOf(host: string): Place {
  const url = new URL(`http://${host.replace(/:\*$/, "")}`);
  if (isLoopback(url) || url.hostname === "[::]") return "loopback";

  // A NAT64 gateway passes such an address on to the IPv4 address in its end.
  const name = url.hostname.replace(/^\[|\]$|\.$/g, "").replace(/^64:ff9b::/, "::ffff:");
  if (!isIP(name)) return PRIVATE_NAME.test(name) ? "private" : "public";
  if (isInRanges(LINK_LOCAL, name)) return "link_local";
  return isInRanges(PRIVATE, name) || isOwnAddress(name) ? "private" : "public";
}

export function isLoopback({ hostname }: URL): boolean {
  const host = hostname.replace(/^\[|\]$|\.$/g, "");
  if (!isIP(host)) return host === "localhost" || host.endsWith(".localhost");

  // A URL has each address in its one shortest spelling. The last is 127.0.0.0/8 and 0.0.0.0 as IPv6 carries them.
  return /^(127\.[\d.]+|0\.0\.0\.0|::1|::ffff:(7f[\da-f]{2}:[\da-f]+|0:0))$/.test(host);
}

/** Whether a name is one of the three spellings of `localhost`. */
export function isLocalhost(name: string): boolean {
  return LOCALHOST.includes(name);
}

export function namesLocalhost(pattern: string): boolean {
  return isLocalhost(parseHostPattern(pattern)?.name ?? "");
}

/** The services of this machine that a text names. */
export function servicesIn(text: string): string[] {
  return Array.from(text.matchAll(LOCAL_ADDRESS), ([address]) => address.replace("/", ":"));
}

/** As a pattern, a URL's host with no port would stand for every port. */
export function exactPattern(host: string): string {
  return /:[\d*]+$/.test(host) ? host.replace(/:\*$/, "") : `${host}:443`;
}

/** As in a URL: an IPv6 address is in brackets, and the usual ports are left out. */
export function joinHost(name: string, port: number): string {
  return `${isIP(name) === 6 ? `[${name}]` : name}${port === 80 || port === 443 ? "" : `:${port}`}`;
}

/** `host` is a URL's, or ends in `:*` for all ports at once. Ports 80 and 443 count as one. */
export function matchesHost(pattern: string, host: string): boolean {
  const [wanted, actual] = [parseHostPattern(pattern), parseHostPattern(host)];
  if (!wanted || !actual) return false;

  const usual = (port = 443): number => (port === 80 ? 443 : port);
  const fitsPort = wanted.port === undefined || (!host.endsWith(":*") && usual(wanted.port) === usual(actual.port));
  return fitsPort && matchesName(wanted, actual.name);
}

function matchesName({ name: wanted, bits }: HostPattern, name: string): boolean {
  if (wanted === "*") return true;
  if (wanted.startsWith("*.")) return name.endsWith(wanted.slice(1));
  if (bits !== undefined) return isIP(name) !== 0 && isInRanges(`${wanted}/${bits}`, name);
  return name === wanted || (isLocalhost(name) && isLocalhost(wanted));
}

function isInRanges(ranges: string, address: string): boolean {
  const list = new BlockList();
  for (const range of ranges.split(/\s+/)) {
    const [start = "", bits] = range.split("/");
    list.addSubnet(start, Number(bits), familyOf(start));
  }
  return list.check(address, familyOf(address));
}

/** This machine's services also answer at its public address, and from here no firewall is in the way. */
function isOwnAddress(address: string): boolean {
  const own = Object.values(attempt(networkInterfaces) ?? {}).flatMap((addresses) => addresses ?? []);
  return own.some((one) => isInRanges(`${one.address}/${one.family === "IPv4" ? 32 : 128}`, address));
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 6 ? "ipv6" : "ipv4";
}
