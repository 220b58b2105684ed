import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { resume, statesOf, waitForEffect, waitForOutcome } from "../recovery/steps.ts";

const ONE_LINE = /^belay: [^\n]+\n$/;

test("a damaged database is explained in one line, and comes back from the automatic backup", async () => {
  await using app = await startApp({ script: [say("First"), say("Second")] });
  const file = join(app.home, "belay.db");
  await app.run(["Remember this"]);
  const [backup] = readdirSync(join(app.home, "backups"));
  writeFileSync(file, "garbage".repeat(1000));

  for (const command of [["run", "Hi"], ["serve", "--no-open"], ["effects"], ["backup"]]) {
    const { code, stderr } = await app.cli(command);
    expect([code, stderr]).toEqual([1, expect.stringMatching(ONE_LINE)]);
    expect(stderr).toContain(`${backup}. Run "belay restore"`);
  }

  const { stdout } = await app.cli(["restore"]);
  expect(stdout).toMatch(/after .+ is lost/);
  expect(readFileSync(/kept as (.+)\.\n/.exec(stdout)[1], "utf8")).toBe("garbage".repeat(1000));
  expect((await app.run(["--continue", "Again"])).stdout).toBe("Second\n");
  expect(app.model.requests[1].messages.map(({ text }) => text)).toEqual(["Remember this", "First", "Again"]);
});

test("calls that went on after a backup are not reported as safe to repeat, and a restore waits its turn", async () => {
  const waiting = bash("echo once >> log.txt; until [ -e go ]; do sleep 0.02; done");
  await using app = await startApp({ script: [reply(waiting, bash("echo later >> log.txt")), say("Done")] });
  const id = await app.start("Go", { mode: "yolo" });
  await waitForEffect(app);
  expect((await app.cli(["backup", "../mid-run.db"])).stdout).toBe(`${join(app.root, "mid-run.db")}\n`);
  expect((await app.cli(["backup", "../mid-run.db"])).code).toBe(2);
  app.write({ go: "" });
  const finished = await waitForOutcome(app, id, "finished");

  const manual = readFileSync(join(import.meta.dirname, "../../docs/store.md"), "utf8");
  expect([...manual.matchAll(/```sql\n([^`]+)```/g)].map(([, query]) => app.sql(query))).toMatchObject([
    [{ folder: app.workspace }],
    [{ text: "Go" }, { text: "Done" }],
    [{ tool: "bash", ending: "Success", calls: 2 }],
  ]);

  const restore = app.spawn(["restore", "../mid-run.db"]);
  await restore.waitForOutput("Waiting for other");
  await app.stop();
  expect((await restore.waitForExit()).stdout).toContain("1 conversation was unfinished");

  await app.serve();
  const restored = await app.snapshot(id);
  expect(statesOf(restored)).toEqual(["indeterminate", "indeterminate"]);
  expect(restored.seq).toBeGreaterThan(finished.seq);
  expect(restored.conversation).toMatchObject({ extra: { sessionMode: "default" }, state: { unresolved: 2 } });

  // The notice of the restore is a place to go back to, as a rewind or an edit of the next turn does.
  await app.api.switchBranch({ params: { conversationId: id }, body: { messageId: restored.messages.at(-1).id } });

  app.model.append(write("again.txt", ""));
  await resume(app, id);
  await app.waitForApproval(id);
  const { toolResults, messages } = app.model.requests.at(-1);
  expect(toolResults).toEqual(Array(2).fill(expect.stringContaining("Do not repeat it")));
  expect(messages.at(-2).text).toContain("Work may have gone on");
  expect(app.read("log.txt")).toBe("once\nlater\n");
});

test("after a restore no job wakes a turn that may have gone on since, and no allow rule of its own holds", async () => {
  const job = bash("sleep 60", { background: true, wake: true });
  await using app = await startApp({ script: [job, say("Waiting"), bash("touch again.txt")] });
  const id = await app.start("Go", { allow: [{ tool: "bash", decision: "allow" }] });
  await waitForOutcome(app, id, "finished");
  await app.cli(["backup", "../waiting.db"]);
  await app.kill();
  await app.cli(["restore", "../waiting.db"]);

  await app.serve();
  expect((await app.snapshot(id)).runs).toHaveLength(1);
  await app.send(id, "Go on");
  await app.waitForApproval(id);
});

test("processes that start at once share a fresh home, and none touches a newer release's database", async () => {
  await using app = await startApp();
  const results = await Promise.all(Array.from({ length: 8 }, () => app.cli(["effects", "--json"])));
  expect(results).toMatchObject(Array(8).fill({ code: 0, stdout: "[]\n", stderr: "" }));

  const file = join(app.home, "belay.db");
  const database = new DatabaseSync(file);
  database.exec("PRAGMA user_version = 999");
  database.close();
  const bytes = readFileSync(file);

  const { code, stderr } = await app.run(["Hi"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(ONE_LINE)]);
  expect(stderr).toContain("newer release");
  expect(readFileSync(file).equals(bytes)).toBe(true);
});

test("the database itself is not taken for a backup", async () => {
  await using app = await startApp({ script: [say("Hello")] });
  await app.run(["Hi"]);

  const { code, stderr } = await app.cli(["restore", join(app.home, "belay.db")]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("is the database itself")]);
});
