import { BelayError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { joinHost, matchesHost } from "../boundary/hosts.ts";

/** Every value is a string, since undici would take a missing one from this process's own environment. */
export function readProxies(env: NodeJS.ProcessEnv): { httpProxy: string; httpsProxy: string; noProxy: string } {
  const read = (name: string): string => (env[name.toLowerCase()] || env[name] || "").trim();

  function readAddress(name: string): string {
    const variable = read(name) ? name : "ALL_PROXY";
    const value = read(variable).replace(/^socks5h:/i, "socks5:");
    if (!value) return "";

    const address = value.includes("://") ? value : `http://${value}`;
    if (/^(https?|socks5?):$/.test(URL.parse(address)?.protocol ?? "")) return address;

    const message = say("sandbox.badProxy", { variable });
    throw new BelayError({ layer: "config", code: "BAD_PROXY", message, hint: say("sandbox.proxyForm") });
  }

  return { httpProxy: readAddress("HTTP_PROXY"), httpsProxy: readAddress("HTTPS_PROXY"), noProxy: read("NO_PROXY") };
}

/** The person's own proxy for a destination, if they have one. Its address may hold a password. */
export function upstreamFor(
  { name, port, secure }: { name: string; port: number; secure: boolean },
  env: NodeJS.ProcessEnv,
): URL | undefined {
  const { httpProxy, httpsProxy, noProxy } = readProxies(env);
  const address = (secure && httpsProxy) || httpProxy;
  if (!address) return undefined;

  const exempt = noProxy.split(/[\s,]+/).map((entry) => entry.replace(/^\*?\./, ""));
  const host = joinHost(name, port);
  return exempt.some((entry) => matchesHost(entry, host) || matchesHost(`*.${entry}`, host))
    ? undefined
    : new URL(address);
}

/** Whether a variable names a proxy together with a login for it. */
export function holdsProxyLogin([name, value]: [string, string | undefined]): boolean {
  return /^(?:https?|all)_proxy$/i.test(name) && value?.includes("@") === true;
}
