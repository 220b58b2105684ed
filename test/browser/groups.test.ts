import { expect, test } from "vitest";
import { groupConversations } from "../../src/client/app/list/groups.ts";

const now = new Date(2026, 2, 10, 0, 5);

function conversation(name: string, updated: Date, extra = {}, status = "finished") {
  return { name, status, createdAt: 0, updatedAt: updated.getTime(), extra: { workspace: "/a", ...extra } };
}

const outline = (conversations, grouping) =>
  groupConversations(conversations, grouping, now).map(({ key, conversations }) => [
    key,
    ...conversations.map(({ name }) => name),
  ]);

test("days begin at local midnight, and older conversations go by month", () => {
  const conversations = [
    conversation("old", new Date(2025, 11, 31, 23)),
    conversation("kept", new Date(2020, 0, 1), { pinned: true }),
    conversation("late", new Date(2026, 2, 9, 23, 59)),
    conversation("early", new Date(2026, 2, 10)),
    conversation("recent", new Date(2026, 2, 3)),
  ];

  expect(outline(conversations, "day")).toEqual([
    ["pinned", "kept"],
    ["today", "early"],
    ["yesterday", "late"],
    ["week", "recent"],
    ["month,2025,11", "old"],
  ]);
});

test("folders are ordered by their latest conversation, and a running one leads", () => {
  const conversations = [
    conversation("older", new Date(1)),
    conversation("own", new Date(2), { ownWorkspace: true }),
    conversation("newer", new Date(3)),
    conversation("busy", new Date(0), { workspace: "/b" }, "running"),
  ];

  expect(outline(conversations, "folder")).toEqual([
    ["folder,/b", "busy"],
    ["folder,/a", "newer", "older"],
    ["own", "own"],
  ]);
});
