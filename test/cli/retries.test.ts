import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail } from "../../src/testkit/model-server/script.ts";

test("each retry is a line in a log and a countdown on a terminal, and a failure says how to retry", async () => {
  const down = fail(503, { error: { message: "Down \x1b[31mnow" } }, { "x-request-id": "req-7" });
  await using app = await startApp({
    script: [down, down, down, fail(429, { error: { message: "Slow down" } }, { "retry-after": "30" })],
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, models: [{ id: "m1" }], retry: { maxRetries: 2, firstDelayMs: 20 } } },
    }),
  });

  const { code, stdout, stderr } = await app.run(["Work"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).not.toContain("\x1b");
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^Retrying 1 of 2 in 1 s: .*Down/),
    expect.stringMatching(/^Retrying 2 of 2 in 1 s: .*Down/),
    expect.stringMatching(/^belay: .*Down.*request id req-7.* To retry: belay run --conversation \S+$/),
  ]);

  const again = app.spawn(stderr.split("To retry: belay ")[1].trim().split(" "), { terminal: true });
  await again.waitForOutput(/Retrying 1 of 2: .*Slow down/);
  await expect.poll(() => new Set(again.stdout.match(/ in \d+ s…/g)).size, { timeout: 20_000 }).toBeGreaterThan(1);
  again.type("\x03");
  expect((await again.waitForExit()).code).toBe(130);
  expect(app.model.requests).toHaveLength(4);
});
