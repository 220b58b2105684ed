import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { expect, test } from "vitest";
import { readSession } from "../../src/host/conversations/library/pi/session.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { replay } from "../../src/protocol/reducer/replay.ts";
import { startApp } from "../../src/testkit/app.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { failureOf } from "../store/home.ts";

// Written by Pi's SessionManager: an image, tool details, two branches, an interrupted reply, a branch summary, custom
// entries, a compaction, a shell command, and a last call that has no result.
const ORCHARD = readFileSync(join(import.meta.dirname, "../fixtures/sessions/orchard.jsonl"), "utf8");
const LINES = ORCHARD.trimEnd().split("\n");

const entriesOf = (content) => readSession(content).nodes.map(({ entry }) => entry);
const outline = ({ messages }) =>
  messages.map(({ type, content }) =>
    type === "tool_group" ? `${content[0].description}: ${content[0].status}` : (content.summary ?? content.content),
  );

test("a byte-order mark, CRLF and blank lines change nothing, and a torn tail is left out with a notice", () => {
  expect(entriesOf(`\ufeff${LINES.join("\r\n\r\n")}`)).toEqual(LINES.slice(1).map((line) => JSON.parse(line)));

  const torn = ORCHARD.slice(0, -30);
  expect(entriesOf(torn)).toEqual(entriesOf(ORCHARD).slice(0, -1));
  expect(readSession(torn).notices.map(english)).toEqual([expect.stringContaining(`last line (${LINES.length})`)]);
});

test.each([
  ["Line 5 of the file is damaged: it is not JSON", LINES.with(4, LINES[4].slice(0, 40))],
  ["Line 5 of the file is damaged: the entry that it follows is missing", LINES.toSpliced(4, 1)],
  ["Line 6 of the file is damaged: an earlier line has the same id", LINES.with(5, LINES[4])],
  ['Line 5 of the file is damaged: its "message.content"', LINES.with(4, LINES[4].replace('"content"', '"c"'))],
  ['Line 4 of the file is damaged: its "type"', LINES.with(3, LINES[3].replace('"message"', '"Message"'))],
  ["no session of Pi's", LINES.slice(1)],
  ["of version 2", LINES.with(0, LINES[0].replace('"version":3', '"version":2'))],
  ["empty", [" "]],
  ["more than 25,000 entries", Array(25_002).fill("{}")],
  ["larger than 64 MiB", [" ".repeat(64 * 2 ** 20 + 1)]],
])("a bad file is refused: %s", (cause, lines) => {
  expect(failureOf(() => readSession(lines.join("\n"))).message).toContain(cause);
});

test("an imported session runs nothing, replays, goes on along either branch, and opens again in Pi", async () => {
  await using app = await startApp({ script: () => say("Noted.") });
  await app.serve();
  const importing = (content, workspace = undefined) => app.api.importConversation({ body: { content, workspace } });

  await expect(importing(LINES.with(8, "{").join("\n"))).rejects.toThrow("Line 9");
  expect(app.sql("SELECT * FROM events")).toEqual([]);

  const { conversation, notices } = await importing(ORCHARD + " ".repeat(9 * 2 ** 20), app.workspace);
  const params = { conversationId: conversation.id };
  const snapshot = await app.snapshot(conversation.id);
  expect(notices).toEqual([]);
  expect(conversation).toMatchObject({
    name: "Orchard",
    model: "m2",
    extra: { sessionMode: "default", network: false, thinking: "high" },
    state: { turn: 4, lastOutcome: "interrupted" },
  });
  expect(outline(snapshot)).toEqual([
    ...["What is in this picture?", "A note will help.", "note.txt: Success", "One red pixel."],
    ...["They began to count apples.", "数一数李子", "有七个李子。", "The plums are ripe."],
    ...["A picture of a pixel was described.", "!ls", "ls: Success"],
    ...["Log the harvest", "echo 7 >> harvest.txt: Canceled"],
  ]);
  expect(app.readBytes(snapshot.messages[0].content.attachedFiles[0]).toString("ascii", 1, 4)).toBe("PNG");

  const events = app.sql("SELECT seq, at, type, conversation_id AS conversationId, data FROM events ORDER BY seq");
  expect(replay(events.map(({ data, ...columns }) => ({ ...columns, ...JSON.parse(data) })))).toEqual(snapshot);
  expect(app.model.requests).toEqual([]);

  await app.api.continueRun({ params });
  await app.waitForEnd(conversation.id);
  const heard = () => JSON.stringify(app.model.requests.at(-1).messages);
  expect(app.model.requests[0].toolResults).toEqual([expect.stringContaining("may have run")]);
  expect(heard()).toContain("A picture of a pixel was described.");
  expect(heard()).not.toContain("One red pixel.");
  expect([app.exists("note.txt"), app.exists("harvest.txt"), app.sql("SELECT * FROM effects")]).toEqual([
    false,
    false,
    [],
  ]);

  const [, apples] = (await app.api.search({ query: { text: "apples" } })).messages;
  expect(apples.active).toBe(false);
  await app.api.switchBranch({ params, body: { messageId: apples.messageId } });
  const switched = await app.snapshot(conversation.id);
  expect(switched.messages.at(-1)).toMatchObject({ status: "canceled", content: { content: "There are tw" } });

  const { fileName, content } = await app.api.exportConversation({ params, query: { format: "jsonl" } });
  app.write({ [fileName]: content });
  const pi = SessionManager.open(join(app.workspace, fileName));
  expect(pi.getSessionName()).toBe("Orchard");
  expect(pi.getEntries()).toEqual(expect.arrayContaining(entriesOf(ORCHARD)));
  expect(pi.buildSessionContext().messages.at(-1).content).toEqual([{ type: "text", text: "There are tw" }]);
  expect(outline(await app.snapshot((await importing(content)).conversation.id))).toEqual(outline(switched));

  await app.api.sendMessage({ params, body: { text: "Count the pears", replaces: apples.messageId } });
  await app.waitForEnd(conversation.id);
  expect(heard()).toMatch(/One red pixel.*Count the pears/);
  expect(heard()).not.toContain("apples");

  const moved = await importing(ORCHARD.replaceAll('"local"', '"far"'));
  expect(moved.notices).toEqual([expect.stringContaining("/srv/orchard is gone"), expect.stringContaining("far/m2")]);
  expect(moved.conversation).toMatchObject({ model: "m1", extra: { ownWorkspace: true } });
  expect(outline(await app.snapshot(moved.conversation.id)).slice(-2)).toEqual(moved.notices);
});
