/**
 * The protocol's own adapter for Codex takes no settings for approvals: each of its modes either never asks or needs
 * Codex's sandbox, which cannot be built inside Belay's. It starts this in Codex's place, which starts the Codex that
 * came with the adapter, and gives each turn the policy that Zed's adapter takes as arguments. A thread on
 * the side, as for a title, is refused: it has all the tools, and its calls are never reported.
 *
 * Its model can name the shell for a command. Only the system's bash and zsh hand that over to Belay, and any other
 * would run it beside the sign-in. Codex asks about each command first, so such a one is declined here.
 */
export const CODEX_STARTER = `#!/usr/bin/env node
const { getBuiltinModule: load, env, argv, execPath } = process;
const adapter = load("fs").realpathSync(env.BELAY_CODEX_ADAPTER);
const program = load("module").createRequire(adapter).resolve("@openai/codex/bin/codex.js");
const store = JSON.parse(env.CODEX_CONFIG).cli_auth_credentials_store;
const args = [...argv.slice(2), ...(store ? ["-c", "cli_auth_credentials_store=" + store] : [])];
const codex = load("child_process").spawn(execPath, [program, ...args], { stdio: ["pipe", "pipe", 2] });
codex.on("close", (code) => process.exit(code ?? 1));

function eachLine(stream, take) {
  let rest = "";
  stream.setEncoding("utf8").on("data", (text) => {
    const lines = (rest + text).split("\\n");
    rest = lines.pop();
    for (const line of lines.filter(Boolean)) take(line);
  });
}
const send = (message) => codex.stdin.write(JSON.stringify(message) + "\\n");

const policy = { approvalPolicy: "untrusted", approvalsReviewer: "user", sandboxPolicy: { type: "dangerFullAccess" } };
process.stdin.on("end", () => codex.stdin.end());
eachLine(process.stdin, (line) => {
  const message = JSON.parse(line);
  if (message.method === "turn/start") Object.assign(message.params, policy, { permissions: undefined });
  if (message.method === "thread/start" && message.params.ephemeral) message.method = "refused";
  send(message);
});

function handsOver(command) {
  const [, shell] = /^(\\/\\S*\\/(?:ba|z)sh) -c /.exec(command) ?? [];
  if (!shell) return false;
  try {
    load("fs").accessSync(shell, load("fs").constants.W_OK);
    return /^(?:\\/usr|\\/usr\\/local|\\/opt\\/homebrew)?\\/bin\\/\\w+$/.test(shell);
  } catch ({ code }) {
    return code !== "ENOENT";
  }
}
eachLine(codex.stdout, (line) => {
  const { id, method, params } = line.includes("requestApproval") ? JSON.parse(line) : {};
  const isCommand = method === "item/commandExecution/requestApproval" && (params.kind ?? "command") === "command";
  if (isCommand && !handsOver(params.command)) send({ id, result: { decision: "decline" } });
  else process.stdout.write(line + "\\n");
});
`;
