import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mergeContents } from "../../src/host/broker/checkpoints/merge.ts";

const merge = (...texts) => mergeContents(...texts.map((text) => Buffer.from(text, "latin1")))?.toString("latin1");

test.each([
  ["changes apart", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"],
  ["the same change on both sides", "a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"],
  ["CRLF, a legacy byte and no last line end", "a\r\nb\r\nc", "\xe9\r\nb\r\nc", "a\r\nb\r\nC", "\xe9\r\nb\r\nC"],
  ["changes that touch", "a\nb\n", "A\nb\n", "a\nB\n", undefined],
  ["two additions in one place", "a\n", "a\nx\n", "a\ny\n", undefined],
  ["a line that one changes and the other removes", "a\nb\nc\n", "a\nB\nc\n", "a\nc\n", undefined],
  ["a binary file", "\0a\nb\nc\n", "\0A\nb\nc\n", "\0a\nb\nC\n", undefined],
])("a merge of %s", (_, base, ours, theirs, merged) => {
  expect(merge(base, ours, theirs)).toBe(merged);
});

test("no line that either side wrote is ever lost, none is doubled, and the sides can swap", () => {
  const base = fc.array(fc.constantFrom("a", "b", "}", ""), { maxLength: 30, size: "max" });
  const edits = fc.array(fc.record({ at: fc.nat(30), removes: fc.nat(2), adds: fc.nat(2) }), { maxLength: 3 });
  const text = (lines) => lines.map((line) => `${line}\n`).join("");
  const edited = (lines, changes, who) =>
    changes.reduce((now, { at, removes, adds }, edit) => {
      const written = Array.from({ length: adds }, (_, line) => `${who} ${edit} ${line}`);
      return now.toSpliced(at % (now.length + 1), removes, ...written);
    }, lines);
  const by = (who, lines) => lines.filter((line) => line.startsWith(who));
  let bothMerged = 0;

  fc.assert(
    fc.property(base, edits, edits, (lines, mine, other) => {
      const [person, agent] = [edited(lines, mine, "person"), edited(lines, other, "agent")];
      const merged = merge(text(lines), text(person), text(agent));
      expect(merge(text(lines), text(agent), text(person))).toBe(merged);
      expect(merge(text(lines), text(person), text(lines))).toBe(text(person));
      if (merged === undefined) return;

      expect(by("person", merged.split("\n"))).toEqual(by("person", person));
      expect(by("agent", merged.split("\n"))).toEqual(by("agent", agent));
      if (by("person", person).length > 0 && by("agent", agent).length > 0) bothMerged++;
    }),
    { seed: 1, numRuns: 1000 },
  );
  expect(bothMerged).toBeGreaterThan(50);
});
