import { expect, test } from "vitest";
import { changedParts, desk, links, packageOf, partsOf } from "./desk.ts";

const number = (address, value) => `<c r="${address}" s="1"><v>${value}</v></c>`;
const formula = (address, inner, value) =>
  `<c r="${address}">${inner.startsWith("<") ? inner : `<f>${inner}</f>`}<v>${value}</v></c>`;
const sheet = (rows, more = "") =>
  `<worksheet><sheetData>${rows.map((cells, index) => `<row r="${index + 1}">${cells}</row>`).join("")}</sheetData>${more}</worksheet>`;

/** As Excel writes it: with a shared formula, a name, a table, a chart and an order of calculation. */
const workbook = (summary, more = {}) =>
  packageOf({
    "[Content_Types].xml": '<Types><Override PartName="/xl/calc.xml"/></Types>',
    "_rels/.rels": links(["officeDocument", "xl/book.xml"]),
    "xl/_rels/book.xml.rels": links(
      ["worksheet", "a.xml"],
      ["worksheet", "b.xml"],
      ["calcChain", "calc.xml"],
      ["styles", "styles.xml"],
    ),
    "xl/book.xml": `<workbook><sheets><sheet name="My data" r:id="r0"/><sheet name="Sum" r:id="r1"/></sheets><definedNames><definedName name="First">'My data'!$A$2</definedName></definedNames></workbook>`,
    "xl/a.xml": sheet(
      [
        '<c r="A1" t="inlineStr"><is><t>Price</t></is></c>',
        number("A2", 1) + formula("B2", '<f t="shared" si="0" ref="B2:B3">A2*2</f>', 2),
        number("A3", 5) + formula("B3", '<f t="shared" si="0"/>', 10),
      ],
      '<mergeCells><mergeCell ref="D1:E1"/></mergeCells>',
    ),
    "xl/_rels/a.xml.rels": links(["table", "t.xml"]),
    "xl/t.xml": '<table displayName="Items" ref="A1:A3"><tableColumn name="Price"/></table>',
    "xl/b.xml": sheet(summary),
    "xl/calc.xml": "<calcChain/>",
    ...more,
    "xl/styles.xml":
      '<styleSheet><cellXfs count="2"><xf numFmtId="0"/><xf numFmtId="4" fontId="1"/></cellXfs></styleSheet>',
    "xl/charts/chart1.xml": `<c:chart><c:numRef><c:f>'My data'!$B$2:$B$3</c:f><c:numCache><c:ptCount val="2"/><c:pt idx="0"><c:v>2</c:v></c:pt><c:pt idx="1"><c:v>10</c:v></c:pt></c:numCache></c:numRef></c:chart>`,
  });

async function set(cells, summary = [], more = {}) {
  const before = await workbook(summary, more);
  const { office, bytes } = desk({ "a.xlsx": before });
  const said = office("set", "a.xlsx", JSON.stringify(cells));
  const parts = Object.entries(await partsOf(bytes("a.xlsx"))).map(([path, content]) => [path, String(content)]);
  return { said, parts: Object.fromEntries(parts), changed: await changedParts(before, bytes("a.xlsx")) };
}

test("a new number reaches formulas through shared ones, names and tables, and the chart; nothing else changes", async () => {
  const summary = (total, prices) => [
    formula("A1", "SUM('My data'!B:B)", total),
    formula("A2", "SUM(Items[Price])*First", prices),
    formula("A3", "VENDOR(First)", 7),
  ];
  const { parts, changed } = await set({ "'My data'!A3": 6.5 }, summary(12, 6));

  expect(changed).toEqual(["xl/a.xml", "xl/b.xml", "xl/charts/chart1.xml"]);
  expect(parts["xl/a.xml"]).toContain(number("A3", 6.5) + formula("B3", '<f t="shared" si="0"/>', 13));
  expect(parts["xl/b.xml"]).toBe(sheet(summary(15, 7.5)));
  expect(parts["xl/charts/chart1.xml"]).toContain('<c:v>2</c:v></c:pt><c:pt idx="1"><c:v>13</c:v>');
});

test("a formula that cannot be worked out loses its old value, and so does what reads it", async () => {
  const summary = [
    formula("A1", "IFERROR(VENDOR(First),0)", 0),
    formula("A2", "A1+1", 1),
    formula("A3", "First+1", 99),
  ];
  const { said, parts } = await set({ "My data!A2": 3 }, summary);

  expect(said).toMatch(/Not worked out.*Sum!A1, Sum!A3, Sum!A2/);
  expect(parts["xl/b.xml"]).not.toContain("<v>");
  expect(parts["xl/book.xml"]).toContain('<calcPr fullCalcOnLoad="1"/>');
});

