/**
 * The protocol's own adapter for Codex takes no settings for approvals: each of its modes either never asks or needs
 * Codex's sandbox, which cannot be built inside Belay's. It starts this in Codex's place, which starts the Codex that
 * came with the adapter, and gives each turn the policy that Zed's adapter takes as arguments. A thread on
 * the side, as for a title, is refused: it has all the tools, and its calls are never reported.
 */
export const CODEX_STARTER = `#!/usr/bin/env node
const { getBuiltinModule: load, env, argv, execPath } = process;
const adapter = load("fs").realpathSync(env.BELAY_CODEX_ADAPTER);
const program = load("module").createRequire(adapter).resolve("@openai/codex/bin/codex.js");
const store = JSON.parse(env.CODEX_CONFIG).cli_auth_credentials_store;
const args = [...argv.slice(2), ...(store ? ["-c", "cli_auth_credentials_store=" + store] : [])];
const codex = load("child_process").spawn(execPath, [program, ...args], { stdio: ["pipe", 1, 2] });
codex.on("exit", (code) => process.exit(code ?? 1));

const policy = { approvalPolicy: "untrusted", approvalsReviewer: "user", sandboxPolicy: { type: "dangerFullAccess" } };
let rest = "";
process.stdin.setEncoding("utf8").on("end", () => codex.stdin.end()).on("data", (text) => {
  const lines = (rest + text).split("\\n");
  rest = lines.pop();
  for (const line of lines.filter(Boolean)) {
    const message = JSON.parse(line);
    if (message.method === "turn/start") Object.assign(message.params, policy, { permissions: undefined });
    if (message.method === "thread/start" && message.params.ephemeral) message.method = "refused";
    codex.stdin.write(JSON.stringify(message) + "\\n");
  }
});
`;
