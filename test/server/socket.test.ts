import { afterAll, beforeAll, expect, test } from "vitest";
import { replay } from "../../src/protocol/reducer/replay.ts";
import { reduce } from "../../src/protocol/reducer/snapshot.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { gate, reply, say, write } from "../../src/testkit/model-server/script.ts";

let app: App;

beforeAll(async () => {
  app = await startApp({ config: { approvals: { closeGraceSeconds: 0 } } });
  await app.serve();
});
afterAll(() => app.close());

test("following from the middle of a reply gives every later event once", async () => {
  const held = gate();
  app.model.append(reply(say("one "), held, say("two")));
  const id = await app.start("Count");
  const middle = await app.waitForSnapshot(id, ({ messages }) => messages.length > 1);

  const [late, early] = [await app.connect(), await app.connect()];
  await late.follow(id, middle.seq);
  held.release();
  await late.waitForEvent("run.ended");
  await early.follow(id, 0);
  await early.waitForEvent("run.ended");

  const end = await app.snapshot(id);
  expect(late.events).toEqual(early.events.filter(({ seq }) => seq > middle.seq));
  expect(late.events.reduce(reduce, middle).messages).toEqual(end.messages);
  expect(replay(early.events).messages).toEqual(end.messages);
  expect(late.frames).toContainEqual(expect.objectContaining({ kind: "delta", text: "two" }));
});

test("a window that follows nothing hears only of the list, from other processes too", async () => {
  const socket = await app.connect();
  app.model.append(say("Done"));
  await app.run(["From a terminal"]);

  const { conversation } = await socket.waitForFrame((frame) => frame.conversation?.status === "finished");
  await app.api.deleteConversation({ params: { conversationId: conversation.id } });

  await socket.waitForFrame((frame) => frame.kind === "removed" && frame.conversationId === conversation.id);
  expect(socket.events).toEqual([]);
});

test("an approval outlives a dropped connection, and ends when its window is closed", async () => {
  app.model.append(write("a.txt", "a"));
  const id = await app.start("Write");
  const approval = await app.waitForApproval(id);

  const first = await app.connect("tab");
  await first.follow(id);
  await first.drop();
  const second = await app.connect("tab");
  await second.follow(id);
  expect((await app.snapshot(id)).approvals).toEqual([approval]);

  await second.close();
  const { messages } = await app.waitForEnd(id);
  expect(messages.find(({ type }) => type === "tool_group").content[0].decision.by).toBe("window_closed");
  expect(app.exists("a.txt")).toBe(false);
});

test.each(["not JSON", '{"kind":"follow"}'])("the frame %s closes only its own socket", async (frame) => {
  const socket = await app.connect();
  socket.socket.send(frame);

  expect(await socket.waitForClose()).toBe(1008);
  expect((await app.api.getStatus()).defaultModel).toBe("local/m1");
});
