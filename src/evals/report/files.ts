import { mkdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { decodeText } from "../../host/base/text.ts";
import { messageOf } from "../../protocol/failure.ts";
import { refusal } from "../refusal.ts";
import { Run } from "../results.ts";
import { toJunit } from "./junit.ts";
import { toPage } from "./page.ts";
import type { Report } from "./report.ts";

export async function writeReport(report: Report, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  await writeFileAtomic(join(folder, "report.json"), `${JSON.stringify(report, null, 2)}\n`);
  await writeFileAtomic(join(folder, "junit.xml"), toJunit(report));
  await writeFileAtomic(join(folder, "report.html"), toPage(report));
}

/** From a report.json, or the folder that holds one. */
export async function readRun(path: string): Promise<Run> {
  let value: unknown;
  try {
    const file = (await stat(path)).isDirectory() ? join(path, "report.json") : path;
    value = JSON.parse(decodeText(await readFile(file)));
  } catch (error) {
    throw refusal(`Cannot read the report ${path}: ${messageOf(error)}.`);
  }

  const { data } = Run.safeParse(value);
  if (!data) throw refusal(`${path} is not a report.json of belay eval.`);
  return data;
}

/** A missing shard is refused, since its failures would go unseen. */
export function mergeShards(runs: Run[]): Run {
  const [first] = runs as [Run];
  if (runs.some(({ plan, shards }) => plan !== first.plan || shards.of !== first.shards.of)) {
    throw refusal("These are not shards of one run: their tasks, options, settings or skills differ.");
  }

  const done = runs.flatMap(({ shards }) => shards.done).sort((one, other) => one - other);
  for (let index = 1; index <= first.shards.of; index++) {
    const times = done.filter((shard) => shard === index).length;
    if (times !== 1)
      throw refusal(`Shard ${index} of ${first.shards.of} is ${times === 0 ? "missing" : "there twice"}.`);
  }

  const trials = runs
    .flatMap((run) => run.trials)
    .sort((one, other) => one.task.localeCompare(other.task, "en") || one.repetition - other.repetition);
  return { ...first, shards: { ...first.shards, done }, trials };
}
