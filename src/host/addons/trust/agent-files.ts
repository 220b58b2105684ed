import type { Boundary } from "../../sandbox/boundary/boundary.ts";

/** What other agents load from a workspace by themselves, and that can run code or make them stop asking. */
export const AGENT_SETTINGS = {
  opencode: [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
  ],
  gemini: [".gemini/settings.json", ".gemini/.env", ".gemini/policies", ".gemini/agents"],
  claude: [".claude/settings.json", ".claude/settings.local.json", ".claude/agents", ".claude/commands"],
  codex: [".codex/config.toml", ".codex/hooks.json", ".codex/rules", ".codex/agents"],
  qwen: [".qwen/settings.json", ".qwen/.env"],
  goose: [".agents/plugins"],
};

export const ALL_AGENT_SETTINGS: string[] = Object.values(AGENT_SETTINGS).flat();

const INSTRUCTIONS = [
  "{AGENTS,agents,AGENTS.override,CLAUDE,CLAUDE.local,GEMINI,QWEN}.md",
  ".goosehints",
  "{.agents,.claude,.codex,.gemini,.opencode,.qwen}/{agents,commands,rules,skills}",
];

/** Another agent reads a folder's instructions by itself, so only its sandbox can keep them from it. */
export function withoutInstructions(boundary: Boundary): Boundary {
  const denials = INSTRUCTIONS.map((glob) => ({ tool: "read", match: `**/${glob}`, decision: "deny" as const }));
  return { ...boundary, denials: [...boundary.denials, ...denials] };
}
