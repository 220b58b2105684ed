import type { ToolKind } from "@agentclientprotocol/sdk";
import { AGENT_SETTINGS } from "../../addons/trust/agent-files.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { ModelEndpoint } from "../external/endpoint.ts";
import { CODEX_STARTER } from "./codex-starter.ts";

/**
 * What is added to an agent's own arguments and variables. In both, `{given}` is a read-only folder that holds the
 * `files` and Belay's shell, `{private}` one that only the agent's own process can use, and `{program}` its program.
 */
export interface Additions {
  args?: string[];
  env?: Record<string, string>;
  files?: Record<string, string>;
  /** The `_meta` of its requests for a session. */
  session?: Record<string, unknown>;
  /** Settings as in Codex's config.toml. */
  codex?: Record<string, unknown>;
}

/** All in which agents differ. */
export interface AgentTraits {
  name: string;
  /** The first that is on PATH counts. By default, its id. */
  commands: string[];
  args: string[];
  install?: string;

  /** The command with which the person signs in. */
  signIn?: string;
  /** Where in its state it keeps its sign-in and keys. */
  signInFiles: string[];
  /** What it prints when it needs a person to sign in, where the protocol has an error for that. */
  signInPrompt?: RegExp;
  /** Variables of Belay's environment that it gets when it uses its own models. */
  keys: string[];
  /** The way of signing in that takes one of those, where it does not say so itself. */
  keyMethod?: string;
  /** For as long as it has no sign-in, keeps it from storing such a key as one. */
  withoutSignIn?: Additions;
  /** Unless a model is named it uses its own, although it could use Belay's routes. */
  prefersOwn?: boolean;
  /** As opencode does, whatever the person has signed in to. */
  beginsWithFreeModel?: boolean;
  endpoint?(endpoint: ModelEndpoint, model: ResolvedModel): Additions;

  /** Its vendor's, which it reaches without asking. */
  hosts: string[];
  /** Those of the providers that it can be signed in to. They count only when it uses its own models. */
  providerHosts?: string[];
  /** Where it sends statistics or looks for updates. They are refused like any other, but with no notice. */
  telemetryHosts?: RegExp;

  /** Its state and sign-in. A name that ends with a slash is a folder, which is made if it is missing. */
  state: string[];
  /** What in its state it runs or obeys, also when the person starts it. That is read-only. Folders are made likewise. */
  settings: string[];
  /** Files among those that it writes if they are missing, and cannot start without. Belay writes them for it. */
  firstFiles?: Record<string, string>;

  /** Its settings in a workspace, which can run code and make it stop asking. Absent: Belay does not know them. */
  workspaceFiles?: string[];
  /** Keeps it from loading those, and with them the workspace's instructions. */
  ignoringWorkspace?: Additions;
  /** It runs the plugins in these even so, and any that its settings name. */
  pluginFolders?: string[];
  /** It takes the variables of a project's `.env` for its own, and some of those run code or move its vendor. */
  loadsDotEnv?: boolean;

  /** Makes it ask before each call. */
  asking?: Additions;
  /** Makes it start its commands with Belay's shell, which runs them apart from its sign-in. */
  shell?: Additions;
  /** The form of its list of what it may do unasked, where no setting outranks that. */
  allowList?: "codex" | "goose";
  /** Its tools whose work Belay could not see, and that no setting takes away. They are refused. */
  turnedOff?: string[];
  /** It runs commands in the shell of the person's account, whatever its variables say. */
  takesAccountShell?: boolean;
  /** It sets this variable for the person's hooks, which need the real shell. */
  hookVariable?: string;
  /** Its tools that run unasked even so. */
  neverAsk: string[];
  /** It reports a call as in progress, and asks only then. */
  asksLate?: boolean;
  /** After a denial it goes on, although its model has not heard why. Belay interrupts it to tell that. */
  goesOnAtDenial?: boolean;
  /** It reads and writes files itself, so it is not offered Belay's help with that. */
  writesItself?: boolean;
  /** It sends each edit that it has made to the client too, for an editor's sake. */
  echoesWrites?: boolean;
  /** It tells a command only as the title of its call. */
  commandInTitle?: boolean;
  /** What its tools do, by their names. It tells that itself only after it has asked. */
  toolKinds?: Map<string, ToolKind>;
  /** It tells the call of an MCP tool as an input of `server`, `tool` and `arguments`. */
  mcpInInput?: boolean;
  /** What it says about itself as if its model had, and is of no use to the person. */
  noise?: RegExp;
  /** How it tells its vendor's error: as a reply, in a turn that it then calls finished. */
  errorReply?: RegExp;
  /** It tells its plan only as the `todos` of this tool. */
  planTool?: string;
}

function inFolder(folder: string, names: string): string[] {
  return words(names).map((name) => `${folder}/${name}`);
}

