import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { ReplyStream } from "../../src/host/agents/reply-stream.ts";
import { yieldToEventLoop } from "../../src/host/base/event-loop.ts";
import { search } from "../../src/host/conversations/library/search.ts";
import { MAX_IDLE_RUNTIMES, Runtimes } from "../../src/host/conversations/runtimes.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { LARGE_CONTENT_CHARS } from "../../src/host/store/messages.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { PIECE_CHARS } from "../../src/host/store/search.ts";
import { Store } from "../../src/host/store/store.ts";
import { newId } from "../../src/protocol/ids.ts";
import { replay } from "../../src/protocol/reducer/replay.ts";
import { addConversation, log, makeHome } from "../store/home.ts";

function openStore(home = makeHome()) {
  const database = openDatabase(home);
  const store = new Store(database, log);
  onTestFinished(() => store.close());
  const statements = vi.spyOn(database, "run");
  const ran = (start) => statements.mock.calls.filter(([sql]) => sql.startsWith(start));
  return { home, store, database, ran };
}

function addMessage(store, conversationId, status, body) {
  const messageId = newId();
  store.append({ conversationId }, { type: "message.added", messageId, msgId: "m", position: "left", status, body });
  return messageId;
}

const text = (content) => ({ type: "text", content: { content } });
const charsOf = (statements) => statements.flat().join("").length;

test("a long reply and a large tool group are written about once, and every reader sees all that is committed", () => {
  const { home, store, database, ran } = openStore();
  const other = openStore(home).store;
  const conversationId = addConversation(store, "long");
  const append = (body, by = store) => by.append({ conversationId }, body);
  const piece = "0123456789".repeat(400);
  const steps = 100;

  const reply = addMessage(store, conversationId, "work", text(""));
  const calls = Array.from({ length: steps }, () => ({ description: "", resultDisplay: "", status: "Executing" }));
  const group = addMessage(store, conversationId, "work", { type: "tool_group", content: calls });
  const step = (index, output, by) => {
    append({ type: "message.delta", messageId: reply, offset: index * piece.length, text: output }, by);
    append({ type: "call.settled", messageId: group, index, state: "completed", output }, by);
  };
  for (let index = 0; index < steps - 2; index++) step(index, piece);

  const rolledBack = () =>
    store.transaction(() => {
      step(steps - 2, "never stored");
      throw new Error("The disk is full");
    });
  expect(rolledBack).toThrow("full");
  step(steps - 2, piece, other);

  const replayed = () => replay(store.feed.eventsAfter(conversationId, 0, 1000)).messages;
  for (const reader of [store, other, openStore(home).store]) {
    expect(reader.snapshot(conversationId).messages).toEqual(replayed());
  }

  step(steps - 1, piece);
  append({ type: "message.ended", messageId: reply, status: "finish" });
  const rows = database.all("SELECT status, content FROM messages ORDER BY seq");
  expect(rows.map(({ status, content }) => ({ status, content: JSON.parse(content) }))).toEqual(
    replayed().map(({ content }) => ({ status: "finish", content })),
  );
  expect(charsOf(ran("UPDATE messages"))).toBeLessThan(2 * steps * piece.length + 15 * LARGE_CONTENT_CHARS);
});

