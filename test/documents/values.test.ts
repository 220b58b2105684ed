import { expect, test } from "vitest";
import { LIMITS } from "../../src/host/tools/documents/documents.ts";
import { Draft } from "../../src/host/tools/documents/parser/draft.ts";
import { read } from "../../src/host/tools/documents/parser/office.ts";
import { fixture, open, pdfFile, wordFile } from "./bench.ts";

// LibreOffice made the fixtures from the files in sources/.

async function readOffice(bytes) {
  const draft = new Draft(LIMITS.characters);
  return draft.finish(await read(new Uint8Array(bytes), draft, LIMITS)).text;
}

const IN_BOTH = [
  "Pay within ~~30~~60 days.",
  "Notice is ~~two~~ three weeks.",
  "The plot is 10<sup>2</sup> metres, with H<sub>2</sub>O.",
  "See [the terms](https://example.com/terms) first.",
  "is Overprinted here.",
  "שלום עולם גדול",
  "המחיר הוא 250 שקל (כולל מס)",
  "لا يوجد 1,250.50 دولار",
  "Ångström 😀 staff",
  "| Region | Q1 | Q2 | Q3 |\n| North | 10 |  | 55 |",
  "|  | 20 |  |\n| South, with the islands and the coast | closed |  | 7 |",
  "| Item | Jan | Feb | Mar |\n| Bolts | 11 |  | 66 |\n| Nuts |  | 1,200 |  |\n|  | 11 | 1,200 | 66 |",
];

test.each([
  [
    "contract.docx",
    [
      ...IN_BOTH,
      "The fee is [Deleted: 100][Inserted: 250] euros.",
      "The deposit is 500[^1] in all.[^comment1]",
      "[^1]: Before tax.\n[^comment1]: Seller: Too low.",
      "[Hidden: Never below 200.]",
      "4. Delivery\n  (a) By road\n5. Returns",
      "[Text box: Valid until May]",
      "| [merged with above] |  | 20 |",
    ],
  ],
  [
    "prices.xlsx",
    [
      "| Old | ~~40~~ |\n| 3 | Days | ~~30~~60 |\n| 4 | Area | 10<sup>2</sup> |",
      "| Link | [Shop](https://example.com/shop) |",
      "| Double | 80 |\n| 10 | Error | #DIV/0! |",
      'B6 =HYPERLINK("https://example.com/help","Help")\nB9 =B2*2',
      "[Comment on B7: Agreed by phone.]\n[Text box: Prices exclude tax]",
    ],
  ],
  [
    "pitch.pptx",
    [
      "Now ~~30~~60 seats on 10<sup>2</sup> metres\n[Demo](https://example.com/demo)\n1. Sign\n2. Pay",
      "| Team |  | 55 |\n[Notes: Do not promise May.]\n[Comment: Check the price.]",
    ],
  ],
])("%s keeps what its formatting means", async (name, expected) => {
  const text = await readOffice(fixture(name));
  for (const part of expected) expect(text).toContain(part);
});

test.each([
  ["contract.odt", "contract.docx", {}],
  ["prices.ods", "prices.xlsx", { '";"': '","' }],
  ["pitch.odp", "pitch.pptx", {}],
])("%s reads as %s does", async (name, twin, differences) => {
  const text = await readOffice(fixture(name));
  const alike = Object.entries(differences).reduce((all, [own, other]) => all.replace(own, other), text);
  expect(alike).toBe(await readOffice(fixture(twin)));
});

test("a PDF keeps what its formatting means, its cells and the order of its columns", async () => {
  const text = await open(fixture("contract.pdf")).read();

  for (const part of [...IN_BOTH, "~~100~~250 euros", "500<sup>1</sup> in all", "The office floor"]) {
    expect(text).toContain(part);
  }
  expect(text.replace(/\s+/g, " ")).toMatch(
    /Two columns The left column begins the story of a harbour.*themselves\. The right.*again\. After the columns\.$/,
  );
});

const run = (text, look = "") => `<r><rPr>${look}</rPr><t>${text}</t></r>`;
const field = (type, inner = "") => `<r><fldChar fldCharType="${type}">${inner}</fldChar></r>`;

