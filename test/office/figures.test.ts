import { writeFileSync } from "node:fs";
import { join } from "node:path";
import ExcelJS from "exceljs";
import { expect, test } from "vitest";
import { readFigure } from "../../src/skills/office/figures.ts";
import { columnShares, fittingPoints } from "../../src/skills/office/make/columns.ts";
import { plainText, readMarkdown } from "../../src/skills/office/make/markdown.ts";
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

test.each([
  ["-$1,200.50", -1200.5],
  ["($300)", -300],
  ["$ (300)", -300],
  ["12.5％", 0.125],
  ["￥1,200", 1200],
  ["0,125", undefined],
  ["007", undefined],
  ["(300", undefined],
  ["4111111111111111", undefined],
])("%s is the figure %s", (text, value) => {
  expect(readFigure(text)?.value).toBe(value);
});

test("a product keeps its stars", () => {
  expect(plainText(readMarkdown("12*30*5 and *5* days", ".")[0].spans)).toBe("12*30*5 and 5 days");
});

test("each column of a crowded table has room for its longest figure", () => {
  const row = `|${" $12,345,678.90 |".repeat(5)} ${"long note ".repeat(9)}|`;
  const [table] = readMarkdown(`${"| A ".repeat(6)}|\n${"|---".repeat(6)}|\n${row}`, ".");
  const points = fittingPoints(table, 465, 9.5);

  // In Arial a digit is 0.556 of the font's size, and a cell's margins take 11 points.
  expect(columnShares(table, 465, points)[0] * 465).toBeGreaterThan(14 * 0.556 * points + 11);
});

test("a formula that gives a date shows one, and one that counts days does not", async () => {
  const rows = [["Day"], [{ date: "2025-03-31" }]];
  const { office, read } = withBook({ rows, computed: { Due: "A{row}+30", Days: "B{row}-A{row}" } });

  expect(await read("a.xlsx")).toMatch(/\| 2025-03-31 \| (2025-04-30|4\/30\/(20)?25) \| 30 \|/);
  expect(office("calc", "a.xlsx", "MAX(B:B)")).toBe("2025-04-30\n");
});

test("bold text may end with Chinese punctuation", () => {
  expect(readMarkdown("**结论：**增长", ".")[0].spans).toEqual([{ text: "结论：", bold: true }, { text: "增长" }]);
});

test("no subtotal is added twice, and merged or differently spelt names make one group", async () => {
  const book = new ExcelJS.Workbook();
  const sheet = book.addWorksheet("S");
  sheet.addRows([
    ["Period", "2025"],
    ["Region", "Client", "Amount"],
    ["North", "Total Energies", 100],
    [null, "B", 50],
    ["North 汇总", null, 150],
    ["South", "C", 7],
    ["SOUTH", "D", 3],
    ["Both", null, { formula: "SUBTOTAL(9,C6:C7)", result: 10 }],
    [null, null, 160],
  ]);
  sheet.mergeCells("A3:A4");
  const { office } = desk({ "a.xlsx": Buffer.from(await book.xlsx.writeBuffer()) });

  expect(office("totals", "a.xlsx", "--by", "region")).toMatch(
    /\| North \| 2 \| 150 \|\n\| South \| 2 \| 10 \|\n\| Total \| 4 \| 160 \|\s+Left out.*row 5, 8, 9\.\s+Added, but.*row 3\./,
  );
});

test("money and percentages in a CSV file are numbers, and what has two meanings is named or refused", async () => {
  const { office, read } = desk({
    "a.csv": 'Who,Paid,Rate,Mixed\r\nA,"$1,200.50",12.5%,$5\r\nB,($200.00),3%,€5\r\n',
    "b.csv": "sep=;\nWho;Paid\nA;1.200\nB;950\n",
    "c.csv": "Who,Paid\nA,950\nB,1,200\n",
  });

  expect(office("totals", "a.csv")).toMatch(/Total \| 2 \| 1000.5 \|\s+Percentages, so not added: Rate.*a!D2 "\$5"/s);
  expect(office("make", "a.csv", "a.xlsx")).toContain("SUM passes over: a!D2, a!D3");
  expect(await read("a.xlsx")).toContain("| A | $1,200.50 | 12.5% | $5 |");
  expect(office("calc", "b.csv", "SUM(B2:B3)")).toMatch(/^950\n.*b!B2 "1.200"/);
  expect(() => office("totals", "c.csv")).toThrow("Row 3 of the CSV has more cells");
});
