import { isAbsolute } from "node:path";
import type { AgentConfig } from "../../../protocol/acp.ts";
import type { ModelChoice } from "../../../protocol/conversations.ts";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/own-route.ts";
import { Mode } from "../../../protocol/permission.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { Trust } from "../../addons/trust/trust.ts";
import { absolutePath } from "../../base/paths.ts";
import type { Models } from "../../models/models.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { findOnPath, isProgram } from "../../sandbox/programs.ts";
import type { AgentDriver } from "../driver.ts";
import { type ExternalParts, externalDriver } from "../external/driver.ts";
import { type AgentTraits, KNOWN_AGENTS } from "./known-agents.ts";

/** What is known of an agent, with the configuration laid over it. */
export interface AcpAgent extends AgentTraits {
  id: string;
  /** A full path. Absent if it is not installed. */
  program?: string;
  env: Record<string, string>;
  modes: string[];
  usesRoutes: boolean;
  /** The person lets it load its settings in any folder, unless they have declined to trust that one. */
  loadsAnySettings?: boolean;
}

/** In an agent's `args` or `env`, it says that the agent can be pointed at Belay's model endpoint. */
const ENDPOINT_VARIABLE = "{BELAY_MODEL_URL}";

/** Those that are configured, and the known ones that are installed. */
export function listAgents({ settings, env, home }: Pick<ExternalParts, "settings" | "env" | "home">): AcpAgent[] {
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
  const setting = say("agents.giveFullPath", { id });
  return worded({
    layer: "config",
    code: "AGENT_MISSING",
    message: say("agents.notInstalled", { name, command: String(command) }),
    hint: install ? say("agents.install", { install, setting }) : say("agents.putOnPath", { setting }),
  });
}

function combine(id: string, config: AgentConfig): AcpAgent {
  const known = Object.hasOwn(KNOWN_AGENTS, id) ? KNOWN_AGENTS[id] : undefined;
  const { args = known?.args ?? [], env = {}, state = [], settings = [], hosts = [], modes = [] } = config;
  const namesEndpoint = [...args, ...Object.values(env)].some((text) => text.includes(ENDPOINT_VARIABLE));

  return {
    keys: [],
    signInFiles: [],
    neverAsk: [],
    ...known,
    id,
    name: config.name ?? known?.name ?? id,
    commands: config.command ? [config.command] : (known?.commands ?? [id]),
    args,
    env,
    modes,
    state: [...(known?.state ?? []), ...state],
    settings: [...(known?.settings ?? []), ...settings],
    hosts: [...(known?.hosts ?? []), ...hosts],
    loadsAnySettings: config.workspaceSettings,
    ignoringWorkspace: config.workspaceSettings ? undefined : known?.ignoringWorkspace,
    loadsDotEnv: known?.loadsDotEnv && !config.workspaceSettings,
    prefersOwn: known?.prefersOwn && !namesEndpoint,
    usesRoutes: namesEndpoint || (known?.endpoint !== undefined && !config.ownModels),
  };
}

export interface AcpParts extends ExternalParts {
  version: string;
  jobs: JobTable;
  trust: Pick<Trust, "admitsSettings">;
}

/** The agents that speak the Agent Client Protocol, as the configuration and PATH now stand. */
export function acpDrivers(parts: AcpParts): () => AgentDriver[] {
  const drivers = new Map<string, AgentDriver>();

  return () =>
    listAgents(parts).map((agent) => {
      const key = JSON.stringify(agent);
      const driver = drivers.get(key) ?? acpDriver(agent, parts);
      drivers.set(key, driver);
      return driver;
    });
}

function acpDriver(agent: AcpAgent, parts: AcpParts): AgentDriver {
  const { id, name, program, usesRoutes, neverAsk } = agent;
  const missing = missingFailure(agent);
  const problem = program ? undefined : missing;
  const signIn = usesRoutes && agent.signIn ? (agent.prefersOwn ? "first" : "second") : undefined;
  const ownTools = { neverAsk, sharesSignIn: !agent.shell };

  return {
    info: { id, name, modes: Mode.options, abilities: [], problem, ownModels: !usesRoutes, signIn, ownTools },
    chooseModel: (ref) => chooseModel(agent, parts.models, ref),
    ...externalDriver(parts.store, id, async (context) => {
      const { AcpRuntime } = await import("./runtime.ts");
      return new AcpRuntime({ ...parts, ...context, agent, missing });
    }),
  };
}

async function chooseModel(agent: AcpAgent, models: Models, ref: string | undefined): Promise<ModelChoice> {
  const { name, usesRoutes } = agent;
  const own = (useModel: string): ModelChoice => ({ id: OWN_ROUTE, useModel, name, baseUrl: "", platform: "acp" });

  if (ref?.startsWith(`${OWN_ROUTE}/`)) return own(ref.slice(OWN_ROUTE.length + 1) || OWN_DEFAULT);
  if (ref === undefined && (!usesRoutes || agent.prefersOwn)) return own(OWN_DEFAULT);
  if (!usesRoutes) {
    const message = say("agents.ownModels", { name, ref: String(ref) });
    const hint = say("agents.nameOwnModel", { route: OWN_ROUTE });
    throw new BelayError({ layer: "usage", code: "OWN_MODELS_ONLY", message, hint });
  }

  try {
    return (await models.resolve(ref, { checkOnly: true })).choice;
  } catch (error) {
    const hasNoRoute = error instanceof BelayError && error.failure.code === "NO_MODEL";
    if (ref === undefined && hasNoRoute) return own(OWN_DEFAULT);
    throw error;
  }
}
