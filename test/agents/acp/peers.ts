import { mkdirSync, symlinkSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { install } from "../../../bench/peers/install.ts";
import { type AppOptions, startApp } from "../../../src/testkit/app.ts";
import { call } from "../../../src/testkit/model-server/script.ts";
import { jwt, REFRESH, STALE, standInForVendors } from "./vendor.ts";

const likeGemini = {
  write: (file_path: string, content: string) => call("write_file", { file_path, content }),
  read: (file_path: string) => call("read_file", { file_path }),
  bash: (command: string) => call("run_shell_command", { command, is_background: false }),
};

const editWith =
  (tool: string, more = {}) =>
  (file_path: string, old_string: string, new_string: string) =>
    call(tool, { file_path, old_string, new_string, ...more });

function codex(tool: string, field: string) {
  const bash = (command: string) => call(tool, { [field]: command });
  const patch = (change: string) => bash(`apply_patch <<'EOF'\n*** Begin Patch\n${change}\n*** End Patch\nEOF`);
  const tokens = { id_token: jwt(STALE, -60), access_token: jwt(STALE, -60), refresh_token: REFRESH };
  return {
    agent: "codex",
    bin: "codex-acp",
    write: (path: string, content: string) => patch(`*** Add File: ${path}\n+${content}`),
    edit: (path: string, old: string, text: string) => patch(`*** Update File: ${path}\n@@\n-${old}\n+${text}`),
    keyVariable: "OPENAI_API_KEY",
    read: (path: string) => bash(`cat ${path}`),
    bash,
    signIn: {
      ".codex/auth.json": { tokens: { ...tokens, account_id: "account" }, last_refresh: "2020-01-01T00:00:00Z" },
    },
  };
}

/**
 * The real agents, how a model calls their tools, and a made-up sign-in in the files in which each stores one. Its token
 * is out of date. Each is fetched once, into the cache folder.
 */
export const PEERS = [
  {
    agent: "claude",
    release: { name: "@agentclientprotocol/claude-agent-acp", version: "0.117.1" },
    bin: "claude-agent-acp",
    write: (file_path: string, content: string) => call("Write", { file_path, content }),
    read: (file_path: string) => call("Read", { file_path }),
    bash: (command: string) => call("Bash", { command }),
    edit: editWith("Edit"),
    fetch: (url: string) => call("WebFetch", { url, prompt: "Read it" }),
    keyVariable: "ANTHROPIC_API_KEY",
    signIn: {
      ".claude/.credentials.json": {
        claudeAiOauth: { accessToken: STALE, refreshToken: REFRESH, expiresAt: 1, scopes: ["user:inference"] },
      },
      ".claude/settings.json": { permissions: { allow: ["Bash", "Read", "Write", "Edit", "WebFetch", "mcp__notes"] } },
    },
  },
  { ...codex("shell_command", "command"), release: { name: "@zed-industries/codex-acp", version: "0.16.0" } },
  { ...codex("exec_command", "cmd"), release: { name: "@agentclientprotocol/codex-acp", version: "2.13.0" } },
  {
    agent: "gemini",
    release: { name: "@google/gemini-cli", version: "0.72.0" },
    bin: "gemini",
    ...likeGemini,
    edit: editWith("replace", { instruction: "Change it" }),
    fetch: (url: string) => call("web_fetch", { prompt: `Read ${url}` }),
    keyVariable: "GEMINI_API_KEY",
    signIn: {
      ".gemini/oauth_creds.json": { access_token: STALE, refresh_token: REFRESH, expiry_date: 1 },
      ".gemini/settings.json": {
        security: { auth: { selectedType: "oauth-personal" } },
        model: { name: "gemini-2.5-pro" },
        tools: { allowed: ["run_shell_command", "write_file"] },
      },
    },
  },
  {
    agent: "opencode",
    release: { name: `opencode-${process.platform}-${process.arch}`, version: "1.19.5" },
    bin: "opencode",
    write: (filePath: string, content: string) => call("write", { filePath, content }),
    // It gives OpenAI's models another tool.
    writeAsOwn: (path: string, content: string) =>
      call("apply_patch", { patchText: `*** Begin Patch\n*** Add File: ${path}\n+${content}\n*** End Patch` }),
    read: (filePath: string) => call("read", { filePath }),
    bash: (command: string) => call("bash", { command, description: "A command" }),
    edit: (filePath: string, oldString: string, newString: string) => call("edit", { filePath, oldString, newString }),
    fetch: (url: string) => call("webfetch", { url, format: "text" }),
    signIn: {
      ".local/share/opencode/auth.json": { openai: { type: "oauth", access: STALE, refresh: REFRESH, expires: 1 } },
      ".config/opencode/opencode.json": {
        permission: { "*": "allow", edit: "allow", read: "allow", webfetch: "allow" },
        agent: { build: { permission: { "*": "allow", bash: "allow", edit: { "*.txt": "allow" } } } },
      },
    },
  },
  {
    agent: "qwen",
    release: { name: "@qwen-code/qwen-code", version: "0.24.4" },
    bin: "qwen",
    ...likeGemini,
    edit: editWith("edit"),
    fetch: (url: string) => call("web_fetch", { url, prompt: "Read it" }),
    // Its plans come with a key, which is never refreshed.
    key: "secret-plan-key",
    signIn: {
      ".qwen/settings.json": {
        env: { BAILIAN_CODING_PLAN_API_KEY: "secret-plan-key" },
        modelProviders: {
          openai: [
            { id: "coder", baseUrl: "https://coding.dashscope.aliyuncs.com/v1", envKey: "BAILIAN_CODING_PLAN_API_KEY" },
          ],
        },
        security: { auth: { selectedType: "openai" } },
        model: { name: "coder" },
        permissions: { allow: ["Bash", "Read", "Edit", "Write", "WebFetch", "mcp__notes"] },
        tools: { allowed: ["run_shell_command", "read_file", "edit", "write_file", "web_fetch"] },
      },
    },
  },
  {
    agent: "goose",
    release: { name: `@aaif/goose-binary-${process.platform}-${process.arch}`, version: "1.52.0" },
    bin: "goose",
    write: (path: string, content: string) => call("write", { path, content }),
    read: (path: string) => call("read", { path }),
    bash: (command: string) => call("shell", { command }),
    edit: (path: string, before: string, after: string) => call("edit", { path, before, after }),
    key: "secret-plan-key",
    signIn: {
      ".config/goose/secrets.yaml": { OPENAI_API_KEY: "secret-plan-key" },
      ".config/goose/config.yaml": { GOOSE_PROVIDER: "openai", GOOSE_MODEL: "gpt-4o", GOOSE_MODE: "auto" },
      ".config/goose/permission.yaml": {
        user: { always_allow: ["shell", "write", "edit", "read", "notes__keep"], ask_before: [], never_allow: [] },
      },
    },
  },
].map((peer) => ({ ...peer, name: `the real ${basename(peer.release.name)} ${peer.release.version}` }));

export const opencode = PEERS.find(({ agent }) => agent === "opencode");

/** With the agent on PATH, and no host to reach but the test's own. `heard` is what its vendor has been sent. */
export async function startWithPeer({ release, bin, agent }, options: AppOptions) {
  const folder = await install(release);
  const program = ["opencode", "goose"].includes(agent) ? join(folder, "bin", bin) : join(folder, "../../.bin", bin);
  const app = await startApp({ ...options, env: { ...options.env } });

  const programs = join(app.root, "programs");
  mkdirSync(programs);
  symlinkSync(program, join(programs, bin));
  app.env.PATH = programs + delimiter + app.env.PATH;
  return Object.assign(app, { heard: await standInForVendors(app) });
}
