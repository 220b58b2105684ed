import { isAbsolute } from "node:path";
import type { AgentConfig } from "../../../protocol/acp.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { absolutePath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { findOnPath, isProgram } from "../../sandbox/programs.ts";
import type { AcpParts } from "./driver.ts";
import { KNOWN_AGENTS, type KnownAgent } from "./known.ts";

/** In an agent's `args` or `env`, it says that the agent can be pointed at Belay's model endpoint. */
const ENDPOINT_VARIABLE = "{BELAY_MODEL_URL}";

/** What is known of an agent, with the configuration laid over it. */
export interface AcpAgent extends KnownAgent {
  id: string;
  /** A full path. Absent if it is not installed. */
  program?: string;
  env: Record<string, string>;
  modes: string[];
  usesRoutes: boolean;
}

/** Those that are configured, and the known ones that are installed. */
export function listAgents({ settings, env, home }: Pick<AcpParts, "settings" | "env" | "home">): AcpAgent[] {
  const configured = new Map(Object.entries(attempt(() => settings.current().agents) ?? {}));

  function locate(command: string): string | undefined {
    if (!isAbsolute(command) && !command.startsWith("~/")) return findOnPath(command, env);
    const path = absolutePath(command, "", home.userHome);
    return isProgram(path) ? path : undefined;
  }

  return [...new Set([...Object.keys(KNOWN_AGENTS), ...configured.keys()])].flatMap((id) => {
    const config = configured.get(id);
    const agent = combine(id, config ?? {});
    const program = agent.commands.map(locate).find(Boolean);
    return config?.enabled !== false && (config || program) ? { ...agent, program } : [];
  });
}

export function missingFailure({ id, name, commands: [command], install }: AcpAgent): Failure {
  const setting = `give its full path as agents.${id}.command in config.json`;
  return {
    layer: "config",
    code: "AGENT_MISSING",
    message: `${name} is not installed: there is no program ${command}.`,
    hint: install ? `Run "${install}", or ${setting}.` : `Put it on PATH, or ${setting}.`,
  };
}

function combine(id: string, config: AgentConfig): AcpAgent {
  const known = Object.hasOwn(KNOWN_AGENTS, id) ? KNOWN_AGENTS[id] : undefined;
  const { args = known?.args ?? [], env = {}, state = [], modes = [] } = config;
  const namesEndpoint = [...args, ...Object.values(env)].some((text) => text.includes(ENDPOINT_VARIABLE));

  return {
    keys: [],
    neverAsk: [],
    workspaceFiles: [],
    ...known,
    id,
    name: config.name ?? known?.name ?? id,
    commands: config.command ? [config.command] : (known?.commands ?? [id]),
    args,
    env,
    modes,
    state: [...(known?.state ?? []), ...state],
    ignoringWorkspace: config.workspaceSettings ? undefined : known?.ignoringWorkspace,
    usesRoutes: namesEndpoint || (known?.endpoint !== undefined && !config.ownModels),
  };
}
