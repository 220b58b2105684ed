import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { afterAll, expect, test, vi } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { Runtimes } from "../../src/host/conversations/runtimes.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { Event } from "../../src/protocol/events.ts";
import { newId } from "../../src/protocol/ids.ts";
import { replay } from "../../src/protocol/reducer/replay.ts";
import { reduce, reduceLive } from "../../src/protocol/reducer/snapshot.ts";
import { cleanEnvironment, makeFolders } from "../../src/testkit/folders.ts";

const folders = makeFolders();
const store = new Store(openDatabase(openHome(cleanEnvironment(folders))), { error: expect.unreachable });
afterAll(() => {
  store.close();
  rmSync(folders.root, { recursive: true });
});

const WHOLE = { limit: 1000 };
const model = { id: "r", useModel: "m", name: "r", baseUrl: "", platform: "custom" };
const extra = { workspace: "/w", ownWorkspace: false, sessionMode: "default", network: false, model };
const added = (messageId, position, status, body) => ({
  type: "message.added",
  messageId,
  msgId: messageId,
  position,
  status,
  body,
});
const text = (content) => ({ type: "text", content: { content } });

function create() {
  const conversationId = newId();
  store.append({ conversationId }, { type: "conversation.created", name: "n", agent: "builtin", extra });
  return conversationId;
}

const streamed = fc.record({
  kind: fc.constantFrom("text", "thinking"),
  pieces: fc.array(fc.string({ unit: "grapheme" }), { maxLength: 3 }),
});
const batch = fc.record({
  asks: fc.boolean(),
  states: fc.array(fc.constantFrom("completed", "denied", "indeterminate"), { minLength: 1, maxLength: 3 }),
});
const turn = fc.record({
  replies: fc.array(fc.oneof(streamed, batch), { maxLength: 3 }),
  outcome: fc.constantFrom("finished", "stopped", "failed"),
  replaced: fc.boolean(),
});
const stories = fc.array(
  fc.oneof({ arbitrary: turn, weight: 3 }, { arbitrary: fc.record({ backTo: fc.nat() }), weight: 1 }),
  { minLength: 1, maxLength: 6 },
);

function* replyEvents(reply, conversationId) {
  const messageId = newId();
  if (reply.pieces) {
    const body =
      reply.kind === "text"
        ? text("")
        : { type: "thinking", content: { content: "", duration: 0, status: "thinking" } };
    yield added(messageId, "left", "work", body);
    for (const [index, piece] of reply.pieces.entries()) {
      yield { type: "message.delta", messageId, offset: reply.pieces.slice(0, index).join("").length, text: piece };
    }
    yield { type: "message.ended", messageId, status: "finish" };
    return;
  }

  const card = {
    callId: "c",
    name: "bash",
    description: "",
    status: "Executing",
    resultDisplay: "",
    renderOutputAsMarkdown: false,
  };
  yield added(messageId, "left", "work", { type: "tool_group", content: reply.states.map(() => card) });
  if (reply.asks) {
    const preview = { kind: "path", path: "/w" };
    const items = [
      { index: 0, callId: "c", tool: "bash", category: "exec", description: "", target: "t", preview, reasons: [] },
    ];
    const approval = { id: newId(), conversationId, messageId, items, expiresAt: null };
    yield { type: "approval.requested", messageId, approval };
    yield { type: "approval.ended", messageId, approvalId: approval.id, indexes: [0], answer: { choice: "once" } };
  }
  for (const [index, state] of reply.states.entries()) {
    const call = { messageId, index, toolCallId: "c", tool: "bash", operationId: newId() };
    yield { type: "call.started", ...call };
    yield { type: "call.settled", ...call, state, output: state };
  }
}

