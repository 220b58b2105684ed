/**
 * Plays aionrs, from a description of its protocol: `spec` as published, `actual` as release 0.2.10 is said to behave.
 * It asks its model over HTTP and really runs its tools. What it is told goes to .aionrs/heard.jsonl.
 * It is copied out of the repository to run, so it imports only Node.
 */
import { execFile } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";

const text = { type: "string" } as const;
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    "json-stream": { type: "boolean" },
    provider: text,
    model: text,
    "base-url": text,
    "project-dir": text,
    resume: text,
  },
});
const spec = positionals[0] === "spec";

const CATEGORIES = { Read: "info", Write: "edit", Edit: "edit", ExecCommand: "exec" };
const TOOLS = {
  Read: ({ file_path }) => readFileSync(file_path, "utf8"),
  Write: ({ file_path, content }) => save(file_path, content),
  Edit: ({ file_path, old_string, new_string }) =>
    save(file_path, readFileSync(file_path, "utf8").replace(old_string, new_string)),
  ExecCommand: ({ cmd }) =>
    new Promise((resolve, reject) => {
      execFile("sh", ["-c", cmd], (error, output) => (error ? reject(error) : resolve(output)));
    }),
};

const id = flags.resume ?? crypto.randomUUID();
const stateFile = `.aionrs/sessions/sessions/${id}/state.json`;
const answers = new Map();
let mode = "default";
let turn: string | undefined;

function save(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return `Saved ${path}`;
}

const emit = (type, fields = {}) => process.stdout.write(`${JSON.stringify({ type, ...fields })}\n`);
const info = (message) => emit("info", { msg_id: spec ? (turn ?? "") : "", message });
const hear = (record) => appendFileSync(".aionrs/heard.jsonl", `${JSON.stringify(record)}\n`);
const capabilities = () => ({ tool_approval: true, modes: ["default", "auto_edit", "yolo"], current_mode: mode });

function complain(code, message) {
  const error = { code: spec ? code : "engine_error", message, retryable: false };
  emit("error", spec ? { msg_id: turn ?? null, error } : { error });
}

async function askModel() {
  const tools = Object.keys(TOOLS).map((name) => ({ type: "function", function: { name } }));
  const response = await fetch(`${flags["base-url"]}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.API_KEY}` },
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
  if (category === "info" || mode === "yolo" || (mode === "auto_edit" && category === "edit")) return undefined;

  emit("tool_request", { msg_id: turn, call_id, tool: { name, category, args: JSON.parse(args), description: name } });
  return new Promise((resolve) => answers.set(call_id, resolve));
}

async function runCall({ id: call_id, function: { name, arguments: args } }, denial) {
  const about = { msg_id: turn, call_id, tool_name: name };
  if (denial !== undefined) {
    emit("tool_cancelled", { ...about, reason: denial });
    return denial;
  }

  emit("tool_running", about);
  const [status, output] = await Promise.try(() => TOOLS[name](JSON.parse(args))).then(
    (result) => ["success", result],
    (error) => ["error", error.message],
  );
  const shape = spec && name === "Edit" ? { output_type: "diff", metadata: {} } : { output_type: "text" };
  emit("tool_result", { ...about, status, output, ...shape });
  info(`[${name} ${status}] ${output}`);
  return output;
}

async function work(content) {
  emit("stream_start", { msg_id: turn });
  if (content.includes("[noise]")) {
    process.stdout.write('not JSON\n{"type":"novelty"}\n');
    complain("tool_error", "only a warning");
  }
  session.messages.push({ role: "user", content });

  for (;;) {
    const message = await askModel();
    const calls = message.tool_calls;
    save(stateFile, JSON.stringify(session));
    const upFront = spec ? await Promise.all(calls.map(request)) : [];

    const results = [];
    for (const [index, call] of calls.entries()) {
      info(`Tool call: ${call.function.name}`);
      const content = await runCall(call, spec ? upFront[index] : await request(call));
      results.push({ role: "tool", tool_call_id: call.id, content });
    }
    session.messages.push(message, ...results);
    save(stateFile, JSON.stringify(session));
    if (calls.length === 0) return;
  }
}

async function takeTurn({ msg_id, content }) {
  turn = msg_id;
  let usage = { input_tokens: 0, output_tokens: 0 };
  try {
    if (content === "/help") info("Commands: /help, /context");
    else usage = await work(content).then(() => session.usage);
  } catch (error) {
    complain("provider_error", error.message);
  }
  turn = undefined;
  emit("stream_end", { msg_id, usage });
}

function obey(command) {
  hear(command);
  const { type } = command;
  if (type === "message" && !turn) void takeTurn(command);
  if (type === "ping") emit("pong");
  if (type === "tool_approve") answers.get(command.call_id)?.();
  if (type === "tool_deny") answers.get(command.call_id)?.(command.reason ?? "");
  if (type === "stop" && !spec) process.exit(0);
  if (type === "stop" && turn) emit("stream_end", { msg_id: turn });
  if (type === "set_mode") mode = command.mode;
  if (type === "set_mode" || type === "set_config") info("Settings changed");
  if (type === "set_config" || (type === "set_mode" && !spec)) emit("config_changed", { capabilities: capabilities() });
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
  if (spec) complain("config_error", `No session ${id}`);
  else console.error(`Error: no session ${id}`);
  process.exit(1);
}

const fresh = { messages: [], usage: { input_tokens: 0, output_tokens: 0 } };
const session = flags.resume ? JSON.parse(readFileSync(stateFile, "utf8")) : fresh;
save(stateFile, JSON.stringify(session));
hear({ type: "launch", ...flags });
console.error("stand-in is up");
emit("ready", { version: spec ? "0.2.0" : "0.2.10", session_id: id, capabilities: capabilities() });
for await (const line of lines(process.stdin.setEncoding("utf8"))) obey(JSON.parse(line));