test("text stays text, a date shows as one, and a shared formula outlives the cell that held it", async () => {
  const { said, parts } = await set({
    "My data!B2": "=1+1",
    "My data!A9": { formula: '=ROUND(1.005,2)&concat("<")' },
    "My data!A4": { date: "2024-02-29" },
  });

  expect(said).toContain('Kept as text, though it starts with "=": My data!B2');
  expect(parts["xl/a.xml"]).toContain('<c r="B2" t="inlineStr"><is><t xml:space="preserve">=1+1</t></is></c>');
  expect(parts["xl/a.xml"]).toContain(
    `${formula("B3", "A3*2", 10)}</row><row r="4"><c r="A4" s="2"><v>45351</v></c></row><row r="9">`,
  );
  expect(parts["xl/a.xml"]).toContain('<f>ROUND(1.005,2)&amp;_xlfn.CONCAT("&lt;")</f><v>1.01&lt;</v>');
  expect(parts["xl/styles.xml"]).toContain('<xf numFmtId="14" fontId="1" applyNumberFormat="1"/></cellXfs>');
  expect(JSON.stringify(parts)).not.toContain("calc.xml");
});

test.each([
  ["Name the sheet", { A2: 1 }],
  ["is merged into D1", { "My data!E1": 1 }],
  ["names a table's column", { "My data!A1": "Cost" }],
  ["Cannot work out Sum!A2", { "Sum!A2": { formula: "IFERROR(SUM(LEN(C1:C3)),0)" } }],
  ["is malformed", { "Sum!A1": { formula: "SUM(1," } }],
  ["Cannot work out Sum!A1", { "My data!A2": 2, "Sum!A1": { formula: "A1+1" } }],
])("a change that would not hold is refused, and the file is left as it was: %s", async (message, cells) => {
  const before = await workbook([]);
  const { office, bytes } = desk({ "a.xlsx": before });

  expect(() => office("set", "a.xlsx", JSON.stringify(cells))).toThrow(message);
  expect(bytes("a.xlsx")).toEqual(before);
});

const PIVOT = "xl/pivotCache/pivotCacheDefinition1.xml";
const pivot = (ref, attributes = "") =>
  `<pivotCacheDefinition${attributes}><cacheSource><worksheetSource ref="${ref}" sheet="My data"/></cacheSource></pivotCacheDefinition>`;

test("rows under a list join its table, sums, chart and pivot table, and a total under them does not", async () => {
  const summary = (last, [prices, large]) => [
    formula("A1", "SUM(Items[Price])", prices),
    formula("A2", `SUMIF('My data'!$A$2:$A$${last},"&gt;2",'My data'!B2:B${last})`, large),
  ];
  const cells = { A4: 7, B4: 14, A5: 3, B5: 6, B6: { formula: "SUM(B2:B5)" } };
  const named = Object.fromEntries(Object.entries(cells).map(([address, content]) => [`My data!${address}`, content]));
  const { said, parts } = await set(named, summary(3, [6, 10]), { [PIVOT]: pivot("A1:B3") });

  expect(parts["xl/b.xml"]).toBe(sheet(summary(5, [16, 30])));
  expect(parts["xl/t.xml"]).toBe('<table displayName="Items" ref="A1:A5"><tableColumn name="Price"/></table>');
  expect(parts["xl/charts/chart1.xml"]).toMatch(/\$B\$2:\$B\$5<.*ptCount val="4".*idx="3"><c:v>6</);
  expect(parts[PIVOT]).toBe(pivot("A1:B5", ' refreshOnLoad="1"'));
  expect(said).toMatch(/Extended.*Items \(A1:A5\).*Sum!A2.*Pivot tables show their old figures/s);
});

test("a running total and a range over a part of the list are named, and stay as they are", async () => {
  const rows = [1, 2, 3, 4].map((row) => number(`A${row}`, row));
  rows[0] += formula("D1", "SUM(A3:A4)", 7) + formula("E1", "SUM(A1:A2)", 3) + formula("F1", "SUM(A1:A4)", 10);
  rows[3] += formula("B4", "SUM(A$1:A4)", 10);
  const { said, parts } = await set({ "Sum!A5": 5 }, rows);

  const formulas = [...parts["xl/b.xml"].matchAll(/<f>(.*?)<.*?<v>(\d+)/g)].map(
    ([, text, value]) => `${text} ${value}`,
  );
  expect(formulas).toEqual(["SUM(A3:A4) 7", "SUM(A1:A2) 3", "SUM(A1:A5) 15", "SUM(A$1:A4) 10"]);
  expect(said).toContain("leave them out: Sum!D1 (=SUM(A3:A4)), Sum!B4 (=SUM(A$1:A4)).");
});

