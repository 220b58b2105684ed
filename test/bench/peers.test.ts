import { expect, test } from "vitest";
import { MEASURES, type Measure } from "../../bench/peers/measures.ts";
import { judge } from "../../bench/peers/report.ts";
import { Site } from "../../bench/peers/site.ts";
import { setUpBelay } from "../../bench/peers/subjects/belay.ts";
import { bash } from "../../src/testkit/model-server/script.ts";
import { startModelServer } from "../../src/testkit/model-server/server.ts";

const { deltas, shell } = MEASURES as Record<"deltas" | "shell", Measure>;

test("a sample counts only if the product did the work", async () => {
  await using model = await startModelServer();
  await using site = new Site(model);
  const belay = await setUpBelay(site);

  expect(await deltas.take(belay, site)).toBeGreaterThan(0);
  await site.endPrograms();

  const withoutRunning = { ...belay, shell: (command: string) => bash(`true # ${command}`) };
  await expect(shell.take(withoutRunning, site)).rejects.toThrow('Call 1 did not give "9973"');
});

test("each target is held against the medians of its own peer", () => {
  const measure = { ...shell, targets: { pi: 1.2, dsh: 0.4 } };
  const samples = { belay: [11, 90, 12], pi: [10, 10, 1], dsh: [24, 25, 26] };

  expect(judge(measure, ["belay", "pi"], samples)).toEqual({
    row: "| A shell round | 12.0 ms (11.0–90.0) | 10.0 ms (1.0–10.0) | 1.20 × Pi (≤ 1.2: met) |",
    missed: false,
  });
  expect(judge(measure, ["belay", "pi", "dsh"], samples)).toEqual({
    row: expect.stringContaining("0.48 × DeepSeek Harness (≤ 0.4: MISSED)"),
    missed: true,
  });
});
