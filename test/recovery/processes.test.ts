import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { ENDLESS, statesOf, userTexts, waitForEffect, waitForOutcome } from "./steps.ts";

test("a server follows a live belay run, is refused there, and recovers it once it is killed", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, bash(ENDLESS)), say("Recovered")] });
  const run = app.spawn(["run", "--mode", "yolo", "Go"]);
  await held.reached;

  await app.serve();
  const [{ id }] = await app.api.listConversations();
  const socket = await app.connect();
  await socket.follow(id, (await app.snapshot(id)).seq);
  held.release();
  await socket.waitForEvent("call.started");
  await waitForEffect(app);

  await expect(app.send(id, "Me too")).rejects.toMatchObject({ failure: { code: "BUSY" } });
  const rival = await app.run(["--conversation", id, "And me"]);
  expect(rival).toMatchObject({ code: 2, stderr: expect.stringContaining(`pid ${run.pid}`) });
  const live = await app.snapshot(id);
  expect([live.conversation.status, statesOf(live)]).toEqual(["running", [undefined]]);

  await run.kill();
  expect(await socket.waitForEvent("run.ended")).toMatchObject({ outcome: "interrupted" });
  expect(statesOf(await app.snapshot(id))).toEqual(["indeterminate"]);

  await app.send(id, "Now me");
  await waitForOutcome(app, id, "finished");
  expect(userTexts(app.model.requests[1])).toEqual(["Go", "Now me"]);
  expect(app.read("log.txt")).toBe("once\n");
});

test("after a killed belay run, the terminal lists, resolves and continues", async () => {
  await using app = await startApp({ script: [bash(`${ENDLESS} # \x1b[2J`), bash("touch early"), say("Denied")] });
  const run = app.spawn(["run", "--mode", "yolo", "Go"]);
  await waitForEffect(app);
  await run.kill();

  const [effect, ...others] = JSON.parse((await app.cli(["effects", "--json"])).stdout);
  expect([effect, others]).toMatchObject([{ tool: "bash", state: "indeterminate" }, []]);
  const listed = await app.cli(["effects", "--state", "indeterminate", "--conversation", effect.conversationId]);
  expect(listed.stdout).toMatch(/indeterminate +bash +echo once.*␛\[2J\n$/);

  expect((await app.run(["--continue"])).code).toBe(3);
  expect(app.exists("early")).toBe(false);

  const resolve = (id) => app.cli(["effects", "resolve", id, "not-done"]);
  expect((await resolve("")).code).toBe(2);
  expect((await resolve(effect.operationId.slice(0, 8).toUpperCase())).code).toBe(0);
  expect(await resolve(effect.operationId)).toMatchObject({ code: 2, stderr: expect.stringContaining("not_started") });

  app.model.append(bash("touch late"), say("Done"));
  expect(await app.run(["--continue", "Again"])).toMatchObject({ code: 0, stdout: "Done\n" });
  expect(userTexts(app.model.requests.at(-1))).toContainEqual(expect.stringContaining("did not happen"));
  expect([app.exists("late"), app.read("log.txt")]).toEqual([true, "once\n"]);
});