const columns = (...inner) => `<tableColumns count="${inner.length}">${inner.join("")}</tableColumns>`;
const items = (ref, ...inner) =>
  `<table displayName="Items" ref="${ref}"><autoFilter ref="${ref}"/>${columns('<tableColumn id="1" name="Price"/>', ...inner)}</table>`;
const calculated = (id, name, text) =>
  `<tableColumn id="${id}" name="${name}"><calculatedColumnFormula>${text}</calculatedColumnFormula></tableColumn>`;
const TWICE = calculated(2, "Twice", "A2*2");

test.each([
  [{}, "Column1"],
  [{ "My data!C1": 2025 }, "2025"],
  [{ "My data!C1": "price" }, "price2"],
])("with %j a new column joins its table as %s, and what covers the whole table", async (heading, name) => {
  const summary = (last, total) => [
    formula("A1", `SUM('My data'!A2:${last}3)`, total),
    formula("A2", "SUM('My data'!B2:B3)", 12),
    formula("A3", "SUM('My data'!A2:B2)", 3),
    formula("A4", "SUM(Items)", total),
  ];
  const more = { "xl/t.xml": items("A1:B3", TWICE), [PIVOT]: pivot("A1:B3") };
  const { said, parts } = await set({ ...heading, "My data!C2": 4 }, summary("B", 18), more);

  expect(parts["xl/t.xml"]).toBe(items("A1:C3", TWICE, `<tableColumn id="3" name="${name}"/>`));
  expect(parts["xl/a.xml"]).toContain(`<c r="C1" t="inlineStr"><is><t xml:space="preserve">${name}<`);
  expect(parts["xl/b.xml"]).toBe(sheet(summary("C", 22)));
  expect(said).toContain("leave it out: Sum!A3 (=SUM('My data'!A2:B2)), a chart, a pivot table.");
});

test("a formula in a table's new column fills it, and a sum over the table does not count it twice", async () => {
  const summary = [formula("A1", "SUM('My data'!A2:B3)", 18)];
  const cells = { "My data!C1": "Both", "My data!C3": { formula: "SUM(A3:B3)" } };
  const { said, parts } = await set(cells, summary, { "xl/t.xml": items("A1:B3", TWICE) });

  expect(parts["xl/t.xml"]).toBe(items("A1:C3", TWICE, calculated(3, "Both", "SUM(A2:B2)")));
  expect(parts["xl/a.xml"]).toContain(formula("C2", "SUM(A2:B2)", 3));
  expect(parts["xl/b.xml"]).toBe(sheet(summary));
  expect(said).toContain("leave it out: Sum!A1");
});

test("a row's total takes in a number that is put between it and its range, but no subtotal", async () => {
  const shared = ['<f t="shared" si="0" ref="E1:E3">SUM(A1:B1)</f>', ...Array(2).fill('<f t="shared" si="0"/>')];
  const rows = shared.map(
    (inner, at) => number(`A${at + 1}`, 1) + number(`B${at + 1}`, 2) + formula(`E${at + 1}`, inner, 3),
  );
  const { parts } = await set({ "Sum!C1": 4, "Sum!D1": 5, "Sum!C2": { formula: "SUM(A2:B2)" } }, rows);

  for (const total of [formula("E1", "SUM(A1:D1)", 12), formula("E2", "SUM(A2:B2)", 3), formula("E3", "SUM(A3:B3)", 3)])
    expect(parts["xl/b.xml"]).toContain(total);
});

test.each([
  ["A2*2", formula("B4", "A4*2", 8)],
  ["Items[[#This Row],[Price]]+A2", formula("B4", "Items[[#This Row],[Price]]+A4", 8)],
  ["VENDOR(A2)", '<c r="B4"><f>VENDOR(A4)</f></c>'],
])("a new row gets its column's formula %s, unless its cell is set", async (text, cell) => {
  const table = items("A1:B3", calculated(2, "Twice", text));
  const { parts } = await set({ "My data!A4": 4, "My data!A5": 1, "My data!B5": 0 }, [], { "xl/t.xml": table });

  expect(parts["xl/a.xml"]).toContain(cell);
  expect(parts["xl/a.xml"]).toContain('<c r="B5"><v>0</v></c>');
});
