import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { desk, packageOf, partsOf } from "./desk.ts";

function withBook(...sheets) {
  const made = desk({ "a.json": JSON.stringify({ sheets }) });
  made.office("make", "a.json", "a.xlsx");
  return made;
}

test("subtotals, and a total with no label, are not added again", () => {
  const rows = [
    ["Sales", "2025"],
    ["Region", "Item", "Code", "Amount"],
    ["North", "Rope", "a", 10],
    ["north", "Cord", "b", 20],
    ["North Total", null, null, 30],
    ["Total Fitness", "Rope", "a", 5],
    ["South", "Rope", "a", 7],
    [null, null, null, { formula: "SUM(D3:D4,D6:D7)" }],
  ];

  expect(withBook({ rows }).office("totals", "a.xlsx", "--by", "Region")).toContain(
    "| North | 2 | 30 |\n| Total Fitness | 1 | 5 |\n| South | 1 | 7 |\n| Total | 4 | 42 |\n\nLeft out, as totals themselves: row 5, 8.",
  );
});

test("an option is obeyed or refused, and never passed over", () => {
  const { office } = withBook({ rows: [["N"], [1]] }, { name: "Costs", rows: [["N"], [2]] });

  expect(office("calc", "a.xlsx", "SUM(A:A)", "--sheet", "Costs")).toBe("2\n");
  expect(() => office("set", "a.xlsx", '{"Costs!A2": 3}', "--track")).toThrow("set has no option --track");
  expect(() => office("replace", "a.docx", "a", "b", "--all=false")).toThrow("Usage");
});

test("the zeros that a library saves in place of formulas' values are not taken for figures", async () => {
  const rows = [
    ["Item", "Price"],
    ["Rope", 4],
  ];
  const { office, bytes, cwd } = withBook({ rows, computed: { Amount: "B{row}*3" } });
  const parts = await partsOf(bytes("a.xlsx"));
  const change = (path, from, to) => ({ [path]: String(parts[path]).replace(from, to) });
  const zeroed = {
    ...parts,
    ...change("xl/worksheets/sheet1.xml", "<v>12</v>", "<v>0</v>"),
    ...change("xl/workbook.xml", "<calcPr", '<calcPr fullCalcOnLoad="1"'),
  };
  writeFileSync(join(cwd, "b.xlsx"), await packageOf(zeroed));

  expect(office("totals", "b.xlsx")).toContain("| Total | 1 | 4 | 12 |");
  expect(office("calc", "b.xlsx", "C2+1")).toBe("13\n");
});

test.each([
  ["A;B\nx;1,200\ny;3,400.5\n", 4600.5],
  ["A\tB\nx\t1,200\ny\t3,5\n", 4.7],
  ["A;B\nx;1,200\ny;3\n", 4.2],
])("the other figures of %j tell what its comma means", (content, total) => {
  expect(desk({ "a.csv": content }).office("totals", "a.csv")).toContain(`| Total | 2 | ${total} |`);
});
