import { hash } from "node:crypto";
import type { Bench } from "./bench/bench.ts";
import { openJournal } from "./journal.ts";
import { refusal } from "./refusal.ts";
import type { Run, Trial } from "./results.ts";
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
  bench: Bench,
  tasks: Task[],
  options: RunOptions,
  deliver: (run: Run) => Promise<Result>,
): Promise<Result | undefined> {
  const { repeat, shard, agent = "builtin", onProgress } = options;
  const model = await nameModel(bench, tasks, options);
  const setUp = [agent, model, repeat, bench.fingerprint, options.grader, options.network];
  const plan = digest([tasks.map(({ name, fingerprint }) => [name, fingerprint]), setUp]);
  const scripts = bench.script && tasks.map(({ scripted }) => scripted);
  const key = digest([plan, shard, scripts]);
  using journal = openJournal(bench.person, key);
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
      const trial = await runTrial(bench, slot.task, slot.repetition, { ...options, signal });
      if (signal.aborted) return;

      await journal.add(trial);
      slot.trial = trial;
      onProgress({ done: ++done, total, trial });
    }
  }

  async function spread(waiting: Slot[], lanes: number): Promise<void> {
    const queue = waiting.values();
    await Promise.all(Array.from({ length: lanes }, () => work(queue).catch((error) => broken.abort(error))));
  }

  // That fault kills every other agent's process too, so such a trial runs alone.
  const { alone = [], together = [] } = Object.groupBy(open, ({ task }) =>
    task.fault?.kind === "kill_agent" ? "alone" : "together",
  );
  await spread(together, options.concurrency);
  await spread(alone, 1);
  if (options.signal.aborted) return undefined;
  broken.signal.throwIfAborted();

  const trials = slots.flatMap(({ trial }) => trial ?? []);
  const shards = { done: [shard.index], of: shard.of };
  const result = await deliver({ format: 1, agent, model, scripted: Boolean(bench.script), plan, shards, trials });
  await journal.clear();
  return result;
}

/** Also finds out, before anything is spent, whether the agent and the models can be used. */
async function nameModel(
  { host, script }: Bench,
  tasks: Task[],
  { agent, model, grader }: RunOptions,
): Promise<string> {
  const unscripted = script && tasks.find(({ scripted }) => !scripted[script]);
  if (unscripted) throw refusal(`The task ${unscripted.name} has no scripted ${script} run.`);
  if (grader) await host.models.resolve(grader, { checkOnly: true });

  const { id, extra } = await host.conversations.create({ agent, model });
  await host.conversations.remove(id);
  return `${extra.model.id}/${extra.model.useModel}`;
}

function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 16);
}
