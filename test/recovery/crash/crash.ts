import { hash } from "node:crypto";
import { startApp } from "../../../src/testkit/app.ts";
import { startTelegram } from "../../../src/testkit/channels/telegram.ts";
import { extension, install } from "../../extensions/bench.ts";
import { FILES, sensibleModel } from "./job.ts";
import { Round } from "./round.ts";

/** A new home now and then keeps the history, and so each kill, small. */
const KILLS_PER_ROUND = 20;
/** One round in so many has an extension, whose process is a second victim. */
const ROUNDS_PER_EXTENSION = 10;
/** After the other kills, the next one falls on the work that is being taken up again. */
const SHARE_OF_RESTS = 0.12;

const TABLES = {
  victims: "What was killed",
  moments: "What the host was in the middle of",
  settlements: "How the calls in flight were settled",
  answers: "How cards were answered",
  repeats: "What else was done",
};

/** Throws at the first broken invariant. The seed fixes the dice, though not how the processes are scheduled. */
export async function runCrashTest(seed, kills, onKill = () => {}) {
  const counts = Object.fromEntries(Object.keys(TABLES).map((table) => [table, {}]));
  const tally = (table, key) => {
    counts[table][key] = (counts[table][key] ?? 0) + 1;
  };

  let draws = 0;
  const random = () => hash("sha256", `${seed} ${draws++}`, "buffer").readUInt32BE() / 2 ** 32;

  for (let done = 0; done < kills; ) {
    const hasExtension = (done / KILLS_PER_ROUND) % ROUNDS_PER_EXTENSION === 1;
    await using chat = hasExtension ? undefined : await startTelegram();
    await using app = await startApp({ script: sensibleModel, files: FILES });
    if (hasExtension) install(app, { "idle.ts": extension("") });
    await app.serve();
    const round = new Round(app, chat, random, tally);
    await round.person.setUp();

    const last = Math.min(kills, done + KILLS_PER_ROUND);
    while (done < last) {
      done++;
      try {
        await round.killOnce();
        if (random() < SHARE_OF_RESTS || done === last) await round.finish();
      } catch (error) {
        const message = `Kill ${done} of seed ${seed}: ${error.message}`;
        // Printed now, since a failure of the clean-up that follows would hide it.
        console.error(message);
        throw new Error(message, { cause: error });
      }
      onKill(done);
    }
  }
  return counts;
}

export function describeCounts(counts) {
  const rows = (table) =>
    Object.keys(table)
      .sort()
      .map((key) => `${String(table[key]).padStart(6)}  ${key}`);
  return Object.entries(TABLES)
    .flatMap(([table, title]) => [title, ...rows(counts[table])])
    .join("\n");
}
