import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import ExcelJS from "exceljs";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, call, say } from "../../src/testkit/model-server/script.ts";
import { fixture, open } from "../documents/bench.ts";
import { changedParts, desk, packageOf, partsOf } from "./desk.ts";

const TASK = join(import.meta.dirname, "../../evals/report-and-deck.yaml");
const openPage = shareBrowser();

const FORMULAS = `SUM(B2:B5) | AVERAGE(B2:B5) | MEDIAN(B2:B5) | STDEV.S(B2:B5) | COUNTA(A2:A5) | COUNTIF(A2:A5,"n*")
  SUMIF(A2:A5,"North",B2:B5) | SUMIFS(B2:B5,A2:A5,"North",B2:B5,">5") | AVERAGEIFS(B2:B5,A2:A5,"<>East") | MAXIFS(B2:B5,A2:A5,"North")
  SUMPRODUCT((A2:A5="North")*B2:B5) | SUM(B2:B5*B2:B5) | HYPERLINK("a","b") | HYPERLINK("c") | IFERROR(B2,0) | SUM(IFERROR(1/(B2:B5-3),0)) | IFERROR(VLOOKUP("x",A2:B5,2,FALSE),"no") | MAX(IF(A2:A5="North",B2:B5)) | SUBTOTAL(9,B2:B5)
  VLOOKUP("East",A2:B5,2,FALSE) | INDEX(A2:A5,MATCH(MAX(B2:B5),B2:B5,0)) | RANK(B2,B2:B5) | LARGE(B2:B5,2) | IFERROR(1/0,"none")
  ROUND(1.005,2) | ROUND(-2.5,0) | ROUND(1234.5,-2) | ROUNDDOWN(1.15,2) | ROUNDUP(1.1,1) | TRUNC(4.35,2) | TRUNC(-4.9) | INT(-1.5) | MOD(-7,3) | -2^2
  MROUND(7,5) | CEILING(2.1,0.5) | B2/B3 | B2*15% | IFS(B2>99,"a",TRUE,"b") | TEXTJOIN("+",TRUE,A2:A5) | TEXT(B3,"#,##0.00")
  UPPER(LEFT(A2,2))&LEN(A3) | YEAR(C2)*100+MONTH(C2) | C3-C2 | DAY(EOMONTH(C2,0)) | NETWORKDAYS(C2,C3) | DATEDIF(C2,C3,"m")
  TEXT(C2,"yyyy-mm") | PMT(0.05/12,60,-10000) | NPV(0.1,B2:B5) | B2>B3 | NA()`.split(/ \| |\n +/);

test("each formula's saved value is the one that LibreOffice works out", async () => {
  const rows = [
    ["Region", "Amount", "Day"],
    ["North", 10.5, { date: "2024-02-10" }],
    ["South", 1200.25, { date: "2024-05-31" }],
    ["North", 3],
    ["East", -7],
    ...FORMULAS.map((formula) => [formula, null, null, { formula }]),
  ];
  const { cwd, office, run, bytes } = desk({ "a.json": JSON.stringify({ rows }) });
  office("make", "a.json", "saved.xlsx");

  // With no saved values, LibreOffice has to work them out itself.
  const parts = await partsOf(bytes("saved.xlsx"));
  const sheet = "xl/worksheets/sheet1.xml";
  const bare = String(parts[sheet]).replace(/<\/f><v>[^<]*<\/v>/g, "</f>");
  writeFileSync(join(cwd, "bare.xlsx"), await packageOf({ ...parts, [sheet]: bare }));
  run("soffice", "--headless", "--convert-to", "csv", "bare.xlsx");

  const saved = Array.from(
    String(parts[sheet]).matchAll(/( t="b")?><f[^>]*>[^<]*<\/f><v>([^<]*)/g),
    ([, isBoolean, value]) => (isBoolean ? String(value === "1").toUpperCase() : value),
  );
  const theirs = Papa.parse(String(bytes("bare.csv")).trim())
    .data.slice(5)
    .map((row) => row[3]);
  const labelled = (values) =>
    values.map((value, index) => `${FORMULAS[index]} = ${Number.isNaN(+value) ? value : (+value).toPrecision(9)}`);
  expect(saved).toHaveLength(FORMULAS.length);
  expect(labelled(saved)).toEqual(labelled(theirs));
});

test("LibreOffice opens its own files after a change, and shows it", async () => {
  const sales = readFileSync(join(TASK, "../fixtures/sales/sales.xlsx"));
  const { office, run, bytes } = desk({ "sales.xlsx": sales, "a.docx": fixture("contract.docx") });
  run("soffice", "--headless", "--convert-to", "xlsx", "--outdir", "own", "sales.xlsx");
  const before = bytes("own/sales.xlsx");

  office("set", "own/sales.xlsx", '{"D2": 121, "C2": "=1+1"}');
  office("replace", "a.docx", "250 euros", "300 pounds");
  run("soffice", "--headless", "--convert-to", "csv", "own/sales.xlsx");
  run("soffice", "--headless", "--convert-to", "odt", "a.docx");

  expect(await changedParts(before, bytes("own/sales.xlsx"))).toEqual(["xl/worksheets/sheet1.xml"]);
  expect(String(bytes("sales.csv"))).toMatch(/North,=1\+1,121,.*10,?829\.5.*Total,,,848,.*64,?572/s);
  expect(await open(bytes("a.odt")).read()).toMatch(/\[Inserted: 300\].*\[Deleted: euros\]\[Inserted: pounds\]/);
});

