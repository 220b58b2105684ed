import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, read, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { crash, waitForOutcome } from "../recovery/steps.ts";
import { cast, explore, heardBy, requestsOf } from "./cast.ts";

test("a subagent's card outlasts a crash, and its answer sets the whole team going again", async () => {
  const script = cast({
    Lead: [explore("Look"), say("Done")],
    Look: [read("a.txt"), read("a.txt"), say("It says alpha")],
  });
  await using app = await startApp({ script, files: { "a.txt": "alpha" } });
  const id = await app.start("Lead");
  const card = await app.waitForApproval(id);
  await crash(app, "host");

  expect((await waitForOutcome(app, id, "interrupted")).approvals).toEqual([card]);
  expect(await app.api.listInbox()).toMatchObject([{ kind: "approval", conversationId: id }]);
  await app.answer({ ...card, conversationId: id }, "once");

  await waitForOutcome(app, id, "finished");
  expect(requestsOf(app, "Look").at(-1)?.toolResults.at(-1)).toContain("alpha");
  expect(heardBy(app, "Lead").match(/<report>\nIt says alpha/g)).toHaveLength(1);
});

test("a subagent's command that a crash cut short is not repeated, and holds the team until the person has ruled", async () => {
  const script = cast({
    Lead: [explore("Look"), say("Done")],
    Look: [bash("echo once >> /tmp/log.txt; echo begun; sleep 600"), bash("cat /tmp/log.txt"), say("Seen")],
  });
  await using app = await startApp({ script });
  const id = await app.start("Lead", { mode: "auto" });
  await waitFor("the command's effect", () => globSync(`${app.home}/conversations/*/scratch/log.txt`)[0]);
  await crash(app, "host");

  await waitForOutcome(app, id, "interrupted");
  const [unknown, ...others] = await app.api.listInbox();
  expect([unknown, others]).toMatchObject([{ kind: "unknown", conversationId: id, effect: { tool: "bash" } }, []]);
  expect(app.model.requests).toHaveLength(2);
  await app.cli(["inbox", "answer", unknown?.id ?? "", "done"]);

  await waitForOutcome(app, id, "finished");
  expect(requestsOf(app, "Look").at(-1)?.toolResults.at(-1)?.trim()).toBe("once");
  expect(heardBy(app, "Look")).toContain("did happen");
  expect((await app.cli(["doctor", "--replay"])).code).toBe(0);
});
