import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { startEvalHost } from "../src/evals/host/eval-host.ts";
import { loadTasks } from "../src/evals/tasks/load.ts";
import type { Task } from "../src/evals/tasks/task.ts";
import { runTrial } from "../src/evals/trial/trial.ts";
import { cleanEnvironment, makeFolders, writeFiles } from "../src/testkit/folders.ts";
import { installModel } from "./real-model/install.ts";
import { type Outcome, suitsPi, tryInPi } from "./real-model/pi.ts";
import { MODEL, SERVERS } from "./real-model/servers.ts";

// The golden tasks on a real model, in Belay and in Pi: npm run bench -- tasks --help

const ROOT = join(import.meta.dirname, "..");
const LIMITS = { contextWindow: 8192, maxTokens: 200, maxSteps: 5 };

const command = new Command("npm run bench -- tasks")
  .argument("[tasks...]", "only the tasks of these names")
  .option("--agents <names...>", "belay, pi or both", ["belay", "pi"])
  .option("--transcripts <file>", "add each trial to this file, as a line of JSON")
  .parse();
const { agents, transcripts } = command.opts<{ agents: string[]; transcripts?: string }>();

// Those with the same tools run together, so that the server reads their descriptions once.
const tasks = (await loadTasks(join(ROOT, "evals")))
  .filter(({ name }) => command.args.length === 0 || command.args.includes(name))
  .sort((a, b) => String(a.tools).localeCompare(String(b.tools)));

await using server = await SERVERS.ollama(await installModel(), LIMITS.contextWindow);
using cleanUp = new DisposableStack();
const folders = makeFolders();
cleanUp.defer(() => rmSync(folders.root, { recursive: true, force: true }));

const { maxTokens, maxSteps } = LIMITS;
const ollama = { baseUrl: server.origin, idleTimeoutSeconds: 3600, models: [{ id: MODEL, maxTokens }] };
writeFiles(folders.home, { "config.json": JSON.stringify({ routes: { ollama }, limits: { maxSteps } }) });
await using evalHost = await startEvalHost({ env: cleanEnvironment(folders), distFolder: join(ROOT, "dist") });

async function tryInBelay(task: Task): Promise<Outcome> {
  // The count of replies is the limit, since time would measure the machine.
  const untimed = { ...task, budget: { seconds: 86_400 } };
  const trial = await runTrial(evalHost, untimed, 1, { signal: new AbortController().signal });
  return { ...trial, tokens: trial.metrics.tokens ?? 0 };
}

for (const agent of agents) {
  const outcomes: Outcome[] = [];

  for (const task of agent === "pi" ? tasks.filter(suitsPi) : tasks) {
    const outcome = await (agent === "pi"
      ? tryInPi(evalHost, task, { ...LIMITS, origin: server.origin })
      : tryInBelay(task));
    outcomes.push(outcome);
    console.log(`${agent}  ${task.name}: ${outcome.passed ? "passed" : "failed"}, ${outcome.tokens} tokens`);
    if (transcripts) appendFileSync(transcripts, `${JSON.stringify({ agent, task: task.name, ...outcome })}\n`);
  }

  const completed = outcomes.filter(({ passed }) => passed).length;
  const tokens = outcomes.reduce((sum, outcome) => sum + outcome.tokens, 0);
  console.log(`${agent} completed ${completed} of ${outcomes.length} tasks, with ${tokens} tokens.\n`);
}
