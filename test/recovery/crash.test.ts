import { expect, test } from "vitest";
import { describeCounts, runCrashTest } from "./crash/crash.ts";

test("twenty kills at random moments repeat no effect and lose no message", { timeout: 300_000 }, async () => {
  const counts = await runCrashTest("1", 20);
  console.info(describeCounts(counts));

  expect(Object.keys(counts.settlements), "No kill fell inside a call").not.toEqual([]);
});
