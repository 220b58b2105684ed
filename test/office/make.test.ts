import { expect, test } from "vitest";
import { readMarkdown } from "../../src/skills/office/make/markdown.ts";
import { planSlides } from "../../src/skills/office/make/slides.ts";
import { desk } from "./desk.ts";

const chart = (...lines) => `\`\`\`chart\n${lines.join("\n")}\n\`\`\`\n`;

test("a workbook from a CSV file has its formulas' values, and what only looks like a formula or a number stays text", async () => {
  const sheet = {
    name: "Sales",
    from: "a.csv",
    computed: { Sum: "C{row}*2" },
    totals: ["Sum"],
    formats: { Sum: "0.0" },
  };
  const { office, read } = desk({
    "a.csv": "\uFEFFCode;Day;Price\r\n007;2025-03-31;1.200,5\r\n\r\n=1+1;2025-04-01;2,25\r\n",
    "a.json": JSON.stringify({ sheets: [sheet] }),
  });
  office("make", "a.json", "A.XLSX");

  expect(await read("A.XLSX")).toContain(
    "| 2 | 007 | 2025-03-31 | 1,200.50 | 2401.0 |\n| 3 | =1+1 | 2025-04-01 | 2.25 | 4.5 |\n| 4 | Total |  |  | 2405.5 |",
  );
  expect(office("totals", "A.XLSX", "--by", "day")).toContain(
    "| 2025-04 | 1 | 2.25 | 4.5 |\n| Total | 2 | 1202.75 | 2405.5 |",
  );
});

test("a script can import or require each library", () => {
  const { office } = desk({
    "a.mjs": `import { Packer } from "docx"; import { ChartRun } from "docx/charts"; import Deck from "pptxgenjs"; import "./b.cjs";
      console.log(typeof Packer.toBuffer, typeof ChartRun, typeof new Deck().addSlide, process.argv[2]);`,
    "b.cjs":
      'console.log(new (require("exceljs").Workbook)().addWorksheet("S").name, typeof require("jszip").loadAsync);',
  });
  expect(office("run", "a.mjs", "word")).toBe("S function\nfunction function function word\n");
});

test("a chart's numbers are read as they are written, or refused", () => {
  expect(
    readMarkdown(chart("| A | B |", "|---|---|", "| x | $1,200.5 |", "| y | -$3 |", "| z | |"), "."),
  ).toMatchObject([{ format: "$#,##0.0", series: [{ name: "B", values: [1200.5, -3, null] }] }]);
  expect(() => readMarkdown(chart("| A | B |", "| x | 1,5 |"), ".")).toThrow('"1,5" in the chart is not a number');
  expect(() => readMarkdown(chart("A,B", "x,1,200"), ".")).toThrow("has 3 cells");
  expect(() => readMarkdown(chart("type: pie", "A,B", "x,-1"), ".")).toThrow("none of them negative");
});

test("what does not fit on a slide goes on to the next, and nothing is lost", () => {
  const lines = (line) => Array.from({ length: 16 }, (_, index) => line(index)).join("\n");
  const source = `# Deck\nBy us\n## Points\n${lines((n) => `- p${n}`)}\nNotes: Breathe\n## Rows\n| A |\n|---|\n${lines((n) => `| r${n} |`)}`;
  const slides = planSlides(readMarkdown(source, "."));

  expect(
    slides.map(({ title, words, figures, notes }) => [title, words.length, figures[0]?.figure.rows.length, notes]),
  ).toEqual([
    ["Deck", 1, undefined, ""],
    ["Points", 8, undefined, "Breathe"],
    ["Points", 8, undefined, ""],
    ["Rows", 0, 9, ""],
    ["Rows", 0, 9, ""],
  ]);
});