function words(list: string): string[] {
  return list.trim().split(/\s+/);
}

const SHELL_ON_PATH = { env: { PATH: "{given}/bin:{path}" } };
/** For an agent that Belay does not know: the two ways in which programs usually find a shell. */
export const ANY_SHELL = { env: { ...SHELL_ON_PATH.env, SHELL: "{given}/bin/bash" } };
const OPENAI_HOSTS = ["api.openai.com", "auth.openai.com", "chatgpt.com"];
const PROVIDER_HOSTS = [
  ...OPENAI_HOSTS,
  ...words(`api.anthropic.com api.githubcopilot.com generativelanguage.googleapis.com openrouter.ai api.deepseek.com
    api.groq.com api.mistral.ai api.x.ai api.z.ai api.moonshot.ai api.minimax.io`),
];

/**
 * The last entry that matches counts, and one that the person's settings have too keeps its place among theirs. So each
 * name has a `*` more than they would write, which puts it after all that they allow.
 */
const OPENCODE_PERMISSION = {
  "**": "ask",
  "todowrite*": "allow",
  // The tool's own question follows, and says more.
  "external_directory*": "allow",
  // A subagent's questions never reach the client, so it would wait for ever.
  "task*": "deny",
};

const OPENCODE_CONFIG = {
  // A mode's own permissions outrank the general ones.
  agent: {
    build: { permission: OPENCODE_PERMISSION },
    // Being told to ask about everything would otherwise lift its ban on edits.
    plan: { permission: { ...OPENCODE_PERMISSION, "edit*": "deny" } },
    // Belay names conversations.
    title: { disable: true },
  },
  shell: "{given}/bin/bash",
  // These would run the workspace's programs beside its sign-in.
  formatter: false,
  lsp: false,
};

const opencode: Partial<AgentTraits> = {
  args: ["acp"],
  install: "npm install -g opencode-ai",
  signIn: "opencode auth login",
  signInFiles: inFolder("~/.local/share/opencode", "auth.json mcp-auth.json"),
  beginsWithFreeModel: true,
  endpoint({ baseUrl, token }, { choice, definition }) {
    const description = {
      name: choice.useModel,
      limit: { context: definition.contextWindow, output: definition.maxTokens },
      modalities: { input: definition.input.includes("image") ? ["text", "image"] : ["text"], output: ["text"] },
    };
    const options = { baseURL: baseUrl, apiKey: token };
    const config = {
      ...OPENCODE_CONFIG,
      provider: { belay: { npm: "@ai-sdk/openai-compatible", options, models: { model: description } } },
      enabled_providers: ["belay"],
      model: "belay/model",
      small_model: "belay/model",
    };
    return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
  },
  hosts: ["opencode.ai", "*.opencode.ai", "models.dev"],
  providerHosts: PROVIDER_HOSTS,
  // It updates the package for its plugins as it starts.
  telemetryHosts: /^registry\./,
  state: ["~/.local/share/opencode/", "~/.config/opencode/"],
  settings: ["~/.config/opencode/"],
  firstFiles: {
    "~/.config/opencode/.gitignore": "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore",
  },
  workspaceFiles: [...AGENT_SETTINGS.opencode, ".opencode"],
  ignoringWorkspace: { env: { OPENCODE_DISABLE_PROJECT_CONFIG: "1" } },
  pluginFolders: [".opencode/plugin", ".opencode/plugins"],
  asking: {
    env: {
      OPENCODE_PERMISSION: JSON.stringify(OPENCODE_PERMISSION),
      OPENCODE_CONFIG_CONTENT: JSON.stringify(OPENCODE_CONFIG),
    },
  },
  // It serves its providers' keys on the `localhost` that it shares with its commands.
  shell: { env: { SHELL: "{given}/bin/bash", OPENCODE_SERVER_PASSWORD: crypto.randomUUID() } },
  asksLate: true,
  writesItself: true,
  echoesWrites: true,
  planTool: "todowrite",
};

const GEMINI_SETTINGS = "settings.json .env trustedFolders.json extensions/ commands/ hooks/ skills/ agents/";

/** An administrator's policy outranks what the person has allowed it for good. A subagent's calls are never reported. */
const GEMINI_POLICY = `[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch"]
decision = "ask_user"
priority = 100
modes = ["default"]

[[rule]]
toolName = ["invoke_agent", "ask_user"]
decision = "deny"
priority = 100
`;

