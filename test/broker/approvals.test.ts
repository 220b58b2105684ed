import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, edit, read, reply, say, write } from "../../src/testkit/model-server/script.ts";

const nextApproval = async (app, { conversationId, id }) =>
  (await app.waitForSnapshot(conversationId, ({ approvals }) => approvals[0] && approvals[0].id !== id)).approvals[0];
const ledger = (app) =>
  app.sql("SELECT tool, state FROM effects ORDER BY rowid").map(({ tool, state }) => `${tool} ${state}`);

test("a batch is one card, whose calls can be allowed and denied apart, and the audit says who decided", async () => {
  const batch = [read("a"), edit("a", "one", "1"), edit("a", "two", "2"), write("b", "B"), bash("cat a > c")];
  await using app = await startApp({ files: { a: "one\ntwo\n" }, script: [reply(...batch), say("Done")] });
  const conversationId = await app.start("Go");

  const approval = await app.waitForApproval(conversationId);
  expect(approval.items.map(({ tool }) => tool)).toEqual(["read", "edit", "edit", "write", "bash"]);
  expect(approval.items[1].preview).toMatchObject({
    path: join(app.workspace, "a"),
    patch: expect.stringContaining("-one\n+1"),
  });
  expect(ledger(app)).toEqual([]);
  await app.answer(approval, { choice: "once", except: [3], reason: "No new files" });
  await app.waitForEnd(conversationId);

  expect(app.read("c")).toBe("1\n2\n");
  expect(app.exists("b")).toBe(false);
  expect(app.model.requests[1].toolResults[3]).toContain("No new files");
  // The denial is on record at once, ahead of the calls before it.
  expect(ledger(app)).toEqual(["write denied", "edit completed", "edit completed", "bash completed"]);
  const audit = await app.api.getAudit({ params: { conversationId } });
  expect(audit.map(({ call }) => call.decision.allowed)).toEqual([true, true, true, false, true]);
  expect(audit[3]).toMatchObject({
    turn: 1,
    call: { target: join(app.workspace, "b"), decision: { by: "person", detail: "No new files" } },
  });
});

test("always covers reads in this folder, for the conversation or the folder, and outlasts a restart", async () => {
  await using app = await startApp({
    files: { a: "A", b: "B" },
    script: [read("a"), reply(read("b"), call("ls")), read("../outside"), say("1")],
  });
  writeFileSync(join(app.root, "outside"), "O");
  const id = await app.start("Go");

  const first = await app.waitForApproval(id);
  expect(first.items[0].always).toBe("reads in this folder");
  await app.answer(first, "always");
  const second = await nextApproval(app, first);
  expect(second.items).toMatchObject([{ target: join(app.root, "outside"), reasons: [{ code: "outside" }] }]);
  await app.answer(second, "deny");
  await app.waitForEnd(id);

  app.model.append(read("a"), say("2"), read("a"), say("3"), read("a"), say("4"), read("a"), say("5"));
  await app.restart();
  await app.send(id, "Again");
  expect((await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome)).runs[1].outcome).toBe("finished");

  const { id: approvalId, conversationId } = await app.waitForApproval(await app.start("Another conversation"));
  await app.api.answerApproval({ params: { conversationId, approvalId }, body: { choice: "always", for: "folder" } });
  await app.waitForEnd(conversationId);
  const third = await app.waitForEnd(await app.start("A third"));
  expect(third.messages[1].content).toMatchObject([{ state: "completed", decision: { by: "always" } }]);

  await app.waitForApproval(await app.start("In another folder", { workspace: undefined }));
});

test("forged, misrouted and replayed answers fail, and a reused call id is a new call", async () => {
  const append = call("bash", { command: "echo x >> log" }, "same-id");
  await using app = await startApp({ script: [append, say("Other"), append, say("Done")] });
  const id = await app.start("Go");
  const approval = await app.waitForApproval(id);
  const other = await app.start("Other");
  await app.waitForEnd(other);

  await expect(app.answer({ ...approval, id: randomUUID() }, "once")).rejects.toMatchObject({ status: 404 });
  await expect(app.answer({ ...approval, conversationId: other }, "once")).rejects.toMatchObject({ status: 404 });
  await expect(app.answer(approval, { choice: "once", except: [7] })).rejects.toMatchObject({ status: 400 });
  expect(app.exists("log")).toBe(false);

  await app.answer(approval, "once");
  const again = await nextApproval(app, approval);
  await expect(app.answer(approval, "once")).rejects.toMatchObject({ status: 404 });
  await app.answer(again, "deny");
  await app.waitForEnd(id);
  expect(app.read("log")).toBe("x\n");
});