test.each([
  ["~~300~~", run("3", "<strike/>") + run("00", "<strike/>")],
  ["30", run("30", '<strike val="0"/>')],
  ["<mark>open</mark>", run("open", '<highlight val="yellow"/>')],
  ["the 1st", run("the 1") + run("st", '<vertAlign val="superscript"/>')],
  ["10<sup>-12</sup>", run("10") + run("-12", '<position val="8"/>')],
  ["H<sub>2</sub>O", run("H") + run("2", '<position val="-2"/><sz val="19"/>') + run("O")],
  ["All raised", run("All ", '<position val="6"/>') + run("raised", '<position val="6"/>')],
  ["5 μg", run("5 ") + run("m", '<rFonts ascii="Symbol"/>') + run("g")],
  ["≤5", `<r><sym font="Symbol" char="F0A3"/></r>${run("5")}`],
  ["☒", field("begin", "<ffData><checkBox><default val='0'/><checked/></checkBox></ffData>") + field("end")],
  [
    "No",
    field("begin", "<ffData><ddList><result val='1'/><listEntry val='Yes'/><listEntry val='No'/></ddList></ffData>"),
  ],
  [
    "[Shop](https://example.com/) now",
    `${field("begin")}<r><instrText> HYPERLINK "https://example.com/" </instrText></r>${field("separate")}${run("Shop")}${field("end")}${run(" now")}`,
  ],
  ["$\\frac{1}{2}$", `<oMath><f><num>${run("1")}</num><den>${run("2")}</den></f></oMath>`],
])("a Word paragraph reads as %s", async (expected, xml) => {
  expect(await readOffice(await wordFile(`<document><p>${xml}</p></document>`))).toBe(expected);
});

const at = (x, y, text) => `BT /F 10 Tf ${x} ${y} Td (${text}) Tj ET `;

test("however a PDF is drawn, it reads as it looks", async () => {
  const pages = {
    "3456 due":
      [..."3456"].map((letter, index) => at(50 + 6 * index, 700, letter) + at(50.4 + 6 * index, 700, letter)).join("") +
      at(77, 700, "due"),
    "Bold words": at(50, 700, "Bold words") + at(50, 100, "Foot") + at(50.3, 700.3, "Bold words"),
    // Column by column.
    "| Name | Low | High |\n| Oak |  | 55 |\n| Elm | 4 |  |":
      at(50, 700, "Name") +
      at(50, 685, "Oak") +
      at(50, 670, "Elm") +
      at(150, 700, "Low") +
      at(150, 670, "4") +
      at(250, 700, "High") +
      at(250, 685, "55"),
    "| 10 | 20 | 30 |\n| 40 |  | 60 |":
      at(50, 700, "10") + at(69, 700, "20") + at(88, 700, "30") + at(50, 688, "40") + at(88, 688, "60"),
    // A heading over two rows, with the rule between the others at its own height.
    "| Site | 2025 | 2026 |\n|  | H1 | H2 |\n| East |  | 12 |":
      [at(50, 691, "Site"), at(150, 700, "2025"), at(250, 700, "2026"), at(150, 682, "H1"), at(250, 682, "H2")].join(
        "",
      ) +
      `${at(50, 664, "East")}${at(250, 664, "12")}140 694 m 340 694 l S 40 676 m 340 676 l S ` +
      [40, 140, 240, 340].map((x) => `${x} 658 m ${x} 712 l S `).join(""),
    // A heading at the right of two merged cells.
    "| Site | 2026 |  |\n| East | H1 | H2 |":
      `${at(50, 700, "Site")}${at(250, 700, "2026")}${at(50, 682, "East")}${at(150, 682, "H1")}${at(250, 682, "H2")}` +
      `40 694 m 340 694 l S 240 676 m 240 694 l S ${[40, 140, 340].map((x) => `${x} 676 m ${x} 712 l S `).join("")}`,
    // On its side.
    "| A | B | C |\n| 1 |  | 3 |": `0 1 -1 0 600 0 cm ${at(50, 500, "A")}${at(150, 500, "B")}${at(250, 500, "C")}${at(50, 485, "1")}${at(250, 485, "3")}`,
    "Under a grid line": `${at(100, 700, "Under a grid line")}20 703 m 400 703 l S`,
    "吾輩は猫である。名前はまだ無い。": `BT /V 12 Tf 500 700 Td <${Buffer.from("吾輩は猫である。名前はまだ無い。", "utf16le").swap16().toString("hex")}> Tj ET`,
    "[This page is blank.]": "",
  };
  const text = await open(pdfFile(Object.values(pages))).read();

  const found = text.split(/\s*--- Page \d+ ---\n/).slice(1);
  expect(found.map((page) => page.replace("\nFoot", ""))).toEqual(Object.keys(pages));
});

test("a sheet's cells stay apart in a PDF, however close they stand", async () => {
  const text = await open(fixture("tight.pdf")).read();
  const table = [
    "| Date | Ref | Units | Status | Debit | Credit | Memo |",
    "| 2024-01-05 | INV-1001 | 12 | open | 120.5 |  | Office rent |",
    "| 2024-01-06 | 7788 | 7 | closed |  | 55 | late |",
    "| 2024-02-11 | A very long |  | held | n/a | 20000.25 | 3 items |",
    "| 2024-03-01 | INV-1004 | 130 |  | 10000.75 | 5 | ok |",
  ].join("\n");
  // Without borders, and with them.
  expect(text.match(/(^\|.*\n)+/gm)).toEqual([`${table}\n`, `${table}\n`]);
});

