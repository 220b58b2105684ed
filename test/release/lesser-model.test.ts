import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { read, reply, say, think } from "../../src/testkit/model-server/script.ts";
import { notices, turn } from "../extensions/bench.ts";

test("a model without images or thinking takes over, and the conversation says what it lacks", async () => {
  const models = [{ id: "m1", input: ["text", "image"], reasoning: true }, { id: "m2" }];
  await using app = await startApp({
    files: { "icon.png": readFileSync(new URL("../../dist/client/icon.png", import.meta.url)) },
    config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models } } }),
    script: [read("icon.png"), reply(think("Hm"), say("An icon")), say("Still here")],
  });
  const conversationId = await app.start("Look", { mode: "yolo" });
  expect(notices(await app.waitForEnd(conversationId))).toEqual([]);

  await app.api.changeConversation({ params: { conversationId }, body: { model: "local/m2" } });
  const after = await turn(app, conversationId, "Go on");

  expect(after.conversation.status).toBe("finished");
  expect(notices(after).join("\n")).toMatch(/m2 cannot see images[\s\S]*thinking/);
  const sent = app.model.requests.map(({ model, messages }) => [
    model,
    messages.flatMap(({ images }) => images).length,
  ]);
  expect(sent.slice(1)).toEqual([
    ["m1", 1],
    ["m2", 0],
  ]);
});
