import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

const LIMIT_MS = 60_000;

const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const names = { api: "openai-completions", provider: "rehearsal" };
const model = { ...names, id: "m", name: "m", input: ["text"], cost, contextWindow: 100_000, maxTokens: 1000 };
const parameters = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const tools = [{ name: "read", description: "Reads", parameters, sequential: false }];
const setup = { sessionId: "s", cwd: "/", model, thinking: "off", systemPrompt: "Help.", instructions: [], tools };

const reply = { ...names, role: "assistant", model: "m", usage: { ...cost, totalTokens: 0, cost }, timestamp: 0 };
const content = [{ type: "text", text: "Done." }];
const call = { type: "toolCall", id: "c", name: "read", arguments: { path: "a" } };

/** What the host says, each after the worker's next line. */
const LINES = [
  { type: "request", id: 1, method: "open", params: { session: "s", setup, leafId: null } },
  { type: "request", id: 2, method: "run", params: { session: "s", input: { kind: "message", text: "Read a." } } },
  { type: "reply", id: 1, result: { ...reply, content: [call], stopReason: "toolUse" } },
  { type: "reply", id: 2, result: { content, isError: false } },
  { type: "reply", id: 3, result: { ...reply, content, stopReason: "stop" } },
];

/**
 * Takes a built worker through one fixed turn, so that it leaves its compiled code in its folder. No text of a model or
 * a user has a part in that code.
 * @param {string} folder
 * @returns {Promise<void>}
 */
export async function rehearseWorker(folder) {
  const worker = spawn(process.execPath, [join(folder, "main.js"), "--write-cache"], {
    env: { HOME: "/nonexistent", PI_OFFLINE: "1" },
    stdio: ["pipe", "pipe", "inherit"],
    timeout: LIMIT_MS,
  });
  const ended = once(worker, "close");
  const answers = createInterface(worker.stdout)[Symbol.asyncIterator]();
  // Its exit code tells of an early end.
  worker.stdin.on("error", () => {});

  for (const line of LINES) {
    worker.stdin.write(`${JSON.stringify(line)}\n`);
    const { value = "" } = await answers.next();
    if (value.includes('"error"')) console.error(`The worker's rehearsal went wrong: ${value}`);
  }
  worker.stdin.end();

  const [code, signal] = await ended;
  if (code !== 0) throw new Error(`it ended with ${code ?? signal} in its rehearsal`);
}
