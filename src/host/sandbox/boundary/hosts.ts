import { BlockList, isIP } from "node:net";

const PRIVATE_RANGES =
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 fc00::/7 fe80::/10";
/** A name with no dot, or with an ending that only a local resolver answers. */
const PRIVATE_NAME = /^[^.]+$|\.(?:local|localdomain|internal|intranet|lan|home|corp|home\.arpa)$/;

/** Judged from the text alone: looking a name up before its approval would already send it out. */
export function placeOf(host: string): "loopback" | "private" | "public" {
  const url = new URL(`http://${host}`);
  if (isLoopback(url) || url.hostname === "[::]") return "loopback";

  const name = url.hostname.replace(/^\[|\]$|\.$/g, "");
  if (!isIP(name)) return PRIVATE_NAME.test(name) ? "private" : "public";

  const ranges = new BlockList();
  for (const range of PRIVATE_RANGES.split(" ")) {
    const [address = "", bits] = range.split("/");
    ranges.addSubnet(address, Number(bits), familyOf(address));
  }
  return ranges.check(name, familyOf(name)) ? "private" : "public";
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 6 ? "ipv6" : "ipv4";
}

export function isLoopback({ hostname }: URL): boolean {
  const host = hostname.replace(/^\[|\]$|\.$/g, "");
  if (!isIP(host)) return host === "localhost" || host.endsWith(".localhost");

  // A URL has each address in its one shortest spelling. The last is 127.0.0.0/8 and 0.0.0.0 as IPv6 carries them.
  return /^(127\.[\d.]+|0\.0\.0\.0|::1|::ffff:(7f[\da-f]{2}:[\da-f]+|0:0))$/.test(host);
}
