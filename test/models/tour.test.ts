import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";

/** Starts the tour with no model set up, and follows its advice to always allow reads, so the edit asks next. */
async function reachEdit(app) {
  await app.serve();
  const { id, extra } = await app.api.startTour();
  const config = join(extra.workspace, "config/service.conf");

  async function nextApproval(previous?) {
    const isNew = ({ approvals }) => approvals[0] && approvals[0].id !== previous?.id;
    return (await app.waitForSnapshot(id, isNew)).approvals[0];
  }

  const first = await nextApproval();
  await app.answer(first, "always");
  const approval = await nextApproval(first);
  expect(approval.items[0].tool).toBe("edit");

  const lastWords = async () => {
    await app.waitForSnapshot(id, ({ conversation }) => conversation.status === "finished");
    return app.sql("SELECT content FROM messages WHERE type = 'text' ORDER BY seq DESC")[0].content;
  };
  const check = () => spawnSync("sh", ["check.sh"], { cwd: extra.workspace, env: app.env }).status;
  return { id, config, approval, nextApproval, lastWords, check };
}

test("the tour fixes the sample across a crash, and then says how to add a provider", async () => {
  await using app = await startApp({ config: null });
  const { id, config, approval, nextApproval, lastWords, check } = await reachEdit(app);
  expect(check()).toBe(1);
  expect(await app.api.getStatus()).toMatchObject({ routes: [], defaultModel: null });

  await app.kill();
  await app.serve();
  await app.answer(approval, "once");
  await app.answer(await nextApproval(approval), "once");

  expect(await lastWords()).toContain("Fixed, and the check passes.");
  expect(readFileSync(config, "utf8").match(/^port.*/gm)).toEqual(["port = 8080"]);
  expect(check()).toBe(0);

  await app.send(id, "Now add tests");
  expect(await lastWords()).toMatch(/only the tour's script.*add a provider/);
});

test("a denied edit ends the tour with no claim of success", async () => {
  await using app = await startApp({ config: null });
  const { approval, lastWords, check } = await reachEdit(app);

  await app.answer(approval, "deny");

  expect(await lastWords()).toMatch(/did not go through.*The person denied/);
  expect(check()).toBe(1);
});

test("a check that fails is reported as it came", async () => {
  await using app = await startApp({ config: null });
  const { config, approval, nextApproval, lastWords } = await reachEdit(app);

  await app.answer(approval, "once");
  const command = await nextApproval(approval);
  writeFileSync(config, "port = 8080\n");
  await app.answer(command, "once");

  expect(await lastWords()).toMatch(/not confirmed.*missing required setting: name/);
});
