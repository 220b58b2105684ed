import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Presence } from "../../src/host/run/presence.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function isAbandonedAfter(steps, graceSeconds = 10) {
  const presence = new Presence();
  const abandoned = vi.fn();
  presence.watch("here", graceSeconds, abandoned);
  steps((id, conversation) => {
    const window = presence.open(id);
    window.show(conversation);
    return window;
  });
  vi.runAllTimers();
  return abandoned.mock.calls.length > 0;
}

test.each([
  ["its only window is closed", true, (open) => open("a", "here").leave("closed")],
  ["the connection drops", false, (open) => open("a", "here").leave("dropped")],
  ["a window that never showed it is closed", false, (open) => open("a", "there").leave("closed")],
  ["one of two windows is closed", false, (open) => open("a", "here") && open("b", "here").leave("closed")],
  ["the window is reloaded", false, (open) => open("a", "here").leave("closed") ?? open("a", "there")],
  [
    "a reload connects before the old page has gone",
    false,
    (open) => [open("a", "here"), open("a", "here")][0].leave("closed"),
  ],
  ["another window opens it in time", false, (open) => open("a", "here").leave("closed") ?? open("b", "here")],
  ["another window opens something else", true, (open) => open("a", "here").leave("closed") ?? open("b", "there")],
])("when %s, an approval is abandoned: %s", (_, expected, steps) => {
  expect(isAbandonedAfter(steps)).toBe(expected);
});

test("a grace of never outlasts the window", () => {
  expect(isAbandonedAfter((open) => open("a", "here").leave("closed"), null)).toBe(false);
});
