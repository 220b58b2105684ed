import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const texts = ({ messages }) => messages.filter(({ type }) => type === "text").map(({ content }) => content.content);

test("a fork has the past up to its message and its own files, and outlives the deleted original", async () => {
  await using app = await startApp({ script: ({ messages }) => say(`Reply ${messages.length}`) });
  await app.serve();
  const { id, extra } = await app.api.createConversation({ body: { name: "Plan", mode: "yolo" } });
  const params = { conversationId: id };
  const root = dirname(extra.workspace);
  writeFiles(root, { "uploads/list.txt": "plums" });

  app.model.append(write("plan.txt", "pick"));
  for (const text of ["First", "Second"]) {
    await app.api.sendMessage({ params, body: { text, files: [join(root, "uploads/list.txt")] } });
    await app.waitForEnd(id);
  }
  const [first, group, , second] = (await app.snapshot(id)).messages;
  const fork = (where, message) => app.api.forkConversation({ params, body: { where, messageId: message.id } });
  const textsOf = async ({ conversation }) => texts(await app.snapshot(conversation.id));

  const before = await fork("before", second);
  const at = await fork("at", second);
  expect(await textsOf(before)).toEqual(["First", "Reply 3"]);
  expect(await textsOf(at)).toEqual(["First", "Reply 3", "Second"]);
  expect(await textsOf(await fork("at", group))).toEqual(["First", "Reply 3"]);
  const fromStart = await fork("before", first);
  expect(await textsOf(fromStart)).toEqual([]);
  expect(fromStart.conversation.state.notes).toEqual([expect.stringContaining("changes that you do not remember")]);
  expect(before.conversation.state.notes).toEqual([]);
  const rewinding = { params: { conversationId: before.conversation.id }, body: { turn: 1, what: "files" } };
  expect((await app.api.previewRewind(rewinding)).uncovered).toMatchObject([{ why: expect.stringContaining("fork") }]);
  await expect(fork("before", group)).rejects.toThrow("person's");
  expect(app.sql("SELECT conversation_id AS id FROM effects")).toEqual([{ id }]);

  using checkpoints = new DatabaseSync(join(app.home, "checkpoints/checkpoints.db"), { readOnly: true });
  expect(checkpoints.prepare("SELECT * FROM sets").all()).toHaveLength(1);
  await app.api.deleteConversation({ params });
  expect(checkpoints.prepare("SELECT * FROM sets").all()).toEqual([]);
  expect(existsSync(root)).toBe(false);
  expect(app.read(join(before.conversation.extra.workspace, "plan.txt"))).toBe("pick");
  expect([before.draft.text, app.read(before.draft.files[0])]).toEqual(["Second", "plums"]);

  await app.api.continueRun({ params: { conversationId: at.conversation.id } });
  await app.waitForEnd(at.conversation.id);
  const heard = JSON.stringify(app.model.requests.at(-1).messages);
  expect(heard).toMatch(new RegExp(`First.*Reply 3.*Second.*${at.conversation.id}/uploads/list.txt`));
  expect(heard).not.toMatch(new RegExp(`${id}|Reply 5`));

  const query = { format: "jsonl" };
  const { content } = await app.api.exportConversation({ params: { conversationId: at.conversation.id }, query });
  const imported = await app.api.importConversation({ body: { content, workspace: app.workspace } });
  expect(imported).toMatchObject({ notices: [], conversation: { name: "Plan (fork)", state: { turn: 2 } } });

  const editing = { conversationId: before.conversation.id };
  const [copied] = (await app.snapshot(before.conversation.id)).messages;
  await app.api.sendMessage({ params: editing, body: { text: "Anew", replaces: copied.id } });
  expect(texts(await app.waitForEnd(before.conversation.id))).toEqual(["Anew", "Reply 1"]);

  for (const { id: conversationId } of await app.api.listConversations()) {
    await app.api.deleteConversation({ params: { conversationId } });
  }
  for (const table of ["messages", "agent_entries", "effects", "search_long", "search_short"]) {
    expect(app.sql(`SELECT rowid FROM ${table}`), table).toEqual([]);
  }
  expect(readdirSync(dirname(root))).toEqual([]);
});

test("a fork is refused while nobody knows whether a call ran", async () => {
  await using app = await startApp({
    script: [bash("touch begun; sleep 60")],
    config: { resume: { afterCrash: false } },
  });
  const conversationId = await app.start("Go", { mode: "yolo" });
  await waitFor("the command", () => app.exists("begun"));
  await app.kill();
  await app.serve();

  const [asked, group] = (await app.waitForEnd(conversationId)).messages;
  const fork = () =>
    app.api.forkConversation({ params: { conversationId }, body: { where: "at", messageId: asked.id } });
  await expect(fork()).rejects.toThrow("could repeat it");

  await app.cli(["effects", "resolve", group.content[0].operationId, "done"]);
  expect((await fork()).conversation.state.notes).toEqual([expect.stringContaining("touch begun")]);
});
