import { isAbsolute } from "node:path";
import { type AgentConfig, OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/acp.ts";
import type { ModelChoice } from "../../../protocol/conversations.ts";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { ResolvedServer } from "../../addons/mcp/config.ts";
import { AGENT_SETTINGS } from "../../addons/trust/agent-files.ts";
import type { Trust } from "../../addons/trust/trust.ts";
import { absolutePath } from "../../base/paths.ts";
import type { Models, ResolvedModel } from "../../models/models.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { findOnPath, isProgram } from "../../sandbox/programs.ts";
import type { AgentDriver } from "../driver.ts";
import { type ExternalParts, externalDriver } from "../external/driver.ts";
import type { ModelEndpoint } from "../external/endpoint.ts";

/** Arguments and variables that are added to an agent's own. */
interface Additions {
  args?: string[];
  env?: Record<string, string>;
}

/** What is known of an agent, with the configuration laid over it. */
export interface AcpAgent {
  id: string;
  name: string;
  /** The first that is on PATH counts. By default, its id. */
  commands: string[];
  /** A full path. Absent if it is not installed. */
  program?: string;
  args: string[];
  env: Record<string, string>;
  modes: string[];
  usesRoutes: boolean;
  install?: string;
  signIn?: string;
  /** Its state and sign-in. A name that ends with a slash is a folder, which is made if it is missing. */
  state: string[];
  /** What in its state it runs or obeys, also when the person starts it. That is read-only. Folders are made likewise. */
  settings: string[];
  /** Files among those that it writes if they are missing, and cannot start without. Belay writes them for it. */
  firstFiles?: Record<string, string>;
  /** Variables of Belay's environment that it gets when it uses its own models. */
  keys: string[];
  /** Its vendor's, which it reaches without asking. */
  hosts: string[];
  /** Makes it ask before each call. */
  asking?: Additions;
  /** Its settings in a workspace, which can run code and make it stop asking. Absent: Belay does not know them. */
  workspaceFiles?: string[];
  /** The person lets it load them in any folder, unless they have declined to trust that one. */
  loadsAnySettings?: boolean;
  /** Keeps it from loading those, and with them the workspace's instructions. */
  ignoringWorkspace?: Additions;
  /** It runs the plugins in these even so, and any that its settings name. */
  pluginFolders?: string[];
  endpoint?(endpoint: ModelEndpoint, model: ResolvedModel): Additions;
  /** Its tools that run unasked even so. */
  neverAsk: string[];
  /** It reports a call as in progress, and asks only then. */
  asksLate?: boolean;
  /** It makes an approved edit itself, and sends it to the client too, for an editor's sake. */
  echoesWrites?: boolean;
  /** It tells its plan only as the `todos` of this tool. */
  planTool?: string;
}

const OPENCODE_PERMISSION = {
  "*": "ask",
  todowrite: "allow",
  // The tool's own question follows, and says more.
  external_directory: "allow",
  // A subagent's questions never reach the client, so it would wait for ever.
  task: "deny",
};

/** Being told to ask about everything would otherwise lift its plan mode's ban on edits. */
const OPENCODE_MODES = { plan: { permission: { edit: "deny" } } };

function inFolder(folder: string, names: string): string[] {
  return names.split(/\s+/).map((name) => `${folder}/${name}`);
}

const GEMINI_SETTINGS = "settings.json .env trustedFolders.json extensions/ commands/ hooks/ skills/ agents/";

export const KNOWN_AGENTS: Record<string, Partial<AcpAgent>> = {
  opencode: {
    args: ["acp"],
    install: "npm install -g opencode-ai",
    signIn: "opencode auth login",
    state: ["~/.local/share/opencode/", "~/.config/opencode/"],
    settings: ["~/.config/opencode/"],
    firstFiles: {
      "~/.config/opencode/.gitignore": "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore",
    },
    hosts: ["opencode.ai", "*.opencode.ai", "models.dev"],
    asking: {
      env: {
        OPENCODE_PERMISSION: JSON.stringify(OPENCODE_PERMISSION),
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ agent: OPENCODE_MODES }),
      },
    },
    workspaceFiles: [...AGENT_SETTINGS.opencode, ".opencode"],
    ignoringWorkspace: { env: { OPENCODE_DISABLE_PROJECT_CONFIG: "1" } },
    pluginFolders: [".opencode/plugin", ".opencode/plugins"],
    endpoint: opencodeEndpoint,
    planTool: "todowrite",
    asksLate: true,
    echoesWrites: true,
  },
  gemini: {
    name: "Gemini CLI",
    args: ["--acp"],
    install: "npm install -g @google/gemini-cli",
    signIn: "gemini",
    state: ["~/.gemini/"],
    settings: inFolder("~/.gemini", `${GEMINI_SETTINGS} GEMINI.md trusted_hooks.json policies/`),
    hosts: ["generativelanguage", "cloudcode-pa", "aiplatform", "oauth2"].map((name) => `${name}.googleapis.com`),
    keys: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT"],
    workspaceFiles: AGENT_SETTINGS.gemini,
    asking: { args: ["--approval-mode", "default"] },
  },
  claude: {
    name: "Claude Code",
    commands: ["claude-agent-acp", "claude-code-acp"],
    install: "npm install -g @agentclientprotocol/claude-agent-acp",
    signIn: "claude /login",
    state: ["~/.claude/", "~/.claude.json"],
    settings: [
      "~/.claude.json",
      ...inFolder("~/.claude", "settings.json settings.local.json CLAUDE.md local scripts"),
      ...inFolder("~/.claude", "hooks/ plugins/ commands/ skills/ agents/ rules/"),
    ],
    hosts: ["*.anthropic.com", "claude.ai", "platform.claude.com"],
    keys: ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    workspaceFiles: [...AGENT_SETTINGS.claude, ".mcp.json", ".claude/skills"],
  },
  codex: {
    name: "Codex",
    commands: ["codex-acp"],
    install: "npm install -g @zed-industries/codex-acp",
    signIn: "codex login",
    state: ["~/.codex/"],
    settings: inFolder(
      "~/.codex",
      "config.toml hooks.json .env AGENTS.md AGENTS.override.md rules/ prompts/ skills/ plugins/",
    ),
    hosts: ["api.openai.com", "auth.openai.com", "chatgpt.com"],
    keys: ["OPENAI_API_KEY", "CODEX_API_KEY"],
    workspaceFiles: AGENT_SETTINGS.codex,
  },
  qwen: {
    name: "Qwen Code",
    args: ["--acp"],
    install: "npm install -g @qwen-code/qwen-code",
    signIn: "qwen",
    state: ["~/.qwen/"],
    settings: inFolder("~/.qwen", `${GEMINI_SETTINGS} QWEN.md`),
    hosts: ["*.qwen.ai", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"],
    // Its questions for the person come as requests for permission, which have no room for the answer.
    asking: { args: ["--approval-mode", "default", "--exclude-tools", "ask_user_question"] },
    workspaceFiles: AGENT_SETTINGS.qwen,
    ignoringWorkspace: { args: ["--safe-mode"] },
    endpoint: ({ baseUrl, token }, { choice }) => ({
      args: ["--auth-type", "openai"],
      env: { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: token, OPENAI_MODEL: choice.useModel },
    }),
    neverAsk: ["glob", "grep_search"],
  },
  goose: {
    name: "Goose",
    args: ["acp"],
    signIn: "goose configure",
    state: ["~/.config/goose/", "~/.local/share/goose/"],
    settings: ["~/.config/goose/", ...inFolder("~/.local/share/goose", "schedule.json scheduled_recipes/")],
    asking: { env: { GOOSE_MODE: "approve" } },
    workspaceFiles: [],
    endpoint: ({ baseUrl, token }, { choice }) => ({
      env: {
        GOOSE_PROVIDER: "openai",
        GOOSE_MODEL: choice.useModel,
        OPENAI_HOST: new URL(baseUrl).origin,
        OPENAI_API_KEY: token,
      },
    }),
  },
};

