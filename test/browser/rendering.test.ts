import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { edit, say } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl, finished, panel, send, transcript } from "./steps.ts";

const openPage = shareBrowser();
const PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><rect width="30" height="20"/></svg>';
const widthOf = (image) => image.evaluate((element) => element.decode().then(() => element.naturalWidth));

test("a reply's formulas, diagrams and own images are drawn, and nothing remote is fetched", async () => {
  let connections = 0;
  await using listener = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${listener.address().port}`;
  const text = [
    "So $x^2$, and $\\frac{1$ is broken.",
    "$$\n\\sum_{i=1}^n i = \\frac{n(n+1)}{2}\n$$",
    `$\\href{${address}}{a} \\includegraphics{${address}/a.png}$`,
    `\`\`\`mermaid\nflowchart LR\n  A[开始] --> B\n  B --> C@{ img: "${address}/b.png" }\n\`\`\``,
    "```mermaid\nno such diagram\n```",
    `![Own](out/my%20chart.svg) ![Remote](${address}/c.png) ![Outside](../outside.svg)`,
  ].join("\n\n");
  await using app = await startApp({
    script: [say(text)],
    files: { "out/my chart.svg": PICTURE, "../outside.svg": PICTURE },
  });
  await using page = await openPage(conversationUrl(app, await app.start("Explain")));

  await transcript(page).locator("math msup").waitFor();
  await transcript(page).locator("math[display=block] mfrac").waitFor();
  expect(await widthOf(page.getByRole("img", { name: /^flowchart LR/ }))).toBeGreaterThan(0);
  expect(await widthOf(page.getByRole("img", { name: "Own" }))).toBe(30);
  for (const raw of ["\\frac{1", "no such diagram", "Image, not loaded: Remote", "Image, not loaded: Outside"])
    await transcript(page).getByText(raw, { exact: true }).waitFor();
  expect(await transcript(page).locator("[href]").count()).toBe(0);
  expect(connections).toBe(0);
});

test("a preview finds links, images and styles beside its own file, and the tree stays open", async () => {
  await using app = await startApp({
    script: [say("Hello")],
    files: {
      "docs/guide.md": "---\ntitle: Guide\n---\n# Start\n\n![Logo](logo.svg) [The page](page.html)",
      "docs/page.html": '<link rel="stylesheet" href="../look.css?v=2"><h1>Page</h1><img alt="Logo" src="logo.svg">',
      "docs/logo.svg": PICTURE,
      "look.css": '@media (width<9000px) { h1 { color: rgb(0, 0, 255) } } p::after { content: "</style><h1>" }',
    },
  });
  await using page = await openPage(conversationUrl(app, await app.start("Hello")));
  await button(page, "Show or hide the side panel").click();
  await page.getByRole("tab", { name: "Files" }).click();
  await page.getByRole("treeitem", { name: "docs" }).click();
  await page.getByRole("tab", { name: "Audit" }).click();
  await page.getByRole("tab", { name: "Files" }).click();
  await page.getByRole("treeitem", { name: "guide.md" }).click();

  expect(await widthOf(panel(page).getByRole("img", { name: "Logo" }))).toBe(30);
  expect(await panel(page).locator(".prose").getByRole("heading").allInnerTexts()).toEqual(["Start"]);
  await button(page, "The page").click();
  const frame = page.frameLocator("iframe");
  expect(await frame.getByRole("heading").evaluate((heading) => getComputedStyle(heading).color)).toBe(
    "rgb(0, 0, 255)",
  );
  expect(await widthOf(frame.getByRole("img", { name: "Logo" }))).toBe(30);
});

test("Changes follows a new turn, and taking one back alone previews its conflict with a later one", async () => {
  await using app = await startApp({
    files: { "a.txt": "one\n" },
    script: [edit("a.txt", "one", "two"), say("Done"), edit("a.txt", "two", "three"), say("Done")],
  });
  await using page = await openPage(conversationUrl(app, await app.start("First", { mode: "yolo" })));
  await button(page, "Review").click();
  await panel(page).getByRole("row").filter({ hasText: "one" }).waitFor();
  await send(page, "Second");
  await finished(page, 2);
  await panel(page).getByRole("row").filter({ hasText: "three" }).waitFor();
  await panel(page).getByRole("button", { name: "Take back turn 2 alone" }).waitFor();

  await button(page, "Take back turn 1 alone").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByText("A later turn changed it").waitFor();
  await dialog.getByRole("row").filter({ hasText: "three" }).waitFor();
  expect(await button(page, "Rewind").isDisabled()).toBe(true);
  expect(app.read("a.txt")).toBe("three\n");
});
