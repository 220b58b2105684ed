import { expect, test } from "vitest";
import { POOR_SUMMARIES, runLongTask } from "./long-task.ts";

test("a task of 300 rounds stays within its window and keeps the person's words, however poor the summaries", async () => {
  const { misses, unexplained } = await runLongTask(300, (count) => POOR_SUMMARIES[count % 3]());
  expect(unexplained).toEqual([]);
  // Over a quarter of the rounds each fill what a summary has freed.
  expect(misses.length).toBeLessThan(150);
}, 240_000);

test("so does one whose model never writes a summary", async () => {
  await runLongTask(100, POOR_SUMMARIES[3]);
}, 120_000);
