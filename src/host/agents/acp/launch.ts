import { mkdirSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { absolutePath } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { bypassProxy } from "../endpoint/endpoint.ts";
import type { AgentLaunch } from "../external/process.ts";
import { type AcpAgent, missingFailure } from "./agents.ts";
import type { EndpointAccess } from "./known.ts";

const MOVABLE_FOLDERS = { "~/.config/": "XDG_CONFIG_HOME", "~/.local/share/": "XDG_DATA_HOME" };

/** How to start an agent. With `access` its model is Belay's endpoint, and it is given none of the person's keys. */
export function prepareLaunch(
  agent: AcpAgent,
  boundary: Boundary,
  host: NodeJS.ProcessEnv,
  access: EndpointAccess | undefined,
): AgentLaunch {
  const { program } = agent;
  if (!program) throw new BelayError(missingFailure(agent));

  const variables: NodeJS.ProcessEnv = {
    ...host,
    BELAY_MODEL_URL: access?.baseUrl ?? "",
    BELAY_MODEL_TOKEN: access?.token ?? "",
    BELAY_MODEL: access?.model ?? "",
  };
  const fill = (text: string): string =>
    text.replace(/\$\{(\w+)\}/g, (_, name: string) => variables[name] ?? refuse(agent, `${name} is not set.`));

  const additions = [agent.asking, agent.ignoringWorkspace, access && agent.endpoint?.(access)];
  const added = additions.flatMap((addition) => Object.entries(addition?.env ?? {}));
  const keys = access ? [] : agent.keys.flatMap((name) => (host[name] ? [[name, host[name]]] : []));
  const configured = Object.entries(agent.env).map(([name, value]) => [name, fill(value)]);

  return {
    program,
    args: [...agent.args.map(fill), ...additions.flatMap((addition) => addition?.args ?? [])],
    env: { ...Object.fromEntries([...keys, ...configured, ...added]), ...bypassProxy(host) },
    boundary,
    state: agent.state.map((typed) => {
      if (!isAbsolute(typed) && !typed.startsWith("~/")) refuse(agent, `the state ${typed} must start with / or ~/.`);
      const path = locateState(typed, boundary.userHome, host);
      if (typed.endsWith("/")) mkdirSync(path, { recursive: true, mode: 0o700 });
      return path;
    }),
  };
}

function locateState(typed: string, userHome: string, host: NodeJS.ProcessEnv): string {
  for (const [usual, variable] of Object.entries(MOVABLE_FOLDERS)) {
    const moved = host[variable];
    if (moved && typed.startsWith(usual)) return join(moved, typed.slice(usual.length));
  }
  return absolutePath(typed, userHome, userHome);
}

function refuse({ id }: AcpAgent, cause: string): never {
  throw new BelayError({ layer: "config", code: "BAD_AGENT", message: `agents.${id} in config.json: ${cause}` });
}