test("LibreOffice reads a table that has gained a row and two columns, and works out the same values", async () => {
  const book = new ExcelJS.Workbook();
  const sheet = book.addWorksheet("Sales");
  const twice = "Items[[#This Row],[Price]]*2";
  const rows = [1, 5].map((price) => [price, { formula: twice }]);
  sheet.addTable({ name: "Items", ref: "A1", columns: [{ name: "Price" }, { name: "Twice" }], rows });
  sheet.getCell("F1").value = { formula: "SUM(A2:B3)" };
  const made = await partsOf(await book.xlsx.writeBuffer());
  const [table, cells] = ["xl/tables/table1.xml", "xl/worksheets/sheet1.xml"];
  const column = `$1><calculatedColumnFormula>${twice}</calculatedColumnFormula></tableColumn>`;
  const calculated = String(made[table]).replace(/(name="Twice"[^>]*)\/>/, column);
  const { cwd, office, run, bytes } = desk({ "a.xlsx": await packageOf({ ...made, [table]: calculated }) });

  office("set", "a.xlsx", JSON.stringify({ A4: 7, C1: "Tax & fee", C2: 100 }));
  office("set", "a.xlsx", JSON.stringify({ D1: "Net", D2: { formula: "B2-C2" }, F2: { formula: "SUM(Items[Net])" } }));
  const parts = await partsOf(bytes("a.xlsx"));
  const bare = String(parts[cells]).replace(/<\/f><v>[^<]*<\/v>/g, "</f>");
  writeFileSync(join(cwd, "bare.xlsx"), await packageOf({ ...parts, [cells]: bare }));
  run("soffice", "--headless", "--convert-to", "csv", "a.xlsx", "bare.xlsx");

  const expected = "Price,Twice,Tax & fee,Net,,139\n1,2,100,-98,,-74\n5,10,,10,,\n7,14,,14,,\n";
  expect([String(bytes("a.csv")), String(bytes("bare.csv"))]).toEqual([expected, expected]);
  expect(String(parts[cells])).toMatch(/<v>139<.*<v>-74</s);
});

test.each([
  ["good", 0],
  ["bad", 1],
])("the golden task's %s run exits with %i", async (script, code) => {
  await using app = await startApp({ config: null });
  const command = app.spawn(["eval", TASK, "--scripted", script, "--json"]);
  await expect.poll(() => command.result, { timeout: 110_000 }).toBeDefined();

  const failed = JSON.parse(command.stdout).trials[0].checks.filter(({ passed }) => !passed);
  expect(failed.map(({ name }) => name)).toEqual(Array(2 * code).fill(expect.stringContaining("soffice")));
  expect(command.result.code).toBe(code);
});

test("the agent and the person see a deck's pages", async () => {
  await using app = await startApp({
    files: { "a.md": "# One\n## Two\n- Point" },
    config: (model) => ({
      routes: {
        local: { api: "openai-completions", baseUrl: model.baseUrl, models: [{ id: "m1", input: ["text", "image"] }] },
      },
    }),
    script: [
      bash("belay-office make a.md a.pptx"),
      call("read", { path: "a.pptx", asImage: true }),
      say("See [the deck](a.pptx)"),
    ],
  });
  const id = await app.start("Make a deck", { mode: "auto" });
  await expect.poll(() => app.model.requests.length, { timeout: 90_000 }).toBe(3);

  const sent = JSON.stringify(app.model.requests[2].body);
  expect(app.model.requests[2].messages.findLast(({ role }) => role === "tool").text).toContain(
    "In LibreOffice, a.pptx has 2 pages.",
  );
  expect(sent.match(/data:image\//g)).toHaveLength(2);

  await using page = await openPage(app.url.replace("/?", `/conversation/builtin/${id}?`));
  await page.getByText("the deck", { exact: true }).click();
  await page.getByRole("img", { name: "Page 2 of 2" }).waitFor();
});

test("a picture that a document links to is not fetched when its pages are drawn", async () => {
  let requests = 0;
  await using server = createServer((_, response) => response.end(String(++requests))).listen(0, "127.0.0.1");
  await once(server, "listening");

  const address = `http://127.0.0.1:${server.address().port}/a.png`;
  const parts = await partsOf(fixture("contract.odt"));
  const frame = `<text:p><draw:frame svg:width="2cm" svg:height="2cm"><draw:image xlink:href="${address}" xlink:type="simple"/></draw:frame></text:p>`;
  const linked = await packageOf({
    ...parts,
    "content.xml": String(parts["content.xml"]).replace("</office:text>", `${frame}$&`),
  });

  expect(await open(linked, { libreOffice: true }).read({ asImage: true, page: 1 })).toContain(
    "The images show page 1.",
  );
  expect(requests).toBe(0);

  const { cwd } = desk({ "a.odt": linked });
  await promisify(execFile)("soffice", ["--headless", "--convert-to", "pdf", "a.odt"], {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd },
  });
  expect(requests, "Unconfined, LibreOffice does fetch it").toBeGreaterThan(0);
});