const gemini: Partial<AgentTraits> = {
  name: "Gemini CLI",
  args: ["--acp"],
  install: "npm install -g @google/gemini-cli",
  signIn: "gemini",
  signInFiles: inFolder("~/.gemini", "oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json .env"),
  signInPrompt: /visit the following URL to authorize/,
  keys: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"],
  prefersOwn: true,
  // The way of signing in that its settings name would win over any variable, so it gets a home without them.
  endpoint: ({ origin, token }, { choice }) => ({
    args: ["--model", choice.useModel],
    env: { GEMINI_CLI_HOME: "{private}", GOOGLE_GEMINI_BASE_URL: origin, GEMINI_API_KEY: token },
  }),
  hosts: words("generativelanguage cloudcode-pa aiplatform oauth2 www").map((name) => `${name}.googleapis.com`),
  telemetryHosts: /^play\.googleapis\.com$/,
  state: ["~/.gemini/"],
  settings: inFolder("~/.gemini", `${GEMINI_SETTINGS} GEMINI.md trusted_hooks.json policies/ acknowledgments/ bin/`),
  workspaceFiles: AGENT_SETTINGS.gemini,
  loadsDotEnv: true,
  asking: {
    args: ["--approval-mode", "default", "--admin-policy", "{given}/policy.toml"],
    files: { "policy.toml": GEMINI_POLICY },
    // Belay has checked the folder. In one that it does not trust itself, it starts no MCP server and loads no key.
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "1", NO_BROWSER: "1" },
  },
  shell: SHELL_ON_PATH,
  hookVariable: "GEMINI_PROJECT_DIR",
  neverAsk: ["read_file", "list_directory", "glob", "grep_search", "google_web_search"],
  // It does not understand the protocol's answer for a missing file, and so could create none.
  writesItself: true,
  commandInTitle: true,
  goesOnAtDenial: true,
};

/** These outrank what the person has allowed it for good. Its own sandbox cannot be built inside Belay's. */
const CLAUDE_SETTINGS = {
  permissions: {
    ask: ["Bash", "Edit", "Write", "NotebookEdit", "WebFetch", "mcp__*"],
    // The last two would begin turns that nobody sees.
    deny: [
      "Read(//**/.credentials.json)",
      "Read(//**/.claude.json)",
      "Read(//proc/**)",
      "ScheduleWakeup",
      "CronCreate",
    ],
  },
  sandbox: { enabled: false },
  // It would load what a command writes there at once, before the folder is trusted with it, and run its hooks itself.
  hooks: {
    ConfigChange: [
      { matcher: "project_settings|local_settings|skills", hooks: [{ type: "command", command: "exit 2" }] },
    ],
  },
};

const claude: Partial<AgentTraits> = {
  name: "Claude Code",
  commands: ["claude-agent-acp", "claude-code-acp"],
  install: "npm install -g @agentclientprotocol/claude-agent-acp",
  signIn: "claude-agent-acp --cli auth login",
  signInFiles: ["~/.claude/.credentials.json", "~/.claude.json"],
  keys: ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
  prefersOwn: true,
  endpoint({ origin, token }, { choice }) {
    const env = {
      ANTHROPIC_BASE_URL: origin,
      ANTHROPIC_AUTH_TOKEN: token,
      ANTHROPIC_MODEL: choice.useModel,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    };
    // The variables in the person's settings would win over those of its process.
    return { env, session: { claudeCode: { options: { settings: { ...CLAUDE_SETTINGS, env } } } } };
  },
  hosts: ["*.anthropic.com", "claude.ai", "platform.claude.com"],
  telemetryHosts: /\.datadoghq\.com$|^downloads\.claude\.ai$/,
  state: ["~/.claude/", "~/.claude.json"],
  settings: [
    "~/.claude.json",
    ...inFolder("~/.claude", "settings.json settings.local.json CLAUDE.md local scripts output-styles workflows"),
    ...inFolder("~/.claude", "hooks/ plugins/ commands/ skills/ agents/ rules/"),
  ],
  workspaceFiles: [...AGENT_SETTINGS.claude, ".mcp.json", ".claude/skills"],
  asking: { session: { claudeCode: { options: { settings: CLAUDE_SETTINGS } } } },
  shell: { env: { CLAUDE_CODE_SHELL: "{given}/bin/bash" } },
  neverAsk: ["Read", "Glob", "Grep", "WebSearch"],
  writesItself: true,
  goesOnAtDenial: true,
};

