import { expect, test } from "vitest";
import { OfficePackage } from "../../src/skills/office/change/package.ts";
import { replaceText } from "../../src/skills/office/change/text.ts";
import { fixture, open } from "../documents/bench.ts";
import { changedParts, links, packageOf, partsOf } from "./desk.ts";

const text = (words) => `<w:t xml:space="preserve">${words}</w:t>`;
const run = (words, looks = "") => `<w:r>${looks && `<w:rPr>${looks}</w:rPr>`}${text(words)}</w:r>`;

async function replaceIn(bytes, oldText, newText, options = {}) {
  const file = await OfficePackage.open("a.docx", bytes);
  const said = await replaceText(file, { oldText, newText, ...options });
  return { said, bytes: await file.bytes() };
}

/** The paragraph's XML afterwards. */
async function replace(paragraph, oldText, newText, { settings = "", ...options } = {}) {
  const [start, end] = ["\uFEFF<?xml version='1.0'?>\r\n<w:document><w:body><w:p >", "</w:p></w:body></w:document>"];
  const before = await packageOf({
    "_rels/.rels": links(["officeDocument", "d.xml"]),
    "_rels/d.xml.rels": links(["settings", "s.xml"]),
    "d.xml": start + paragraph + end,
    "s.xml": `<w:settings>${settings}</w:settings>`,
  });
  const xml = String((await partsOf((await replaceIn(before, oldText, newText, options)).bytes))["d.xml"]);
  expect([xml.slice(0, start.length), xml.slice(-end.length)]).toEqual([start, end]);
  return xml.slice(start.length, -end.length).replace(/ w:(id|date)="[^"]*"/g, "");
}

test("words that are split over runs are replaced, and those that stay keep their looks and comments", async () => {
  const comment = "<w:commentRangeStart/>";
  const before = run("Pay wi") + comment + run("thin 3", "<w:b/>") + run("0") + run(" days", "<w:i/>");

  expect(await replace(before, "within 30 days", "within 45 days")).toBe(
    `${run("Pay wi")}${comment}${run("thin 45", "<w:b/>")}<w:r></w:r>${run(" days", "<w:i/>")}`,
  );
});

test("new words stay text, and typographic quotes and spaces match plain ones", async () => {
  expect(await replace(run("Ann’s\u00A0R&amp;D 😀"), "Ann's R&D", "Ann's <b>$& \u0007")).toBe(
    run("Ann’s\u00A0&lt;b&gt;$&amp;  😀"),
  );
});

test("struck-out words are not matched, and a document that tracks changes tracks this one", async () => {
  const struck = "<w:del><w:r><w:delText>100</w:delText></w:r></w:del>";
  const by = (author, name, inner) => `<w:${name} w:author="${author}">${inner}</w:${name}>`;
  const before = struck + by("A", "ins", run("fee 250 net"));
  const deleted = by("Belay", "del", '<w:r><w:delText xml:space="preserve">250</w:delText></w:r>');

  await expect(replace(before, "100", "1")).rejects.toThrow('"100" is not in a.docx');
  expect(await replace(before, "250", "300", { settings: "<w:trackRevisions/>" })).toBe(
    struck + by("A", "ins", run("fee ") + deleted) + by("Belay", "ins", run("300")) + by("A", "ins", run(" net")),
  );
});

test("several matches need --all, and a text box's copy for older programs counts as none", async () => {
  const box = (words) => `<w:txbxContent><w:p>${run(words)}</w:p></w:txbxContent>`;
  const boxed = (words) => `<w:r><mc:Choice>${box(words)}</mc:Choice><mc:Fallback>${box(words)}</mc:Fallback></w:r>`;

  await expect(replace(run("a cat, a cat"), "cat", "dog")).rejects.toThrow("It occurs 2 times");
  expect(await replace(run("a cat, a cat"), "cat", "dog", { all: true })).toBe(run("a dog, a dog"));
  expect(await replace(boxed("cat"), "cat", "dog")).toBe(boxed("dog"));
});

test("a figure is not matched inside a longer one", async () => {
  const terms = (days, fee) => run(`${days} days or 130 days; ${fee}, 1,250, 2500, 250.50 or 250,000`);

  expect(await replace(terms(30, 250), "30 days", "45 days", { all: true })).toBe(terms(45, 250));
  expect(await replace(terms(30, 250), "250", "300")).toBe(terms(30, 300));
  expect(await replace(run("31.12.2024"), "2024", "2025")).toBe(run("31.12.2025"));
});

test("in a file from LibreOffice that tracks changes, only the part with the words changes", async () => {
  const before = fixture("contract.docx");
  const { bytes } = await replaceIn(before, "days", "weeks", { all: true });

  expect(await changedParts(before, bytes)).toEqual(["word/document.xml"]);
  expect(await open(bytes).read()).toBe(
    (await open(before).read()).replaceAll("days", "[Deleted: days][Inserted: weeks]"),
  );
});

test.each([
  ["is damaged", fixture("report.docx").subarray(0, 3000)],
  ["is damaged", Buffer.from("# A report")],
  ["old Office format", fixture("report.doc")],
  ["belay-office set", fixture("budget.xlsx")],
])("a file that cannot be changed says why: %s", async (message, bytes) => {
  await expect(replaceIn(bytes, "a", "b")).rejects.toThrow(message);
});

test("a part of a longer number or word is left alone", async () => {
  const all = { all: true };

  expect(await replace(run("30 days, 130 days, 1.30 days"), "30 days", "45 days", all)).toBe(
    run("45 days, 130 days, 1.30 days"),
  );
  expect(await replace(run("Ann, Annual"), "Ann", "Bo", all)).toBe(run("Bo, Annual"));
  expect(await replace(run("应在30天内付款"), "30天", "45天")).toBe(run("应在45天内付款"));
  await expect(replace(run("$1,500 or $500.50"), "500", "600")).rejects.toThrow("part of a longer word or number");
});
