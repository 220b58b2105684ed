import { isIP } from "node:net";
import { hostname } from "node:os";
import type { Failure } from "../../protocol/failure.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { isSameToken } from "../base/tokens.ts";

/** Who may talk to the server. */
export interface Access {
  token: string;
  /** The address that the server was told to listen on. */
  address: string;
  /** Where a reverse proxy offers the server. */
  publicUrl?: URL;
}

export function isLoopback(name: string): boolean {
  return name === "localhost" || name === "::1" || (isIP(name) === 4 && name.startsWith("127."));
}

/**
 * `Host` stops a page whose own name has been pointed at this machine; `Origin` stops any other page. The port in
 * `Host` is free, because a tunnel changes it. Forwarding headers are never believed.
 */
export function checkSource(access: Access, host: string | undefined, origin: string | undefined): Failure | undefined {
  const target = host && /^[\w.:[\]-]+$/.test(host) ? URL.parse(`http://${host}`) : null;
  if (!target || !(isDirectName(access, target.hostname) || target.hostname === access.publicUrl?.hostname)) {
    const hint = say("system.usePublicName");
    return worded({ layer: "usage", code: "FOREIGN_HOST", message: say("system.wrongHost"), hint });
  }

  // Under the proxy's name, only the proxy's own scheme and port are Belay.
  const direct = isDirectName(access, target.hostname) ? target.origin : undefined;
  if (origin !== undefined && origin !== direct && origin !== access.publicUrl?.origin) {
    const hint = say("system.usePublicUrl");
    return worded({
      layer: "usage",
      code: "FOREIGN_ORIGIN",
      message: say("system.otherSite"),
      hint,
    });
  }
  return undefined;
}

export function checkToken(access: Access, token: string | undefined): Failure | undefined {
  if (token && isSameToken(token, access.token)) return undefined;

  const hint = say("system.openAddress");
  return worded({ layer: "usage", code: "UNAUTHORIZED", message: say("system.badToken"), hint });
}

export function bearerToken(authorization: string | undefined): string | undefined {
  return authorization?.match(/^Bearer +(\S+)$/i)?.[1];
}

function isDirectName({ address }: Access, urlHostname: string): boolean {
  const name = urlHostname.replace(/^\[|\]$/g, "");
  if (isLoopback(name)) return true;
  if (isLoopback(address)) return false;

  // A bare address cannot be rebound, and behind NAT or in a container it need not be one of this machine's.
  const machine = hostname().toLowerCase();
  return isIP(name) !== 0 || [address.toLowerCase(), machine, `${machine}.local`].includes(name);
}