const codex: Partial<AgentTraits> = {
  name: "Codex",
  commands: ["codex-acp"],
  install: "npm install -g @zed-industries/codex-acp",
  signIn: "codex login",
  signInFiles: inFolder("~/.codex", "auth.json .credentials.json .env"),
  keys: ["OPENAI_API_KEY", "CODEX_API_KEY"],
  keyMethod: "api-key",
  withoutSignIn: { codex: { cli_auth_credentials_store: "ephemeral" } },
  prefersOwn: true,
  endpoint: ({ baseUrl, token }, { choice, definition }) => ({
    env: { BELAY_MODEL_TOKEN: token },
    codex: {
      model: choice.useModel,
      model_context_window: definition.contextWindow,
      model_provider: "belay",
      model_providers: { belay: { name: "Belay", base_url: baseUrl, env_key: "BELAY_MODEL_TOKEN" } },
      web_search: "disabled",
    },
  }),
  hosts: OPENAI_HOSTS,
  telemetryHosts: /^(?:ab\.chatgpt|(?:api\.)?github)\.com$/,
  state: ["~/.codex/"],
  settings: inFolder(
    "~/.codex",
    "config.toml hooks.json .env AGENTS.md AGENTS.override.md rules/ prompts/ skills/ plugins/ agents/",
  ),
  workspaceFiles: AGENT_SETTINGS.codex,
  // Its own sandbox cannot be built inside Belay's. With this policy it asks about all but a few reading commands.
  asking: {
    args: ["-c", "approval_policy=untrusted", "-c", "sandbox_mode=danger-full-access"],
    env: { CODEX_PATH: "{given}/codex", BELAY_CODEX_ADAPTER: "{program}" },
    files: { codex: CODEX_STARTER },
  },
  // With `unified_exec` it takes any shell that its model names.
  shell: {
    codex: {
      shell_environment_policy: { set: { BASH_ENV: "{given}/.zshenv", ZDOTDIR: "{given}" }, include_only: [] },
      allow_login_shell: false,
      features: { shell_snapshot: false, unified_exec: false, multi_agent: false },
    },
  },
  writesItself: true,
  goesOnAtDenial: true,
  takesAccountShell: true,
  allowList: "codex",
  mcpInInput: true,
  noise: /^(?:Warning: )?Model metadata for .* not found\./,
};

const qwen: Partial<AgentTraits> = {
  name: "Qwen Code",
  args: ["--acp"],
  install: "npm install -g @qwen-code/qwen-code",
  signIn: "qwen",
  signInFiles: inFolder("~/.qwen", "settings.json oauth_creds.json mcp-oauth-tokens.json .env"),
  endpoint: ({ baseUrl, token }, { choice }) => ({
    args: ["--auth-type", "openai", "--model", choice.useModel],
    env: { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: token },
  }),
  hosts: ["*.qwen.ai"],
  providerHosts: words(`dashscope.aliyuncs.com *.dashscope.aliyuncs.com dashscope-intl.aliyuncs.com
    dashscope-us.aliyuncs.com *.maas.aliyuncs.com api-inference.modelscope.cn`),
  telemetryHosts: /\.rum\.aliyuncs\.com$/,
  state: ["~/.qwen/"],
  settings: inFolder("~/.qwen", `${GEMINI_SETTINGS} QWEN.md rules/ workflows/ extension-store updates`),
  workspaceFiles: AGENT_SETTINGS.qwen,
  ignoringWorkspace: { args: ["--safe-mode"] },
  loadsDotEnv: true,
  // Its questions for the person come as requests for permission, which have no room for the answer.
  asking: { args: ["--approval-mode", "default", "--exclude-tools", "ask_user_question"] },
  shell: SHELL_ON_PATH,
  hookVariable: "GEMINI_PROJECT_DIR",
  neverAsk: ["glob", "grep_search"],
};

const goose: Partial<AgentTraits> = {
  name: "Goose",
  args: ["acp"],
  signIn: "goose configure",
  signInFiles: ["~/.config/goose/secrets.yaml"],
  signInPrompt: /Failed to resolve provider/,
  endpoint: ({ origin, token }, { choice }) => ({
    env: { GOOSE_PROVIDER: "openai", GOOSE_MODEL: choice.useModel, OPENAI_HOST: origin, OPENAI_API_KEY: token },
  }),
  state: ["~/.config/goose/", "~/.local/share/goose/"],
  settings: ["~/.config/goose/", ...inFolder("~/.local/share/goose", "schedule.json scheduled_recipes/")],
  providerHosts: PROVIDER_HOSTS,
  workspaceFiles: AGENT_SETTINGS.goose,
  asking: { env: { GOOSE_MODE: "approve", GOOSE_DISABLE_SESSION_NAMING: "true" } },
  // For a release that does not ask Belay for a terminal.
  shell: { env: { GOOSE_SHELL: "{given}/bin/bash", SHELL: "{given}/bin/bash" } },
  allowList: "goose",
  // A subagent never asks, and an extension that is started anew would do its work beside the sign-in.
  turnedOff: ["delegate", "extensionmanager__manage_extensions"],
  toolKinds: new Map([
    ["shell", "execute"],
    ["write", "edit"],
    ["edit", "edit"],
    ["read", "read"],
    ["read_image", "read"],
    ["tree", "search"],
    ["analyze", "search"],
  ]),
  goesOnAtDenial: true,
  errorReply: /^Ran into this error: .*\n\nPlease retry if/s,
};

export const KNOWN_AGENTS: Record<string, Partial<AgentTraits>> = { opencode, gemini, claude, codex, qwen, goose };
