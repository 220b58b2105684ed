import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl, panel } from "./steps.ts";

const openPage = shareBrowser();

const see = (page, text) => panel(page).getByText(text).waitFor();

const GREEN_PDF = `%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R>> endobj
4 0 obj <</Length 23>> stream
0 1 0 rg 0 0 99 99 re f
endstream endobj
trailer <</Root 1 0 R>>`;

const nosyPage = (address) => `<!doctype html><meta http-equiv="refresh" content="0; url=${address}">
<link rel="preconnect" href="${address}"><link rel="stylesheet" href="${address}/a.css">
<style>h1 { color: rgb(255, 0, 0); background: url(${address}/b.png) }</style>
<h1>Report</h1><img src="${address}/c.png"><img src="/icon.svg"><iframe src="${address}"></iframe>
<a href="${address}">Away</a><script>document.body.textContent = "ran"; fetch("${address}")</script>`;

test("the Files tab follows the agent's work, previews each kind, and keeps a page away from the app and the network", async () => {
  let connections = 0;
  await using listener = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${listener.address().port}`;

  await using app = await startApp({
    script: [
      reply(say("Ready")),
      reply(write("notes.md", "# Findings"), bash("cp data.bin made.bin")),
      reply(say("Written")),
    ],
    files: {
      "code/main.py": "import os\r\nprint(1)\r\n",
      "data.bin": new Uint8Array([1, 0, 255]),
      "empty.txt": "",
      "green.pdf": GREEN_PDF,
      "logo.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20" onload="fetch('${address}')"/>`,
      "prices.CSV": '\uFEFFname;price\r\n"Tea; green";1,5\r\n',
      "report.html": nosyPage(address),
    },
  });
  const id = await app.start("Hello", { mode: "yolo" });
  // The page's requests are refused by policy, which the usual disposal would count as faults.
  const page = await openPage(conversationUrl(app, id));
  const back = () => button(page, "Back to the files").click();
  const open = (name) => page.getByRole("treeitem", { name }).click();

  await button(page, "Show or hide the side panel").click();
  await page.getByRole("tab", { name: "Files" }).click();
  await see(page, "report.html");
  await page.getByRole("tree").focus();
  for (const key of ["ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
  await see(page, "main.py");
  for (const key of ["m", "Enter"]) await page.keyboard.press(key);
  await page.locator("code span[style*=keyword]", { hasText: "import" }).waitFor();
  expect(await page.locator("pre[aria-hidden]").textContent()).toBe("1\n2");
  await page.keyboard.press("Escape");
  await page.locator("[role=tree]:focus").waitFor();

  await app.send(id, "Write it down");
  await open("notes.md");
  await panel(page).getByRole("heading", { name: "Findings" }).waitFor();
  rmSync(join(app.workspace, "notes.md"));
  await see(page, "This file is not there. It may have been moved or deleted.");
  await back();

  await button(page, "Review").click();
  const made = panel(page).getByRole("button", { name: /made\.bin/ });
  if ((await made.getAttribute("aria-expanded")) === "false") await made.click();
  await button(page, "Preview").click();
  await page.getByText("This file is not text").waitFor();
  await back();

  await open("prices.CSV");
  await page.getByRole("table").waitFor();
  expect(await page.locator("th, td").allTextContents()).toEqual(["name", "price", "Tea; green", "1,5"]);
  await back();

  await open("green.pdf");
  await page.waitForFunction(() => {
    const canvas = document.querySelector("canvas");
    return canvas?.width > 1000 && canvas.getContext("2d").getImageData(9, 9, 1, 1).data.join() === "0,255,0,255";
  });
  await back();

  await open("logo.svg");
  await see(page, "30 × 20");
  await back();

  await open("empty.txt");
  await see(page, "This file is empty.");
  await back();

  await open("data.bin");
  await page.getByText("This file is not text").waitFor();
  const [saved] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect([saved.suggestedFilename(), ...readFileSync(await saved.path())]).toEqual(["data.bin", 1, 0, 255]);
  await back();

  await open("report.html");
  await page.frameLocator("iframe").getByText("Away").click();
  const frame = page.frames()[1];
  await frame.waitForLoadState();
  const inside = await frame.evaluate(async (origin) => {
    const tried = (work) =>
      Promise.try(work).then(
        () => "allowed",
        (error) => error.name,
      );
    return {
      origin: self.origin,
      colour: getComputedStyle(document.querySelector("h1")).color,
      images: [...document.images].map((image) => image.naturalWidth),
      cookies: await tried(() => document.cookie),
      app: await tried(() => parent.document.title),
      api: await tried(() => fetch(`${origin}/api/status`, { mode: "no-cors" })),
    };
  }, app.address.origin);

  expect(inside).toEqual({
    origin: "null",
    colour: "rgb(255, 0, 0)",
    images: [0, 0],
    cookies: "SecurityError",
    app: "SecurityError",
    api: "TypeError",
  });
  await page.context().close();
  expect(connections).toBe(0);
});