test("an approval that expires pauses the run without asking the model, and Continue asks again", async () => {
  await using app = await startApp({
    config: { approvals: { timeoutSeconds: 0.05 } },
    script: [write("a", "A"), say("Later")],
  });
  const conversationId = await app.start("Go");
  const paused = await app.waitForEnd(conversationId);

  expect(paused.conversation.state).toMatchObject({ lastOutcome: "paused", waiting: 0 });
  expect(app.model.requests).toHaveLength(1);
  const [expired] = app.sql("SELECT data ->> 'approvalId' AS id FROM events WHERE type = 'approval.ended'");
  await expect(app.answer({ conversationId, ...expired }, "once")).rejects.toMatchObject({ status: 404 });
  expect(app.exists("a")).toBe(false);

  await app.api.continueRun({ params: { conversationId } });
  await app.waitForEnd(conversationId);
  expect(app.model.requests[1].toolResults[0]).toContain("Nobody refused");
});

test("a write through a link asks with the real path, and is refused if the link is swapped after it was shown", async () => {
  await using app = await startApp({ script: [write("link/new.txt", "1"), write("link/other.txt", "2"), say("Done")] });
  const [shown, swapped, link] = [join(app.root, "shown"), join(app.root, "swapped"), join(app.workspace, "link")];
  for (const folder of [shown, swapped]) mkdirSync(folder);
  symlinkSync(shown, link);
  const id = await app.start("Go", { mode: "yolo" });

  const first = await app.waitForApproval(id);
  expect(first.items[0]).toMatchObject({ target: join(shown, "new.txt"), reasons: [{ code: "outside" }] });
  await app.answer(first, "once");
  const second = await nextApproval(app, first);
  rmSync(link);
  symlinkSync(swapped, link);
  await app.answer(second, "once");
  await app.waitForEnd(id);

  expect([readdirSync(shown), readdirSync(swapped)]).toEqual([["new.txt"], []]);
  expect(app.model.requests[2].toolResults[1]).toContain(`now leads to ${swapped}`);
});

test("a file that the person changes while a write waits is shown again before it is replaced", async () => {
  await using app = await startApp({ files: { a: "old\n" }, script: [write("a", "new\n"), say("Done")] });
  const first = await app.waitForApproval(await app.start("Go"));
  app.write({ a: "mine\n" });
  await app.answer(first, "once");

  expect((await nextApproval(app, first)).items[0].preview.patch).toContain("-mine");
  expect(app.read("a")).toBe("mine\n");
});

test("a deny rule written while an approval waits beats the answer, and a mistake in the rules stops the run", async () => {
  await using app = await startApp({ script: [write("a", "A"), write("b", "B"), say("Never")] });
  const id = await app.start("Go");
  const first = await app.waitForApproval(id);
  const permissions = await app.api.getPermissions();
  await app.api.savePermissions({ body: { ...permissions, rules: [{ tool: "write", match: "a", decision: "deny" }] } });
  await app.answer(first, "once");

  const second = await nextApproval(app, first);
  writeFileSync(join(app.home, "config.json"), '{"rules": [{"tool": "write", "decision": "dney"}]}');
  await app.answer(second, "once");

  expect((await app.waitForEnd(id)).runs[0].failure).toMatchObject({ layer: "config" });
  expect(readdirSync(app.workspace)).toEqual([]);
  expect(app.model.requests).toHaveLength(2);
});

test("YOLO opens neither Belay's home nor credentials, and asks before a git hook or a write beside the home", async () => {
  await using app = await startApp({ files: { ".git/HEAD": "ref: refs/heads/main\n" } });
  mkdirSync(join(app.userHome, ".ssh"));
  writeFileSync(join(app.userHome, ".ssh/id"), "PLANTED");
  symlinkSync(join(app.userHome, ".ssh/id"), join(app.workspace, "innocent"));
  app.model.append(
    reply(
      read("innocent"),
      read(join(app.home, "config.json")),
      edit("~/.ssh/id", "PLANTED", "x"),
      call("grep", { pattern: "PLANT", path: "~" }),
    ),
    write(".git/hooks/pre-commit", "echo"),
    write("notes", "N"),
  );

  const search = await app.waitForApproval(await app.start("Go", { mode: "yolo" }));
  expect(search.items).toMatchObject([{ tool: "grep", reasons: [{ code: "outside" }] }]);
  await app.answer(search, "once");
  const hook = await nextApproval(app, search);
  const results = app.model.requests[1].toolResults;
  expect(results.slice(0, 3)).toEqual(Array(3).fill(expect.stringContaining("Refused")));
  expect(results.join()).not.toContain("PLANTED");
  expect(hook.items[0]).toMatchObject({ reasons: [{ code: "runs_later" }] });
  expect(hook.items[0].always).toBeUndefined();

  const inHome = await app.waitForApproval(await app.start("Go", { mode: "yolo", workspace: app.userHome }));
  expect(inHome.items[0]).toMatchObject({ reasons: [{ code: "guarded" }] });
  expect(existsSync(join(app.userHome, "notes"))).toBe(false);
});
