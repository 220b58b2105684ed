import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";

test("a process left in a test's folders fails the clean-up, which still ends it", async () => {
  const app = await startApp();
  const stray = spawn("sleep", ["60"], { cwd: app.workspace });
  const exit = once(stray, "exit");

  await expect(app.close()).rejects.toThrow(`${stray.pid} sleep 60`);

  expect(await exit).toEqual([null, "SIGKILL"]);
  expect(existsSync(app.root)).toBe(false);
});
