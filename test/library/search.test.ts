import * as fc from "fast-check";
import { expect, test } from "vitest";
import { search } from "../../src/host/conversations/library/search.ts";
import { addConversation, makeHome, withStore } from "../store/home.ts";

function add(store, conversationId, content, status = "finish") {
  const messageId = crypto.randomUUID();
  const body = { type: "text", content: { content } };
  store.append({ conversationId }, { type: "message.added", messageId, msgId: "", position: "left", status, body });
  return messageId;
}

const found = (store, query) => search(store, query).messages.map(({ messageId }) => messageId);
const marked = ({ text, ranges }) => ranges.map(({ start, end }) => text.slice(start, end));

test("any words find just the messages that hold them all, in any script, and no sign is syntax", async () => {
  const unit = fc.constantFrom(...'aAbéÉ端口错😀"*%_-:(^\\ \n\0', "OR", "NOT");
  const texts = await fc.sample(fc.string({ unit, maxLength: 40, size: "max" }), { seed: 1, numRuns: 150 });
  const queries = await fc.sample(fc.string({ unit, minLength: 1, maxLength: 4 }), { seed: 2, numRuns: 400 });

  withStore(makeHome(), (store) => {
    const id = addConversation(store, "Mixed");
    const ids = store.transaction(() => texts.map((text) => add(store, id, text)));

    for (const text of queries) {
      const words = text.toLowerCase().match(/[^ \n\0]+/g);
      const wanted = ids.filter((_, index) => words?.every((word) => texts[index].toLowerCase().includes(word)));
      expect(found(store, { text, limit: 200 }), JSON.stringify(text)).toEqual(wanted.reverse());
    }
  });
});

test("a hit tells its place and marks its matches, names are found, and pages follow one another", () => {
  withStore(makeHome(), (store) => {
    const conversationId = addConversation(store, "端口 Report");
    const first = add(
      store,
      conversationId,
      `${"😀".repeat(99)}x服务的端口\nis in the REPORT${" and so on".repeat(50)}`,
    );
    const left = add(store, conversationId, "report 端口");
    store.append({ conversationId }, { type: "branch.changed", branch: { lastMessageId: first } });
    const elsewhere = add(store, addConversation(store, "Other"), "端口 report");

    const text = "report 端口";
    const page = search(store, { text, limit: 2 });
    expect(page.names.map(({ snippet }) => marked(snippet))).toEqual([["端口", "Report"]]);
    expect(page).toMatchObject({
      hasMore: true,
      messages: [{ messageId: elsewhere }, { messageId: left, active: false }],
    });

    const next = search(store, { text, before: page.messages[1].seq });
    expect(next).toMatchObject({ hasMore: false, names: [], messages: [{ messageId: first, active: true }] });
    expect(marked(next.messages[0].snippet)).toEqual(["端口", "REPORT"]);
    expect(next.messages[0].snippet.text).toMatch(/^…(😀)+x服务.{100,160}…$/u);
    expect(found(store, { text, conversationId })).toEqual([left, first]);
  });
});

test("a streamed message is indexed when it ends", () => {
  withStore(makeHome(), (store) => {
    const conversationId = addConversation(store, "Stream");
    const messageId = add(store, conversationId, "water", "work");
    store.append({ conversationId }, { type: "message.delta", messageId, offset: 5, text: "melon" });
    expect(found(store, { text: "water" })).toEqual([]);

    store.append({ conversationId }, { type: "message.ended", messageId, status: "canceled" });
    expect(found(store, { text: "watermelon" })).toEqual([messageId]);
  });
});
