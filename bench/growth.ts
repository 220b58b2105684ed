// Measures the built product at the usual size and at ten times it, on Linux: npm run bench -- growth [SCENARIO...]
import { describeMachine } from "./figures.ts";
import { endurance } from "./growth/endurance.ts";
import { neighbour, slowClients } from "./growth/neighbour.ts";
import { Rig, type Row } from "./growth/rig.ts";
import { WORKLOADS, type Workload } from "./growth/workloads.ts";

const TARGET_LOOP_P99_MS = 50;

type Scenario = () => AsyncIterable<Row>;

const SCENARIOS: Record<string, Scenario> = {
  ...Object.fromEntries(Object.entries(WORKLOADS).map(([name, workload]) => [name, () => atBothSizes(workload)])),
  neighbour,
  "slow-clients": slowClients,
  turns: () => endurance("many"),
  "turns-in-one": () => endurance("one"),
};

async function* atBothSizes({ unit, sizes, prepare }: Workload): AsyncGenerator<Row> {
  for (const size of sizes) {
    await using rig = await Rig.create();
    const job = await prepare(rig, size);
    const figures = await rig.measure(job.run);
    await job.check();
    yield { [unit]: size, ...figures };
  }
}

function printLine(cells: (string | number)[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown !== undefined) {
  console.error(`There is no scenario "${unknown}". Use any of: ${Object.keys(SCENARIOS).join(", ")}.`);
  process.exit(2);
}

console.log(describeMachine());
for (const [name, scenario] of Object.entries(SCENARIOS)) {
  if (asked.length > 0 && !asked.includes(name)) continue;

  console.log(`\n${name}`);
  let rows = 0;
  for await (const row of scenario()) {
    if (rows++ === 0) printLine(Object.keys(row));
    printLine(Object.values(row));
    if (Number(row["loop p99 ms"]) >= TARGET_LOOP_P99_MS) process.exitCode = 1;
  }
}
