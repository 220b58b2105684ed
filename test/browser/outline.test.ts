import { expect, test } from "vitest";
import { outline } from "../../src/client/views/previews/outline.ts";
import { tableRow } from "../../src/host/tools/documents/parser/draft.ts";

test("a preview shows the cells that a document's text was made of", () => {
  const rows = [
    ["", "a | b", "", ""],
    ["|", "two\nlines", "back\\", "华北"],
  ];
  expect(outline(["--- Sheet 1: Costs ---", ...rows.map(tableRow), "[A note]"].join("\n"))).toEqual([
    { kind: "heading", text: "Sheet 1: Costs", level: 2 },
    { kind: "table", rows },
    { kind: "text", text: "[A note]" },
  ]);
});

test("the rest of a very long sheet stays as text", () => {
  const [table, rest] = outline(Array(7502).fill("| 1 | 2 |").join("\n"));
  expect([table.rows.length, rest.text]).toEqual([7500, "| 1 | 2 |\n| 1 | 2 |"]);
});
