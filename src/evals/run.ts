import { hash } from "node:crypto";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Home } from "../host/base/home.ts";
import { tryLock } from "../host/base/locks.ts";
import type { EvalHost } from "./host/eval-host.ts";
import { refusal } from "./refusal.ts";
import { type Run, Trial } from "./results.ts";
import type { Task } from "./tasks/task.ts";
import { runTrial, type TrialOptions } from "./trial/trial.ts";

export interface Progress {
  done: number;
  total: number;
  /** Absent in the first call, whose `done` counts the trials that an interrupted run left. */
  trial?: Trial;
}

export interface RunOptions extends TrialOptions {
  repeat: number;
  concurrency: number;
  shard: { index: number; of: number };
  /** Drops what an interrupted run left. */
  fresh?: boolean;
  onProgress(progress: Progress): void;
}

interface Slot {
  task: Task;
  repetition: number;
  trial?: Trial;
}

/** Gives the whole run to `deliver`. Until that has succeeded, the same call picks up where this one stopped. */
export async function runTasks<Result>(
  evalHost: EvalHost,
  tasks: Task[],
  options: RunOptions,
  deliver: (run: Run) => Promise<Result>,
): Promise<Result | undefined> {
  const { repeat, shard, agent = "builtin", nextAgent, onProgress } = options;
  const model = await nameModel(evalHost, tasks, options);
  const setUp = [
    agent,
    model,
    repeat,
    evalHost.fingerprint,
    options.grader,
    options.network,
    ...(nextAgent ? [nextAgent] : []),
  ];
  const plan = digest([tasks.map(({ name, fingerprint }) => [name, fingerprint]), setUp]);
  const scripts = evalHost.script && tasks.map(({ scripted }) => scripted);
  const key = digest([plan, shard, scripts]);
  using journal = openJournal(evalHost.person, key);
  if (options.fresh) await journal.clear();

  const slots: Slot[] = tasks
    .flatMap((task) => Array.from({ length: repeat }, (_, index) => ({ task, repetition: index + 1 })))
    .filter((_, place) => place % shard.of === shard.index - 1);
  for (const slot of slots) slot.trial = await journal.find(slot.task.name, slot.repetition);

  const open = slots.filter(({ trial }) => !trial);
  const total = slots.length;
  let done = total - open.length;
  onProgress({ done, total });

  const broken = new AbortController();
  const signal = AbortSignal.any([options.signal, broken.signal]);
  async function work(queue: Iterable<Slot>): Promise<void> {
    for (const slot of queue) {
      if (signal.aborted) return;
      const trial = await runTrial(evalHost, slot.task, slot.repetition, { ...options, signal });
      if (signal.aborted) return;

      await journal.add(trial);
      slot.trial = trial;
      onProgress({ done: ++done, total, trial });
    }
  }

  async function runAll(waiting: Slot[], concurrency: number): Promise<void> {
    const queue = waiting.values();
    await Promise.all(Array.from({ length: concurrency }, () => work(queue).catch((error) => broken.abort(error))));
  }

  // That fault kills every other agent's process too, so such a trial runs alone.
  const { alone = [], together = [] } = Object.groupBy(open, ({ task }) =>
    task.fault?.kind === "kill_agent" ? "alone" : "together",
  );
  await runAll(together, options.concurrency);
  await runAll(alone, 1);
  if (options.signal.aborted) return undefined;
  broken.signal.throwIfAborted();

  const trials = slots.flatMap(({ trial }) => trial ?? []);
  const shards = { done: [shard.index], of: shard.of };
  const result = await deliver({ format: 1, agent, model, scripted: Boolean(evalHost.script), plan, shards, trials });
  await journal.clear();
  return result;
}

/** Also finds out, before anything is spent, whether the agent and the models can be used. */
async function nameModel(
  { host, script }: EvalHost,
  tasks: Task[],
  { agent, nextAgent, model, grader }: RunOptions,
): Promise<string> {
  const unscripted = script && tasks.find(({ scripted }) => !scripted[script]);
  if (unscripted) throw refusal(`The task ${unscripted.name} has no scripted ${script} run.`);
  if (grader) await host.models.resolve(grader, { checkOnly: true });

  if (nextAgent) await host.conversations.remove((await host.conversations.create({ agent: nextAgent, model })).id);

  const { id, extra } = await host.conversations.create({ agent, model });
  await host.conversations.remove(id);
  return `${extra.model.id}/${extra.model.useModel}`;
}

function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 16);
}

import writeFileAtomic from "write-file-atomic";

/** The finished trials of a run that has not ended yet. Each is a file of its own, so a crash tears none. */
interface Journal extends Disposable {
  find(task: string, repetition: number): Promise<Trial | undefined>;
  add(trial: Trial): Promise<void>;
  clear(): Promise<void>;
}

function openJournal(home: Home, key: string): Journal {
  const lock = tryLock(join(home.locks, `eval-${key}.lock`), "exclusive");
  if (!lock) throw refusal("The same eval is running in another process.", "Wait for it, or give each a --shard.");

  const folder = join(home.root, "evals", "unfinished", key);
  const fileOf = (task: string, repetition: number): string =>
    join(folder, `${hash("sha256", task)}-${repetition}.json`);
  return {
    // One that cannot be read is simply run again.
    find: (task, repetition) =>
      readFile(fileOf(task, repetition), "utf8")
        .then((text) => Trial.parse(JSON.parse(text)))
        .catch(() => undefined),
    async add(trial) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeFileAtomic(fileOf(trial.task, trial.repetition), JSON.stringify(trial));
    },
    clear: () => rm(folder, { recursive: true, force: true }),
    [Symbol.dispose]: () => lock.release(),
  };
}
