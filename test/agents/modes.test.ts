import { expect, test } from "vitest";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { startWithPuppet } from "./acp/agents.ts";
import { aionrs, startWithStandIn } from "./subjects.ts";

test.each([
  { name: "an ACP agent", agent: "modelled", start: startWithPuppet, write, bash },
  { ...aionrs, name: "aionrs", start: startWithStandIn },
])("$name changes nothing in plan mode, and in auto asks only before it destroys", async (subject) => {
  const steps = [];
  await using app = await subject.start({ script: () => steps.shift() ?? say("Done"), files: { "kept.txt": "old" } });
  const changes = () => [subject.write(`${app.workspace}/a.txt`, "a"), subject.bash("touch b.txt")];

  steps.push(...changes());
  const conversationId = await app.start("Plan it", { agent: subject.agent, mode: "plan" });
  await app.waitForEnd(conversationId);
  expect(JSON.stringify(app.model.requests[0].messages)).toContain("is in plan mode");
  expect((await app.api.listEffects()).map(({ state }) => state)).toEqual(["denied", "failed"]);
  expect([app.exists("a.txt"), app.exists("b.txt")]).toEqual([false, false]);

  steps.push(...changes(), subject.bash("rm kept.txt"));
  await app.api.approvePlan({ params: { conversationId }, body: { mode: "auto" } });
  const approval = await app.waitForApproval(conversationId);
  expect([approval.items[0].target, app.read("a.txt"), app.exists("b.txt")]).toEqual(["rm kept.txt", "a", true]);
  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("Plan it");
});