/** Plays a story into the store, and returns the snapshot that a client would have loaded after each event. */
function play(story) {
  const conversationId = create();
  const cuts = [store.snapshot(conversationId, WHOLE)];
  const ends = [{ lastMessageId: null, turn: 0, lastOutcome: null }];
  const append = (origin, body) =>
    store.append({ conversationId, ...origin }, body) && cuts.push(store.snapshot(conversationId, WHOLE));

  for (const step of story) {
    const { state } = store.conversation(conversationId);
    if ("backTo" in step) {
      append({}, { type: "branch.changed", branch: ends[step.backTo % ends.length] });
      continue;
    }
    if (step.replaced) append({ runtimeId: newId(), generation: state.generation + 1 }, { type: "runtime.opened" });

    const [run, askedIn] = [{ runId: newId(), turn: state.turn + 1 }, newId()];
    store.append({ conversationId, ...run }, { type: "run.started", kind: "reply", askedIn });
    append(run, added(askedIn, "right", "finish", text("Go")));
    for (const reply of step.replies) for (const event of replyEvents(reply, conversationId)) append(run, event);
    append(run, { type: "run.ended", outcome: step.outcome, end: { lastOutcome: step.outcome, agentPosition: null } });

    const { lastMessageId, turn, lastOutcome } = store.conversation(conversationId).state;
    ends.push({ lastMessageId, turn, lastOutcome });
  }
  return { cuts, events: store.feed.eventsAfter(conversationId, 0, 10_000) };
}

test("a snapshot from any point plus later events, a full replay and the stored rows all agree", async () => {
  const property = fc.property(stories, (story) => {
    const { cuts, events } = store.transaction(() => play(story));
    const stored = cuts.at(-1);
    expect(replay(events.map((event) => Event.parse(event)))).toEqual(stored);

    for (const cut of cuts) {
      // All events are offered, so those from before the cut must change nothing.
      const { messages, runs, hasEarlier, ...rest } = events.reduce(reduce, cut);
      expect(stored).toMatchObject(JSON.parse(JSON.stringify(rest)));
      expect(messages).toEqual(
        hasEarlier ? stored.messages.slice(stored.messages.length - messages.length) : stored.messages,
      );
      if (!hasEarlier) expect(runs).toEqual(stored.runs);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("live pieces, in any order and with any lost, never double or reorder the stored text", async () => {
  const conversationId = create();
  const messageId = newId();
  store.append({ conversationId }, added(messageId, "left", "work", text("")));
  const start = store.snapshot(conversationId);
  const whole = "abcdefghijklmnop";
  const event = store.append({ conversationId }, { type: "message.delta", messageId, offset: 0, text: whole });

  const property = fc.property(fc.array(fc.tuple(fc.nat(15), fc.nat(6))), (spans) => {
    const lives = spans.map(([offset, length]) => ({
      kind: "delta",
      messageId,
      offset,
      text: whole.slice(offset, offset + length),
    }));
    const live = lives.reduce(reduceLive, start);
    expect(whole.startsWith(live.messages[0].content.content)).toBe(true);
    expect(lives.reduce(reduceLive, reduce(live, event)).messages[0].content.content).toBe(whole);
  });
  await fc.assert(property, { seed: 7 });
});

test("a replaced runtime is closed before the next opens, and what it sends afterwards is dropped", () => {
  const steps = [];
  const open = () => steps.push("open") && { usable: false, close: () => steps.push("close") };
  const runtimes = new Runtimes(store, () => [{ info: { id: "builtin" }, open }]);
  const conversationId = create();
  const { runtimeId, generation } = runtimes.acquire(store.conversation(conversationId));
  runtimes.acquire(store.conversation(conversationId));
  expect(steps).toEqual(["open", "close", "open"]);

  const late = added(newId(), "left", "finish", text("Late"));
  expect(() => store.append({ conversationId, runtimeId, generation }, late)).toThrow("newer runtime");
  const snapshot = store.snapshot(conversationId);
  expect(snapshot.messages).toEqual([]);
  expect(reduce(snapshot, { ...late, conversationId, generation, seq: snapshot.seq + 1, at: 0 }).messages).toEqual([]);
});

test("a transaction that fails stores nothing and tells nobody, and the ledger refuses to start a call twice", () => {
  const conversationId = create();
  const listener = vi.fn();
  const stop = store.feed.onEvent(listener);
  const call = { type: "call.started", messageId: newId(), index: 0, toolCallId: "c", tool: "bash" };
  const start = () => store.append({ conversationId, runId: newId() }, { ...call, operationId: newId() });

  expect(() => store.transaction(() => [start(), start()])).toThrow("UNIQUE");
  expect(store.ledger.list({ conversationId })).toEqual([]);
  expect(listener).not.toHaveBeenCalled();
  stop();
});
