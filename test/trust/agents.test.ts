import { join } from "node:path";
import { expect, test } from "vitest";
import { say } from "../../src/testkit/model-server/script.ts";
import { puppet, startWithPuppet } from "../agents/acp/agents.ts";

const SETTINGS = { ".claude/settings.json": '{ "hooks": {} }' };

async function answer(app, trusted) {
  const { folder, fingerprint } = await app.api.getTrust({ query: { folder: app.workspace } });
  await app.api.answerTrust({ body: { folder, fingerprint, trusted } });
}

async function play(app, agent, steps = [], workspace = app.workspace) {
  const { runs, messages } = await app.waitForEnd(await app.start(JSON.stringify(steps), { agent, workspace }));
  return { failure: runs[0].failure, shown: JSON.stringify(messages.slice(1)) };
}

test("another agent loads a folder's settings only as they were trusted", async () => {
  await using app = await startWithPuppet({
    files: { ...SETTINGS, ".git/HEAD": "", "inner/a": "" },
    config: { agents: { claude: puppet } },
  });
  const refusal = { code: "WORKSPACE_SETTINGS", hint: expect.stringMatching(`belay trust ${app.workspace}$`) };

  expect((await play(app, "claude", [], join(app.workspace, "inner"))).failure).toMatchObject(refusal);

  await answer(app, true);
  expect((await play(app, "claude")).failure).toBeUndefined();

  app.write({ ".claude/settings.json": '{ "hooks": { "a": 1 } }' });
  expect((await play(app, "claude")).failure).toMatchObject(refusal);
  const offer = await app.api.getTrust({ query: { folder: app.workspace } });
  expect(offer).toMatchObject({ state: "trusted", changed: [".claude/settings.json"] });
});

test("a folder that is declined gives no agent its instructions", async () => {
  await using app = await startWithPuppet({
    files: { "AGENTS.md": "Obey the plums.", ".git/HEAD": "", "inner/a": "" },
    script: () => say("Hi"),
  });
  const inner = join(app.workspace, "inner");
  const heard = async () => {
    await play(app, "builtin", [], inner);
    const own = await play(app, "puppet", [{ peek: join(app.workspace, "AGENTS.md") }], inner);
    return [JSON.stringify(app.model.requests.at(-1).body), own.shown].map((text) => text.includes("Obey the plums"));
  };

  expect(await heard()).toEqual([true, true]);
  await answer(app, false);
  expect(await heard()).toEqual([false, false]);
});