test("a long message is indexed a piece at a time, and is found before, during and after", async () => {
  const { home, store, database, ran } = openStore();
  const conversationId = addConversation(store, "long");
  const elsewhere = addConversation(store, "other");
  const filler = "ab ".repeat(PIECE_CHARS).slice(0, PIECE_CHARS - 10);
  const long = addMessage(
    store,
    conversationId,
    "finish",
    text(`First ${filler}astride ${filler} ${filler} 端口 last`),
  );
  const short = addMessage(store, elsewhere, "finish", text("first and last"));
  const find = (words, scope) => search(store, { text: words, ...scope }).messages.map(({ messageId }) => messageId);
  expect(charsOf(ran("INSERT OR REPLACE"))).toBeLessThan(500);

  do {
    expect(find("LAST first")).toEqual([short, long]);
    expect(find("astride 端口 first")).toEqual([long]);
    expect(find("astride absent")).toEqual([]);
    expect(find("last", { conversationId: elsewhere })).toEqual([short]);
    expect(find("last", { before: store.messages.get(long).seq })).toEqual([]);
  } while (store.search.indexPiece());
  expect(ran("INSERT OR REPLACE INTO pieces_long")).toHaveLength(3);

  // What a process leaves undone is taken up by the next that does some work.
  const leaver = new Store(openDatabase(home), log);
  addMessage(leaver, conversationId, "finish", text(filler.repeat(2)));
  leaver.close();
  store.append({ conversationId }, { type: "run.started", kind: "reply", askedIn: long });
  await expect.poll(() => ran("INSERT OR REPLACE INTO pieces_long").length).toBe(5);

  store.append({ conversationId }, { type: "conversation.deleted" });
  for (const table of ["long_texts", "pieces_long", "pieces_short"]) {
    expect(database.get(`SELECT count(*) AS count FROM ${table}`).count).toBe(0);
  }
});

test("a run's messages are indexed when it has ended, and are found before, during and after", () => {
  const { home, store, database, ran } = openStore();
  const other = openStore(home).store;
  const origin = { conversationId: addConversation(store, "run"), runId: newId(), turn: 1 };
  const elsewhere = addConversation(store, "other");
  store.append(origin, { type: "run.started", kind: "reply", askedIn: newId() });
  const seqs = Array.from({ length: 12 }, () => {
    const body = text(`Needle 端口 ${"ab ".repeat(PIECE_CHARS / 10)}`);
    const added = { type: "message.added", messageId: newId(), msgId: "m", position: "left", status: "finish", body };
    return store.append(origin, added).seq;
  }).reverse();
  function expectFound() {
    const find = (words, scope) => search(other, { text: words, ...scope }).messages.map(({ seq }) => seq);
    expect(find("NEEDLE 端口")).toEqual(seqs);
    expect(find("needle", { conversationId: origin.conversationId, before: seqs[3] })).toEqual(seqs.slice(4));
    expect(find("needle", { conversationId: elsewhere })).toEqual([]);
    expect(find("needle absent")).toEqual([]);
  }

  expectFound();
  expect(ran("INSERT OR REPLACE INTO search_long")).toHaveLength(0);

  store.append(origin, { type: "run.ended", outcome: "finished", end: { lastOutcome: "finished" } });
  expect(ran("INSERT OR REPLACE INTO search_long")).toHaveLength(3);
  do expectFound();
  while (store.search.indexPiece());
  expect(ran("INSERT OR REPLACE INTO search_long")).toHaveLength(12);
  expect(database.all("SELECT * FROM long_texts")).toEqual([]);
});

test("a conversation and its run are kept in memory, and follow another process, a rollback and a deletion", () => {
  const { home, store, database } = openStore();
  const other = openStore(home).store;
  const origin = { conversationId: addConversation(store, "first"), runId: newId(), turn: 1 };
  const read = () => [store.conversations.get(origin.conversationId)?.name, store.runs.get(origin.runId)?.outcome];
  function change(by, name, outcome) {
    by.append(origin, { type: "conversation.changed", name });
    by.append(origin, { type: "run.ended", outcome, end: { lastOutcome: outcome } });
  }
  store.append(origin, { type: "run.started", kind: "reply", askedIn: newId() });

  const selects = vi.spyOn(database, "all");
  expect(read()).toEqual(["first", null]);
  expect(selects).not.toHaveBeenCalled();

  const rolledBack = () => {
    change(store, "never stored", "failed");
    throw new Error("The disk is full");
  };
  expect(() => store.transaction(rolledBack)).toThrow("full");
  expect(read()).toEqual(["first", null]);

  change(other, "second", "stopped");
  expect(read()).toEqual(["second", "stopped"]);
  change(other, "third", "finished");
  expect(store.transaction(read)).toEqual(["third", "finished"]);

  store.append({ conversationId: origin.conversationId }, { type: "conversation.deleted" });
  expect(read()).toEqual([undefined, undefined]);
});

