// Measures Belay beside its peers, against one scripted model server: npm run bench -- --help
import { setTimeout as delay } from "node:timers/promises";
import { Command, InvalidArgumentError } from "commander";
import { startModelServer } from "../src/testkit/model-server/server.ts";
import { describeMachine } from "./figures.ts";
import { MEASURES, type Measure, type Peer, rehearse } from "./peers/measures.ts";
import { heading, judge, type Name, type Samples, TITLES } from "./peers/report.ts";
import { MODEL, Site } from "./peers/site.ts";
import type { SetUp, Subject } from "./peers/subject.ts";
import { setUpBelay } from "./peers/subjects/belay.ts";
import { setUpDsh } from "./peers/subjects/dsh.ts";
import { setUpOpencode } from "./peers/subjects/opencode.ts";
import { setUpPi } from "./peers/subjects/pi.ts";

const SAMPLE_LIMIT_MS = 120_000;
const PEERS: Record<Peer, SetUp> = { pi: setUpPi, dsh: setUpDsh, opencode: setUpOpencode };

interface Entrant {
  name: Name;
  subject: Subject;
  site: Site;
}

function listOf(known: string[]): (text: string) => string[] {
  return (text) => {
    const names = text === "none" ? [] : [...new Set(text.split(","))];
    if (names.every((name) => known.includes(name))) return names;
    throw new InvalidArgumentError(`Use none, or some of ${known.join(",")}.`);
  };
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,2}$/.test(text)) throw new InvalidArgumentError("Use a number from 1 to 999.");
  return Number(text);
}

/** Does one piece of work with a product, and leaves neither a process nor a part of the script behind. */
async function attempt<Result>(
  { name, subject, site }: Entrant,
  work: (subject: Subject, site: Site) => Promise<Result>,
): Promise<Result> {
  const overdue = delay(SAMPLE_LIMIT_MS, undefined, { ref: false }).then(() => {
    throw new Error(`It took more than ${SAMPLE_LIMIT_MS / 1000} s.`);
  });
  try {
    const result = await Promise.race([work(subject, site), overdue]);
    if (site.model.steps.length > 0) throw new Error("It did not make all the requests that it should have.");
    return result;
  } catch (error) {
    throw new Error(`${TITLES[name]} did not do the work.`, { cause: error });
  } finally {
    await site.endPrograms();
    site.model.requests.length = 0;
  }
}

/** The products take turns, and each round begins with another, so that a busy moment of the machine hits all alike. */
async function sample(measure: Measure, entrants: Entrant[], rounds: number): Promise<Samples> {
  const samples: Samples = {};
  for (let round = 0; round < rounds; round++) {
    const first = round % entrants.length;
    for (const entrant of [...entrants.slice(first), ...entrants.slice(0, first)]) {
      samples[entrant.name] = [...(samples[entrant.name] ?? []), await attempt(entrant, measure.take)];
    }
  }
  return samples;
}

const options = new Command("npm run bench --")
  .description("Measures Belay beside its peers, which are installed into the cache folder when first named.")
  .option("--measures <names>", "with commas between", listOf(Object.keys(MEASURES)), Object.keys(MEASURES))
  .option("--peers <names>", "with commas between, or none", listOf(Object.keys(PEERS)), Object.keys(PEERS))
  .option("--samples <count>", "of each measure, for each product", parseCount, 5)
  .parse()
  .opts<{ measures: string[]; peers: Peer[]; samples: number }>();

await using model = await startModelServer([], { models: [MODEL] });
await using sites = new AsyncDisposableStack();
const names: Name[] = ["belay", ...options.peers];
const entrants: Entrant[] = [];
for (const name of names) {
  const site = sites.use(new Site(model));
  const entrant = { name, site, subject: await (name === "belay" ? setUpBelay : PEERS[name])(site) };
  await attempt(entrant, rehearse);
  entrants.push(entrant);
}

console.log(entrants.map(({ name, subject }) => `${TITLES[name]} ${subject.version}`).join(", "));
console.log(`${describeMachine()}. Medians of ${options.samples}, with the lowest and the highest.\n`);
console.log(heading(names));
for (const [name, measure] of Object.entries(MEASURES)) {
  if (!options.measures.includes(name)) continue;
  const { row, missed } = judge(measure, names, await sample(measure, entrants, options.samples));
  console.log(row);
  if (missed) process.exitCode = 1;
}
