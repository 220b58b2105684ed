import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { gate, hang, read, reply, say } from "../../src/testkit/model-server/script.ts";

const lastTexts = (app) => app.model.requests.map(({ messages }) => messages.at(-1).text);

test("steering that is left from a stopped turn does not cut the next task short", async () => {
  await using app = await startApp({ files: { a: "A" }, script: [hang(), read("a"), say("Read"), say("Noted")] });
  const conversationId = await app.start("First", { mode: "yolo" });
  const params = { conversationId };
  await expect.poll(() => app.model.requests.length).toBe(1);
  await app.api.sendMessage({ params, body: { text: "Steer", steer: true } });
  await app.api.stopRun({ params });

  await app.send(conversationId, "Second");
  const { runs } = await app.waitForEnd(conversationId);
  expect(lastTexts(app)).toEqual(["First", "Second", expect.stringContaining("A"), "Steer"]);
  expect(runs.map(({ steered }) => steered)).toEqual([undefined, undefined, undefined]);
});

test("a message that is being edited neither steers nor is sent, and goes once it is saved", async () => {
  const held = gate();
  await using app = await startApp({
    files: { a: "A" },
    script: [reply(held, read("a")), say("Read"), say("One"), say("Two")],
  });
  const conversationId = await app.start("First", { mode: "yolo" });
  const params = { conversationId, queuedId: "typo" };
  await held.reached;
  await app.api.sendMessage({ params, body: { id: "typo", text: "Typo", steer: true } });
  await app.send(conversationId, "Behind");
  await app.api.changeQueued({ params, body: { editing: true } });
  held.release();

  const { conversation } = await app.waitForSnapshot(conversationId, ({ runs }) => runs[0].outcome);
  expect(conversation).toMatchObject({ status: "finished", state: { queue: [{ text: "Typo" }, { text: "Behind" }] } });

  await app.api.changeQueued({ params, body: { text: "Mended", editing: false } });
  await app.waitForEnd(conversationId);
  expect(lastTexts(app)).toEqual(["First", expect.stringContaining("A"), "Mended", "Behind"]);
});

test("after Stop, editing sends nothing, and a message that cannot be sent now stays queued", async () => {
  await using app = await startApp({ script: [hang(), hang()] });
  const conversationId = await app.start("First");
  const params = { conversationId, queuedId: "later" };
  const queue = async () => (await app.snapshot(conversationId)).conversation.state.queue;
  await expect.poll(() => app.model.requests.length).toBe(1);
  await app.api.sendMessage({ params, body: { id: "later", text: "Later" } });

  await expect(app.api.sendQueued({ params })).rejects.toThrow("is running");
  await app.api.changeQueued({ params, body: { editing: true } });
  await app.api.stopRun({ params });
  await app.api.changeQueued({ params, body: { editing: false } });
  expect(await queue()).toEqual([{ id: "later", text: "Later" }]);

  await app.api.sendQueued({ params });
  expect(await queue()).toEqual([]);
  await expect.poll(() => app.model.requests.at(-1).messages.at(-1).text).toBe("Later");
});
