/**
 * Plays aionrs 0.2.10, as far as CI needs it. The release gate runs the same cases against the real one.
 * It asks its model over HTTP and really runs its tools.
 * It is copied out of the repository to run, so it imports only Node.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { parseArgs } from "node:util";

const text = { type: "string" } as const;
const { values: flags } = parseArgs({
  options: {
    "json-stream": { type: "boolean" },
    provider: text,
    model: text,
    "base-url": text,
    "project-dir": text,
    resume: text,
  },
});

const settingsFile = `${flags["project-dir"] ?? "."}/.aionrs.toml`;
const settings = existsSync(settingsFile) ? readFileSync(settingsFile, "utf8") : "";
const setting = (name, usual) => JSON.parse(new RegExp(`^${name} = (.*)`, "m").exec(settings)?.[1] ?? "null") ?? usual;

const CATEGORIES = { Read: "info", Write: "edit", Edit: "edit", ExecCommand: "exec" };
const TOOLS = {
  Read({ file_path }) {
    const rows = readFileSync(file_path, "utf8").replace(/\n$/, "").split("\n");
    return rows.map((row, index) => `${String(index + 1).padStart(6)}\t${row}`).join("\n");
  },
  Write({ file_path, content }) {
    const action = existsSync(file_path) ? "Updated" : "Created";
    save(`${file_path}.tmp`, content);
    renameSync(`${file_path}.tmp`, file_path);
    return `${action} ${file_path}`;
  },
  Edit({ file_path, old_string, new_string }) {
    save(file_path, readFileSync(file_path, "utf8").replace(old_string, new_string));
    return `Edited ${file_path}`;
  },
  /** As with the real one, a command gets the stdin on which Belay speaks. */
  async ExecCommand({ cmd }) {
    const child = spawn("bash", ["-c", cmd], { stdio: ["inherit", "pipe", "pipe"] });
    const [[code], out, errors] = await Promise.all([
      once(child, "exit"),
      readAll(child.stdout),
      readAll(child.stderr),
    ]);
    const output = `Exit code: ${code}\nSTDOUT:\n${out}\nSTDERR:\n${errors}`;
    if (code !== 0) throw new Error(output);
    return output;
  },
};

const id = flags.resume ?? crypto.randomUUID();
const stateFile = `${setting("directory", ".aionrs/sessions")}/sessions/${id}/state.json`;
const answers = new Map();
let turn: string | undefined;

function save(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

const emit = (type, fields = {}) => process.stdout.write(`${JSON.stringify({ type, ...fields })}\n`);
const info = (message) => emit("info", { msg_id: "", message });
const capabilities = { tool_approval: true, modes: ["default", "auto_edit", "yolo"], current_mode: "default" };

async function askModel() {
  const tools = Object.keys(TOOLS).map((name) => ({ type: "function", function: { name } }));
  const response = await fetch(`${flags["base-url"]}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${setting("api_key", process.env.API_KEY)}` },
    body: JSON.stringify({ model: flags.model, messages: session.messages, tools, stream: true }),
  });
  if (!response.ok) throw new Error(`API error ${response.status}`);

  const message = { role: "assistant", content: "", tool_calls: [] };
  for await (const line of lines(response.body.pipeThrough(new TextDecoderStream()))) {
    if (!line.startsWith("data: {")) continue;
    const { error, usage, choices } = JSON.parse(line.slice("data: ".length));
    if (error) throw new Error(error.message);

    const { content, reasoning_content, tool_calls } = choices[0].delta;
    if (reasoning_content) emit("thinking", { msg_id: turn, text: reasoning_content });
    if (content) emit("text_delta", { msg_id: turn, text: content });
    message.content += content ?? "";
    message.tool_calls.push(...(tool_calls ?? []));
    session.usage.input_tokens += usage?.prompt_tokens ?? 0;
    session.usage.output_tokens += usage?.completion_tokens ?? 0;
  }
  return message;
}

/** Resolves with the reason if the call is denied. */
function request({ id: call_id, function: { name, arguments: args } }) {
  const category = CATEGORIES[name] ?? "exec";
  if (setting("auto_approve") || setting("allow_list", ["Read"]).includes(name)) return undefined;

  emit("tool_request", { msg_id: turn, call_id, tool: { name, category, args: JSON.parse(args), description: name } });
  return new Promise((resolve) => answers.set(call_id, resolve));
}

async function runCall({ id: call_id, function: { name, arguments: args } }, denial) {
  const about = { msg_id: turn, call_id, tool_name: name };
  if (denial !== undefined) {
    emit("tool_cancelled", { msg_id: turn, call_id, reason: denial });
    return `Tool denied: ${denial}`;
  }

  emit("tool_running", about);
  const [status, output] = await Promise.try(() => TOOLS[name](JSON.parse(args))).then(
    (result) => ["success", result],
    (error) => ["error", error.message],
  );
  emit("tool_result", { ...about, status, output, output_type: "text" });
  info(`[${name} ${status}] ${output}`);
  return output;
}

function remember(...messages) {
  session.messages.push(...messages);
  save(`${stateFile}.tmp`, JSON.stringify(session));
  renameSync(`${stateFile}.tmp`, stateFile);
}

async function work(content) {
  emit("stream_start", { msg_id: turn });
  remember({ role: "user", content });

  for (;;) {
    const message = await askModel();
    const calls = message.tool_calls;
    remember(message);

    const results = [];
    for (const call of calls) {
      info(`Tool call: ${call.function.name}`);
      results.push({ role: "tool", tool_call_id: call.id, content: await runCall(call, await request(call)) });
    }
    remember(...results);
    if (calls.length === 0) return;
  }
}

async function takeTurn({ msg_id, content }) {
  turn = msg_id;
  let usage = { input_tokens: 0, output_tokens: 0 };
  try {
    if (content === "/help") info("Available commands: /context, /help");
    else usage = await work(content).then(() => session.usage);
  } catch (error) {
    emit("error", { error: { code: "engine_error", message: error.message, retryable: false } });
  }
  turn = undefined;
  emit("stream_end", { msg_id, usage });
}

function obey(command) {
  const { type } = command;
  if (type === "message" && !turn) void takeTurn(command);
  if (type === "ping") emit("pong");
  if (type === "tool_approve") answers.get(command.call_id)?.();
  if (type === "tool_deny") answers.get(command.call_id)?.(command.reason ?? "");
  if (type === "stop") process.exit(0);
  if (type === "set_config") emit("config_changed", { capabilities });
}

async function* lines(source) {
  let rest = "";
  for await (const chunk of source) {
    const parts = (rest + chunk).split("\n");
    rest = parts.pop();
    yield* parts.filter(Boolean);
  }
}

if (flags.resume && !existsSync(stateFile)) {
  console.error(`Error: Session '${id}' not found`);
  process.exit(1);
}

const fresh = { messages: [], usage: { input_tokens: 0, output_tokens: 0 } };
const session = flags.resume ? JSON.parse(readFileSync(stateFile, "utf8")) : fresh;
remember();
emit("ready", { version: "0.2.10", session_id: id, capabilities });
for await (const line of lines(process.stdin.setEncoding("utf8"))) obey(JSON.parse(line));
