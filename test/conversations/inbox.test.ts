import { expect, test } from "vitest";
import { english } from "../../src/protocol/phrases/say.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, say } from "../../src/testkit/model-server/script.ts";

const APPEND = bash("echo once >> log.txt");
const listed = async (app) => JSON.parse((await app.cli(["inbox", "--json"])).stdout);

test("the inbox lists what needs the person first, and takes each kind of answer in words", async () => {
  await using app = await startApp({ script: [say("First is done"), fail(400), APPEND] });
  const finished = await app.start("One");
  await app.waitForEnd(finished);
  const broken = await app.start("Two");
  await app.waitForEnd(broken);
  const waiting = await app.start("Three");
  await app.waitForApproval(waiting);

  const items = await listed(app);
  expect(items).toMatchObject([
    { kind: "approval", conversationId: waiting, summary: "bash echo once >> log.txt" },
    { kind: "failed", conversationId: broken },
    { kind: "finished", conversationId: finished, summary: "First is done" },
  ]);
  const answer = (item, ...words) => app.cli(["inbox", "answer", item.id.slice(0, 8), ...words]);
  expect(await answer(items[2], "allow")).toMatchObject({ code: 2 });
  expect(await app.cli(["inbox", "dismiss", items[0].id])).toMatchObject({ code: 2 });

  app.model.append(say("Understood"));
  await answer(items[0], "use", "another", "file");
  await app.waitForEnd(waiting);
  expect(app.model.requests.at(-1).toolResults).toEqual([expect.stringContaining("use another file")]);
  expect(await answer(items[0], "allow")).toMatchObject({ code: 2 });

  app.model.append(say("Mended"));
  await answer(items[1], "Continue");
  await app.waitForSnapshot(broken, ({ conversation }) => conversation.state.lastOutcome === "finished");
  await app.cli(["inbox", "dismiss"]);
  expect([await listed(app), app.exists("log.txt")]).toEqual([[], false]);
});

test("an approval can be answered with no server, and its call runs once the turn is picked up", async () => {
  await using app = await startApp({ script: [APPEND, say("Done")] });
  const card = await app.waitForApproval(await app.start("Go"));
  await app.kill();

  expect((await app.cli(["inbox", "show", card.id])).stdout).toContain("echo once >> log.txt");
  expect((await app.cli(["inbox", "answer", card.id, "allow"])).stderr).toContain("No server is running");
  expect(await app.run(["--continue"])).toMatchObject({ code: 0, stdout: "Done\n" });
  expect(app.read("log.txt")).toBe("once\n");
});

test("a summary that spans lines and is cut can still be worded in another language", async () => {
  await using app = await startApp({ script: [bash(`echo one\necho ${"long ".repeat(200)}> log.txt`)] });
  await app.waitForApproval(await app.start("Go"));

  const [{ summary, phrases }] = await listed(app);
  expect(summary).toMatch(/^bash echo one.echo long [^\n]*…$/);
  expect(english(phrases.summary)).toBe(summary);
});
