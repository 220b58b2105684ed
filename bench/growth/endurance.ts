import assert from "node:assert/strict";
import { say } from "../../src/testkit/model-server/script.ts";
import { Rig, type Row, round } from "./rig.ts";
import { callFor, wordsOf } from "./workloads.ts";

const TURNS = 2000;
const TURNS_PER_ROW = 400;
const TURNS_PER_WINDOW = 10;
/** Small enough that a long conversation is summarised several times. */
const CONTEXT_WINDOW = 64_000;

/** Each turn makes one call. Every ten turns the window is closed and another opened, on a new conversation or the same. */
export async function* endurance(conversations: "many" | "one"): AsyncGenerator<Row> {
  await using rig = await Rig.create(CONTEXT_WINDOW);
  rig.app.write({ "notes.txt": wordsOf(100).join(""), "count.txt": "" });
  await rig.serve();

  let done = 0;
  rig.answer("Work", ({ messages }) => (messages.at(-1)?.role === "tool" ? say(wordsOf(50)) : callFor(done)));
  let seat = await rig.seat();

  while (done < TURNS) {
    const start = performance.now();
    do {
      await seat.turn("Work");
      if (++done % TURNS_PER_WINDOW > 0) continue;
      await seat.window.close();
      seat = await rig.seat(conversations === "one" ? seat.id : undefined);
    } while (done % TURNS_PER_ROW > 0);

    const msPerTurn = round((performance.now() - start) / TURNS_PER_ROW);
    yield { turns: done, "ms a turn": msPerTurn, ...(await rig.holdings()) };
  }

  assert.equal(rig.count("events WHERE type = 'call.settled' AND data ->> 'state' = 'completed'"), TURNS);
  assert.equal(rig.app.read("count.txt").length, Math.floor(TURNS / 3));
}
