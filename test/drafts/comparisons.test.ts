import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { say, write } from "../../src/testkit/model-server/script.ts";

test("one task runs once as each of several drafts, with its upload, and a refusal starts none", async () => {
  await using app = await startApp({
    script: ({ model, toolResults }) => (toolResults.length > 0 ? say("Done") : write(`${model}.txt`, "mine\n")),
  });
  await app.serve();
  const id = crypto.randomUUID();
  const { path } = await app.api.upload({
    params: { conversationId: id },
    query: { name: "spec.txt" },
    body: { stream: new Blob(["the spec"]).stream() },
  });
  const contenders = [{ model: "local/m1" }, { model: "local/m2" }];
  const start = (change = {}) =>
    app.api.startComparison({
      body: { id, workspace: app.workspace, contenders, message: { text: "Do it", files: [path] }, ...change },
    });

  await expect(start({ contenders: [...contenders, { agent: "nobody" }] })).rejects.toThrow("nobody");
  await expect(start({ contenders: [...contenders, ...contenders, {}] })).rejects.toThrow("at most 4");
  await expect(start({ message: { text: "Do it", files: [`${app.home}/config.json`] } })).rejects.toThrow(
    "not an upload",
  );
  expect([await app.api.listConversations(), app.model.requests]).toEqual([[], []]);

  const drafts = await start();
  expect((await start()).map((draft) => draft.id)).toEqual(drafts.map((draft) => draft.id));
  for (const [index, draft] of drafts.entries()) {
    const { conversation, messages } = await app.waitForEnd(draft.id);
    const [upload] = messages[0].content.attachedFiles;
    const { changes } = await app.api.getDraft({ params: { conversationId: draft.id } });

    expect(conversation).toMatchObject({ extra: { comparison: { id, place: index + 1 } }, state: { turn: 1 } });
    expect(changes.map((file) => file.path)).toEqual([`m${index + 1}.txt`]);
    expect([upload.includes(draft.id), readFileSync(upload, "utf8")]).toEqual([true, "the spec"]);
  }
  expect([drafts.length, app.exists("m1.txt"), app.exists("m2.txt")]).toEqual([2, false, false]);
});
