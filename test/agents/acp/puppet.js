// An ACP agent that does as it is told: a message is JSON, a list of steps. It reports what came of them as its reply.
import { spawn, spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";

const state = `${process.env.HOME}/.puppet`;
const sessionId = "only";
const choices = (...ids) => ids.map((id) => ({ id, value: id, name: id }));
const models = (currentValue) => [
  { id: "model", name: "Model", category: "model", type: "select", currentValue, options: choices("small", "large") },
];
const session = {
  modes: { currentModeId: "bypassPermissions", availableModes: choices("default", "plan", "bypassPermissions") },
  configOptions: models("small"),
};
const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));

const update = (client, update) => client.notify("session/update", { sessionId, update });
const say = (client, text) => update(client, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

/** Those of the latest session. */
let servers = [];

const steps = {
  async mcp(_, { server, ...call }) {
    const { Client } = await import("@modelcontextprotocol/client");
    const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
    const { command, args } = servers.find(({ name }) => name === server);
    const client = new Client({ name: "puppet", version: "1" });
    await client.connect(new StdioClientTransport({ command, args }));
    const result = call.name ? await client.callTool(call) : await client.listTools();
    await client.close();
    return call.name ? result.content[0].text : result.tools.map(({ name }) => name).join();
  },
  update,
  call: (client, call) => update(client, { sessionUpdate: "tool_call", title: "A call", ...call }),
  end: (client, toolCallId) => update(client, { sessionUpdate: "tool_call_update", toolCallId, status: "completed" }),
  async ask(client, toolCall) {
    const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
    return outcome.optionId ?? outcome.outcome;
  },
  read: async (client, request) => (await client.request("fs/read_text_file", { sessionId, ...request })).content,
  write: async (client, request) => void (await client.request("fs/write_text_file", { sessionId, ...request })),
  async run(client, request) {
    const terminal = { sessionId, ...(await client.request("terminal/create", { sessionId, ...request })) };
    const { exitCode } = await client.request("terminal/wait_for_exit", terminal);
    const { output } = await client.request("terminal/output", terminal);
    await client.request("terminal/release", terminal);
    return `${exitCode} ${output}`;
  },
  env: (_, name) => process.env[name] ?? "unset",
  peek: async (_, path) => readFileSync(path, "utf8"),
  shell: async (_, script) => spawnSync("sh", ["-c", script], { encoding: "utf8" }).stderr,
  bash(_, script) {
    const { status, stdout } = spawnSync("bash", ["-c", script], { encoding: "utf8" });
    return `${status} ${stdout}`;
  },
  leave: (_, script) => void spawn("sh", ["-c", script], { stdio: "ignore" }),
  crash: (_, words) => new Promise(() => process.stderr.write(words, () => process.exit(7))),
};

/** Given a model, it takes its steps from that instead. */
async function followModel(client, text) {
  const history = `${state}/history.jsonl`;
  const remember = (message) => appendFileSync(history, `${JSON.stringify(message)}\n`);
  const tools = ["write", "bash"].map((name) => ({
    type: "function",
    function: { name, parameters: { type: "object" } },
  }));

  for (remember({ role: "user", content: text }); ; ) {
    const messages = readFileSync(history, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const response = await fetch(`${process.env.MODEL_URL}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${process.env.MODEL_TOKEN}` },
      body: JSON.stringify({ model: "any", messages, tools }),
    }).catch(({ message, cause }) => Promise.reject(new Error(`${message}: ${cause}`)));
    const { message } = (await response.json()).choices[0];
    const [call] = message.tool_calls ?? [];
    if (!call) return say(client, message.content);

    const rawInput = JSON.parse(call.function.arguments);
    const kind = call.function.name === "write" ? "edit" : "execute";
    const answer = await steps.ask(client, { toolCallId: call.id, kind, rawInput });
    if (answer === "allow_once") await steps[kind === "edit" ? "write" : "run"](client, rawInput);
    await steps.end(client, call.id);
    remember(message);
    remember({ role: "tool", tool_call_id: call.id, content: answer });
    // As opencode and Qwen Code do.
    if (answer !== "allow_once") return;
  }
}

const handlers = {
  initialize: () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { loadSession: true, promptCapabilities: { image: true } },
    authMethods: [
      { id: "login", name: "Run puppet login" },
      { id: "key", name: "Set a key", type: "env_var", vars: [{ name: "PUPPET_KEY" }] },
    ],
  }),
  authenticate: () => rmSync(`${state}/signed-out`) ?? {},
  "session/new"({ client }) {
    if (existsSync(`${state}/signed-out`)) throw RequestError.authRequired();
    const availableCommands = [{ name: "tidy", description: "Tidies up" }];
    void update(client, { sessionUpdate: "available_commands_update", availableCommands });
    return { sessionId, ...session };
  },
  async "session/load"({ client }) {
    if (existsSync(`${state}/forgotten`)) throw RequestError.resourceNotFound(sessionId);
    await say(client, "Replayed");
    return session;
  },
  "session/set_mode": () => ({}),
  "session/set_config_option": ({ params }) => ({ configOptions: models(params.value) }),
  async "session/prompt"({ client, params }) {
    if (process.env.MODEL_URL)
      return followModel(client, params.prompt[0].text).then(() => ({ stopReason: "end_turn" }));

    const results = [];
    for (const step of JSON.parse(params.prompt[0].text.match(/^\[(\{.*)?\]$/gm)?.at(-1) ?? "[]")) {
      const [[name, given]] = Object.entries(step);
      results.push(await Promise.resolve(steps[name]?.(client, given)).catch((error) => `error: ${error.message}`));
    }
    await say(client, JSON.stringify(results.filter((result) => result !== undefined)));
    return { stopReason: "end_turn" };
  },
};

const app = agent({ name: "puppet" });
for (const [method, handle] of Object.entries(handlers)) {
  app.onRequest(method, (context) => {
    appendFileSync(`${state}/requests.jsonl`, `${JSON.stringify({ method, ...context.params })}\n`);
    servers = context.params.mcpServers ?? servers;
    return handle(context);
  });
}
app.connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