test("the text of many streams is committed together, and one that fails ends only its own run", async () => {
  const { store, ran } = openStore();
  const streams = Array.from({ length: 20 }, () => {
    const origin = { conversationId: addConversation(store, "stream"), generation: 0, runId: newId(), turn: 1 };
    const scope = new RunHandle(store, origin, "reply");
    const stream = new ReplyStream(store, scope, { id: "local", useModel: "m1" });
    stream.add("text", 0, "one");
    return { scope, stream };
  });
  const stored = () => streams.map(({ scope }) => store.snapshot(scope.conversationId).messages[0].content.content);

  const commits = ran("BEGIN IMMEDIATE").length;
  for (const { stream } of streams) stream.add("text", 0, " two");
  await expect.poll(stored).toEqual(Array(20).fill("one two"));
  expect(ran("BEGIN IMMEDIATE").length - commits).toBe(1);

  store.append({ conversationId: streams[19].scope.conversationId, generation: 1 }, { type: "runtime.opened" });
  for (const { stream } of streams) stream.add("text", 0, " three");
  await expect.poll(stored).toEqual([...Array(19).fill("one two three"), "one two"]);
  expect(streams.map(({ scope }) => scope.ending?.failure.code)).toEqual([...Array(19), "STALE_RUNTIME"]);
});

test("long work takes turns, and each pass of the event loop does one slice of it", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  await new Promise(setImmediate);

  const order = [];
  async function work(name) {
    for (let step = 0; step < 3; step++) {
      await yieldToEventLoop();
      order.push(name);
      now += 100;
    }
  }
  await yieldToEventLoop();
  now += 100;

  const all = Promise.all([work("a"), work("b"), work("c")]);
  while (order.filter((name) => name !== "|").length < 9) {
    await new Promise(setImmediate);
    order.push("|");
  }
  await all;
  expect(order.join("").replace(/\|+/g, "|")).toMatch(/^\|?(a\|b\|c\|){3}$/);
});

test("only the conversations that were used last stay open, and never is a running one closed", () => {
  const { store } = openStore();
  const open = new Set();
  const driver = { info: { id: "builtin" }, open: (id) => open.add(id) && { close: () => open.delete(id) } };
  const runtimes = new Runtimes(store, () => [driver]);
  onTestFinished(() => open.forEach((id) => void runtimes.close(id)));

  const [running, ...idle] = Array.from({ length: MAX_IDLE_RUNTIMES + 4 }, () => addConversation(store, "open"));
  for (const id of [running, ...idle]) {
    runtimes.acquire(store.conversation(id));
    runtimes.release(id);
    if (id === running) runtimes.acquire(store.conversation(id));
  }
  expect([...open]).toEqual([running, ...idle.slice(-MAX_IDLE_RUNTIMES)]);
});

test("pages of the list hold each conversation once, also where their times are the same", () => {
  const { store, home } = openStore();
  store.transaction(() => Array.from({ length: 20 }, (_, index) => addConversation(store, `${index}`)));
  using database = new DatabaseSync(home.databaseFile);
  database.exec("UPDATE conversations SET updated_at = rowid / 3");

  const pages = [store.conversations.page({ limit: 4 })];
  while (pages.at(-1).length >= 4)
    pages.push(store.conversations.page({ limit: 4, before: pages.at(-1).at(-1).updatedAt }));
  expect(pages.map(({ length }) => length)).toEqual([6, 6, 6, 2]);
  expect(pages.flat()).toEqual(store.conversations.list());
});
