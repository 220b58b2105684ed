import { hash } from "node:crypto";
import { startApp } from "../../../src/testkit/app.ts";
import { extension, install } from "../../extensions/bench.ts";
import { FILES, sensibleModel } from "./job.ts";
import { Round } from "./round.ts";

/** A new home now and then keeps the history, and so each kill, small. */
const KILLS_PER_ROUND = 20;
/** One round in so many has an extension, whose process is a second victim. */
const ROUNDS_PER_EXTENSION = 6;

/** Throws at the first broken invariant. The seed fixes every choice, though not how the processes are scheduled. */
export async function runCrashTest(seed, kills, onKill = () => {}) {
  const counts = { phases: {}, settlements: {} };
  const tally = (table, key) => {
    counts[table][key] = (counts[table][key] ?? 0) + 1;
  };

  let draws = 0;
  const random = () => hash("sha256", `${seed} ${draws++}`, "buffer").readUInt32BE() / 2 ** 32;

  for (let done = 0; done < kills; ) {
    await using app = await startApp({ script: sensibleModel, files: FILES });
    if ((done / KILLS_PER_ROUND) % ROUNDS_PER_EXTENSION === 1) install(app, { "idle.ts": extension("") });
    await app.serve();
    const { id } = await app.api.createConversation({ body: { workspace: app.workspace, mode: "yolo" } });
    const round = new Round(app, id, random, tally);

    const last = Math.min(kills, done + KILLS_PER_ROUND);
    while (done < last) {
      done++;
      try {
        await round.killOnce();
        // Otherwise the next kill falls on the continued turn itself.
        if (random() < 0.75 || done === last) await round.finish();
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

export function describeCounts({ phases, settlements }) {
  const rows = (table) =>
    Object.keys(table)
      .sort()
      .map((key) => `${String(table[key]).padStart(6)}  ${key}`);
  return ["Where the kills fell", ...rows(phases), "How the calls in flight were settled", ...rows(settlements)].join(
    "\n",
  );
}
