import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { describeCounts, runCrashTest } from "./crash/crash.ts";
import { checkAtRest, checkFinished } from "./crash/invariants.ts";
import { askFor, FILES, sensibleModel } from "./crash/job.ts";

test("twenty kills at random moments repeat no effect and lose no message", { timeout: 300_000 }, async () => {
  const counts = await runCrashTest("1", 20);
  console.info(describeCounts(counts));

  expect(Object.keys(counts.settlements), "No kill fell inside a call").not.toEqual([]);
});

test("the invariants notice a doubled, missing or unrecorded effect, a lost message and litter", async () => {
  await using app = await startApp({ script: sensibleModel, files: FILES });
  const job = { steps: [0, 1, 2], acknowledged: [] };
  const snapshot = await app.waitForEnd(await app.start(askFor(job.steps), { mode: "yolo" }));
  const check = (changes) => checkAtRest(app, { ...job, ...changes }, snapshot);
  await check();

  await expect(check({ acknowledged: ["never stored"] })).rejects.toThrow("is lost");
  expect(() => checkFinished(app, { ...job, steps: [0, 1, 2, 3] })).toThrow("Not every step");
  expect(() => checkFinished(app, { ...job, acknowledged: ["never heard"] })).toThrow("once in its history");

  for (const [files, complaint] of [
    [{ "appends.txt": "step_0_1\nstep_0_2\n" }, "happened twice"],
    [{ "appends.txt": "" }, "step_0_1 is completed in the ledger"],
    [{ "appends.txt": "step_0_1\nstep_3_1\n" }, "step_3_1 is absent in the ledger"],
    [{ "appends.txt": "step_0_1\n", ".belay-1.tmp": "" }, "temporary file"],
  ]) {
    app.write(files);
    await expect(check()).rejects.toThrow(complaint);
  }
});