function opencodeEndpoint({ baseUrl, token }: ModelEndpoint, { choice, definition }: ResolvedModel): Additions {
  const description = {
    name: choice.useModel,
    limit: { context: definition.contextWindow, output: definition.maxTokens },
    modalities: { input: definition.input.includes("image") ? ["text", "image"] : ["text"], output: ["text"] },
  };
  const options = { baseURL: baseUrl, apiKey: token };
  const config = {
    provider: { belay: { npm: "@ai-sdk/openai-compatible", options, models: { model: description } } },
    enabled_providers: ["belay"],
    model: "belay/model",
    small_model: "belay/model",
    // Belay names conversations itself.
    agent: { ...OPENCODE_MODES, title: { disable: true } },
  };
  return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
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
  const { args = known?.args ?? [], env = {}, state = [], settings = [], hosts = [], modes = [] } = config;
  const namesEndpoint = [...args, ...Object.values(env)].some((text) => text.includes(ENDPOINT_VARIABLE));

  return {
    keys: [],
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
    usesRoutes: namesEndpoint || (known?.endpoint !== undefined && !config.ownModels),
  };
}

export interface AcpParts extends ExternalParts {
  version: string;
  jobs: JobTable;
  trust: Pick<Trust, "admitsSettings">;
  mcpServers(workspace: string): Promise<ResolvedServer[]>;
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

  return {
    info: { id, name, modes: Mode.options, abilities: [], problem, ownModels: !usesRoutes, ownTools: { neverAsk } },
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
  if (ref === undefined && !usesRoutes) return own(OWN_DEFAULT);
  if (!usesRoutes) {
    const message = `${name} uses its own models, so it cannot use ${ref}.`;
    const hint = `Name no model, or one of its own as ${OWN_ROUTE}/MODEL.`;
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
