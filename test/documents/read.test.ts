import { once } from "node:events";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { read, reply, say } from "../../src/testkit/model-server/script.ts";
import { execution } from "../tools/bench.ts";
import { fixture, open, wordFile } from "./bench.ts";

test.each(["budget.xlsx", "mac.xlsx"])("%s shows what LibreOffice displays", async (name) => {
  const text = await open(fixture(name)).read();
  const displayed = [...String(fixture("budget-displayed.csv")).matchAll(/^([\w ]+),(?:"(.+)"|([^",\n]+)),/gm)];

  expect(displayed).toHaveLength(15);
  for (const [, label, quoted, bare] of displayed) expect(text).toContain(`| ${label} | ${quoted ?? bare} |`);
  expect(text).toContain("A1:B1]\n| Row | A | B | D (hidden) |");
  expect(text).toContain("| 9 (hidden) | Code |");
  expect(text).toContain("| a\\|b<br>c |");
  expect(text).toContain("--- Sheet 2: Rates (hidden) ---\n| Row | AB |\n| 1000000 | 7 |");
});

test("paging parses once, and a changed file is parsed again", async () => {
  const file = open(fixture("chinese.pdf"), { images: false });

  expect(await file.read({ limit: 2 })).toMatch(/季度报告：收入增长\n\n.*offset=3\..*page 1 of 3; page=N/);
  expect(await file.read({ offset: 4, limit: 2 })).toContain("--- Page 2 ---\n[This page has no text");
  expect(await file.read({ page: 3 })).toMatch(/^--- Page 3 ---\nTotal\t120\n\[Field City: Oslo]/);
  await expect(file.read({ page: 4 })).rejects.toThrow("has no page 4: it has 3");
  expect(file.started).toHaveLength(1);

  file.put("file", fixture("scan.pdf"));
  expect(await file.read()).toMatch(/it is a scan.*Run OCR/s);
});

test.each([
  ["is encrypted", fixture("locked.pdf"), {}],
  ["old binary Office format", fixture("report.doc"), {}],
  ["damaged or incomplete", fixture("report.docx").subarray(0, 3000), {}],
  ["too large", fixture("report.docx"), { unpackedBytes: 1000 }],
  ["took more than", fixture("report.docx"), { timeMs: 1 }],
  ["MB of memory", fixture("chinese.pdf"), { memoryBytes: 40 * 2 ** 20 }],
])("a file that cannot be read says why: %s", async (message, content, limits) => {
  await expect(open(content, limits).read()).rejects.toThrow(message);
});

test("an entity that a file declares stays text", async () => {
  const xml = '<!DOCTYPE document [<!ENTITY e "expanded">]><document><p><r><t>&e;</t></r></p></document>';
  expect(await open(await wordFile(xml)).read()).toBe("&e;");
});

test("Stop ends the parser", async () => {
  const stop = new AbortController();
  const file = open(fixture("chinese.pdf"), {}, (child) => once(child, "spawn").then(() => stop.abort()));
  const call = await file.plan("read", { path: "file" }).prepare();

  expect(await call.run(execution(stop.signal))).toMatchObject({ state: "canceled" });
  expect(file.started[0].signalCode).toBe("SIGKILL");
});

test("a mixed folder reaches the model through the built CLI", async () => {
  const names = { "A.PDF": "chinese.pdf", "b.Xlsx": "budget.xlsx", "c.doc": "report.docx", "d.pptx": "deck.pptx" };
  await using app = await startApp({
    files: Object.fromEntries(Object.entries(names).map(([name, source]) => [name, fixture(source)])),
    script: [reply(...Object.keys(names).map((name) => read(name))), say("Summary")],
  });

  expect(await app.run(["Summarise this folder", "--mode", "auto_edit"])).toMatchObject({
    code: 0,
    stdout: "Summary\n",
  });

  const results = app.model.requests[1].body.messages.filter(({ role }) => role === "tool");
  const [pdf, xlsx, docx, pptx] = results.map(({ content }) => content);
  expect(pdf).toContain("季度报告");
  expect(xlsx).toContain("| Date | 29 Feb 2024 |");
  expect(docx).toContain("1. Plan\n  a) Hire\n  b) Train\n2. Build\n- Risk\n\n## Figures");
  expect(docx).toContain("| Region |  | Total |\n| North | 华北 | 120 |\n\n[^1]: Unaudited.");
  expect(pptx).toContain("Launch ---\nShip in May\n[Notes: Mention the delay.]\n\n--- Slide 2 (hidden): Numbers");
});
