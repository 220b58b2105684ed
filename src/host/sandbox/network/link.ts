import type { Environment } from "../environment.ts";

/** Not `[::1]`, which some programs cannot parse. */
const OWN_HOSTS = "localhost,.localhost,127.0.0.1,::1,0.0.0.0";

/** How one process is connected. */
export interface Link {
  /** Its one way out. */
  proxy: URL;
  /** Its conversation's own network, where the platform has such a thing, and the words that run a program there. */
  namespace?: { id: number; enter: string[] };
  /** Where it has not: the ports of this machine's `localhost` that the process may use. */
  localPorts?: number[] | "all";
}

/** A link that is in use. */
export interface Lease {
  link: Link;
  /** Call it once, when the process has ended. */
  release(): void;
}

/** What points a process's programs at its proxy. `env` is what it has so far. */
export function proxyVariables(link: Link | undefined, env: Environment): Environment {
  if (!link) return {};

  const { origin, hostname, port } = link.proxy;
  const usual = { HTTP_PROXY: origin, HTTPS_PROXY: origin, ALL_PROXY: origin, NO_PROXY: OWN_HOSTS };
  const java = ["http", "https"].map((scheme) => `-D${scheme}.proxyHost=${hostname} -D${scheme}.proxyPort=${port}`);
  const added = (name: string, ...options: string[]): string => [env[name] ?? [], ...java, ...options].flat().join(" ");

  return {
    ...usual,
    ...Object.fromEntries(Object.entries(usual).map(([name, value]) => [name.toLowerCase(), value])),
    // These do not heed the usual ones by themselves.
    NODE_USE_ENV_PROXY: "1",
    YARN_HTTP_PROXY: origin,
    YARN_HTTPS_PROXY: origin,
    GRADLE_OPTS: added("GRADLE_OPTS"),
    MAVEN_OPTS: added("MAVEN_OPTS", "-Daether.connector.http.useSystemProperties=true"),
  };
}
