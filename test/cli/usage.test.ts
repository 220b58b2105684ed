import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, usage } from "../../src/testkit/model-server/script.ts";

test("a spent budget stops an unattended run and asks on a terminal, and belay usage adds it up", async () => {
  await using app = await startApp({
    script: () => reply(bash("printf x >> ran.txt"), usage(1000, 200)),
    config: { budgets: { conversation: { tokens: 1000 } } },
  });

  const unattended = await app.run(["Work", "--mode", "yolo"]);
  expect(unattended.code).toBe(1);
  expect(unattended.stderr.match(/has used 1,200 tokens of a budget of 1,000/g)).toHaveLength(1);
  expect(app.model.requests).toHaveLength(1);

  const run = app.spawn(["run", "--continue"], { terminal: true });
  await run.waitForOutput("Allow as much again? [y/N]");
  run.type("y\r");
  await run.waitForOutput("Allow as much again? [y/N]", 2);
  run.type("\r");
  expect((await run.waitForExit()).code).toBe(1);
  expect(run.text).toMatch(/ s · 2 requests · 2,400 tokens · context 1,200\n/);
  expect(app.read("ran.txt")).toBe("xx");

  const id = app.sql("SELECT id FROM conversations")[0].id;
  const [report, own, wrong] = await Promise.all([
    app.cli(["usage"]),
    app.cli(["usage", "--conversation", id, "--json"]),
    app.cli(["usage", "--days", "0"]),
  ]);
  expect(report.stdout).toMatch(/^local\/m1 +2 +2,000 +400 +0 +0 +2,400 +[\d.]+ s +\$0.00$/m);
  expect(JSON.parse(own.stdout).requests).toMatchObject([{ input: 1000 }, { output: 200 }]);
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("from 1 to 3660") });
});
