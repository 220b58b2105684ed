import { buffer } from "node:stream/consumers";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import type { Answer, Order } from "./exchange.ts";

// This process is confined by the sandbox. A thread parses, so that this one is free to enforce the limits.

const WATCH_MS = 25;

const input = await buffer(process.stdin);
const headerEnd = input.indexOf("\n");
const { job, limits }: Order = JSON.parse(input.toString("utf8", 0, headerEnd));
const bytes = new Uint8Array(input.subarray(headerEnd + 1));

// It holds for threads started from here on: no text of a file can become code.
setFlagsFromString("--disallow-code-generation-from-strings");

const thread = new Worker(new URL("./thread.js", import.meta.url), {
  workerData: { bytes, job, limits },
  transferList: [bytes.buffer],
  resourceLimits: { maxOldGenerationSizeMb: limits.memoryBytes / 2 ** 20 },
  // What a library prints must not mix with the answer.
  stdout: true,
});
thread.stdout.resume();

const answer = await new Promise<Answer>((resolve, reject) => {
  thread.on("message", resolve);
  thread.on("error", (error: NodeJS.ErrnoException) =>
    error.code === "ERR_WORKER_OUT_OF_MEMORY" ? resolve({ problem: "memory" }) : reject(error),
  );
  thread.on("exit", () => resolve({ problem: "broken" }));

  setTimeout(resolve, limits.timeMs, { problem: "time" });
  // Buffers lie outside the heap, where the thread's own limit does not see them.
  setInterval(() => process.memoryUsage.rss() > limits.memoryBytes && resolve({ problem: "memory" }), WATCH_MS);
});

void thread.terminate();
process.stdout.write(JSON.stringify(answer), () => process.exit());
