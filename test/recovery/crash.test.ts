import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { describeCounts, runCrashTest } from "./crash/crash.ts";
import { checkAtRest } from "./crash/invariants.ts";
import { FILES, sensibleModel } from "./crash/job.ts";
import { Round } from "./crash/round.ts";

test("twenty kills at random moments repeat nothing, and lose nothing", { timeout: 300_000 }, async () => {
  const counts = await runCrashTest("1", 20);
  console.info(describeCounts(counts));

  expect(Object.keys(counts.moments).length, "The kills fell in too few places").toBeGreaterThan(4);
});

test("the invariants notice a doubled, missing or unrecorded effect, what is lost, and litter", async () => {
  await using app = await startApp({ script: sensibleModel, files: FILES });
  await app.serve();
  const round = new Round(
    app,
    undefined,
    () => 0,
    () => {},
  );
  const { person } = round;
  await person.setUp();
  await round.finish();
  const check = (changes) => checkAtRest({ ...person, ...changes });

  for (const [changes, complaint] of [
    [{ given: { ...person.given, api: ["never stored"] } }, "is lost"],
    [{ given: { ...person.given, webhook: ["never stored"] } }, "is dropped"],
    [{ given: { ...person.given, chat: ["never heard"] } }, "once in its history"],
    [{ cards: new Map([["never stored", { accepted: 0 }]]) }, "A wait is lost"],
    [{ dueTimes: [1] }, "The firing of 1 is dropped"],
    [{ steps: [0, 1] }, "Not every step"],
  ]) {
    await expect(check(changes)).rejects.toThrow(complaint);
  }

  for (const [files, complaint] of [
    [{ "appends.txt": "step_0_1\nstep_0_2\n" }, "happened twice"],
    [{ "appends.txt": "" }, "step_0_1 is completed in the ledger"],
    [{ "appends.txt": "step_0_1\nstep_3_1\n" }, "step_3_1 is absent in the ledger"],
    [{ "appends.txt": "step_0_1\n", ".belay-1.tmp": "" }, "temporary file"],
  ]) {
    app.write(files);
    await expect(check()).rejects.toThrow(complaint);
  }
  person.reader.close();
});