test("so do cells whose whole row is drawn in one piece", async () => {
  const row = (y, x, parts) => `BT /F 10 Tf ${x} ${y} Td [${parts}] TJ ET `;
  const page = at(50, 700, "Qty") + at(100, 700, "Item") + row(688, 86.88, "(12)-200(Red pears)");
  expect(await open(pdfFile([page])).read()).toContain("| Qty | Item |\n| 12 | Red pears |");
});

test("a table keeps its columns after empty rows and on the next page, where some are empty", async () => {
  const row = (y, ...cells) => cells.map((text, column) => (text ? at(50 + 80 * column, y, text) : "")).join("");
  const first = row(700, "Name", "Low", "High") + row(688, "Oak", "1", "2") + row(600, "Elm", "", "55");
  const text = await open(pdfFile([first, row(700, "Ash", "", "7") + row(688, "Yew", "", "8")])).read();
  expect(text).toMatch(/\| Elm \| {2}\| 55 \|.*Page 2 ---\n\| Ash \| {2}\| 7 \|\n\| Yew \| {2}\| 8 \|/s);
});

test("a ligature as Chromium prints it keeps its double letter, and a gap between two pieces is a space", async () => {
  const ligature = `BT /F 10 Tf 50 700 Td (O) Tj /Span<</ActualText(ffi)>> BDC 7.78 0 Td (M) Tj EMC 8.33 0 Td (ce) Tj ET `;
  const page = ligature + at(50, 600, "Total 10000.75") + at(118.2, 600, "20");
  expect(await open(pdfFile([page])).read()).toContain("Office\nTotal 10000.75 20");
});

test.each(["Yes", "Off"])("a box whose state is %s reads so, whatever its pictures are called", async (state) => {
  const box = `<</Subtype/Widget/FT/Btn/T(Agreed)/Rect[0 0 9 9]/V/${state}/AS/${state}/AP<</N<</on 5 0 R/Off 5 0 R>>>>>>`;
  const pdf = pdfFile([at(50, 700, "Form")])
    .replace("/Type/Catalog", "/Type/Catalog/AcroForm<</Fields[6 0 R]>>")
    .replace("/Contents", "/Annots[6 0 R]/Contents")
    .replace("trailer", `6 0 obj\n${box}\nendobj\ntrailer`);
  expect(await open(pdf).read()).toContain(`[Field Agreed: ${state}]`);
});

const SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 40> EI Q ";

test("scanned pages come as images, five at a time, and any page can be looked at", async () => {
  const file = open(pdfFile([at(50, 700, "Cover"), SCAN + at(50, 20, "Scanned by a phone"), ...Array(5).fill(SCAN)]));
  const first = await file.run("read", { path: "file" });

  expect(first.text).toMatch(/Page 6 ---\n.*\n+\[The images show pages 2, 3, 4, 5, 6\. .*offset=20\./);
  expect(first.images).toHaveLength(5);
  expect((await file.run("read", { path: "file", offset: 20 })).text).toContain("The images show page 7.");
  expect((await file.run("read", { path: "file", asImage: true })).text).toMatch(/Cover\n+\[The images show page 1\./);
});

test("grep searches documents, and names those that it could not", async () => {
  const folder = open("60 days of text");
  const files = {
    "a/Deal.PDF": fixture("contract.pdf"),
    "deal.docx": fixture("contract.docx"),
    "ignored.docx": fixture("contract.docx"),
    ".gitignore": "ignored.*",
    "locked.pdf": fixture("locked.pdf"),
    "old.doc": fixture("report.doc"),
    "plain.doc": "60 days, misnamed",
    "scan.pdf": fixture("scan.pdf"),
  };
  for (const [name, content] of Object.entries(files)) folder.put(name, content);

  expect((await folder.say("grep", { pattern: "60 days" })).split("\n")).toEqual([
    "file:1: 60 days of text",
    "a/Deal.PDF:4: [Page 1] Pay within ~~30~~60 days.",
    "deal.docx:3: Pay within ~~30~~60 days.",
    "plain.doc:1: 60 days, misnamed",
    "",
    "[Not searched: locked.pdf (encrypted), old.doc (an old Office format), scan.pdf (a scan).]",
  ]);
  expect(await folder.say("read", { path: "a/Deal.PDF", offset: 4, limit: 1 })).toMatch(/^Pay within/);
  expect(await folder.say("grep", { pattern: "H2O", glob: "*.docx" })).toMatch(/^deal.docx:9: .*H2O\.$/);
  expect(await folder.say("grep", { pattern: "e", path: "deal.docx", limit: 1 })).toMatch(/Terms\n\n\[There is more/);
  await expect(folder.say("grep", { pattern: "x", path: "locked.pdf" })).rejects.toThrow(
    "Not searched: locked.pdf is encrypted",
  );
});
