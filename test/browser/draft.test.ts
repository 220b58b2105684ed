import { expect, test } from "vitest";
import { locate, spanOf } from "../../src/client/panel/drafts/anchors.ts";
import { select } from "../../src/client/panel/drafts/ticks.ts";
import { readLines } from "../../src/client/views/diff/patch.ts";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { edit, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { numbered } from "../drafts/place.ts";
import { button, finished, panel, pickFolder, send } from "./steps.ts";

const openPage = shareBrowser();

test("a draft is commented on across a reload, applied in part, and taken out again", async () => {
  const text = numbered(30);
  await using app = await startApp({
    files: { "a.txt": text },
    script: [
      reply(edit("a.txt", "line 2\n", "top\n"), edit("a.txt", "line 29\n", "bottom\n"), write("b.txt", "new\n")),
      say("Done"),
      say("It is fine"),
    ],
  });
  await using page = await openPage(await app.serve());
  await pickFolder(page, app.workspace);
  await page.getByRole("switch", { name: "Draft" }).click();
  await send(page, "Change it");
  await button(page, "Review the draft").click();

  const file = panel(page).getByRole("region", { name: "a.txt" });
  await file.getByRole("button", { name: "Comment on line 2", exact: true }).click();
  await file.getByRole("textbox").fill("Why <b>top</b>?");
  await file.getByRole("checkbox", { name: "Change 2 of 2" }).uncheck();
  await page.getByRole("checkbox", { name: "Apply b.txt" }).uncheck();
  await page.reload();
  await button(page, "Send 1 comment").click();
  await finished(page, 2);
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain("a.txt:2\n> top\n\nWhy <b>top</b>?");
  expect(app.read("a.txt")).toBe(text);

  await button(page, "Apply ticked").click();
  await page.getByText("1 file applied to workspace.").waitFor();
  expect([app.read("a.txt"), app.exists("b.txt")]).toEqual([text.replace("line 2\n", "top\n"), false]);
  await button(page, "Undo").click();
  await page.getByText("The apply was undone").waitFor();
  expect(app.read("a.txt")).toBe(text);
});

test("a comment follows its lines to the nearest place that reads the same, or to none", () => {
  const quoted = readLines("@@ -9,2 +9,2 @@\n-old\n+new\n }").slice(1);
  const moved = readLines("@@ -1,2 +1,2 @@\n-old\n+new\n }\n@@ -9,2 +12,2 @@\n-old\n+new\n }");

  expect(spanOf(locate(quoted, moved))).toEqual({ side: "new", fromLine: 12, line: 13 });
  expect(spanOf(locate(quoted.slice(0, 1), moved))).toEqual({ side: "old", line: 9 });
  expect(locate(quoted, readLines("@@ -9,2 +9,2 @@\n-old\n+other\n }"))).toBeUndefined();
});

test.each([
  ["nothing unticked is everything", [{}], [], { files: undefined, allowProtected: false }],
  [
    "a protected file or a conflict is left out",
    [{}, { protected: true }, { merge: "conflict" }],
    [],
    { files: [{ path: "0" }], allowProtected: false },
  ],
  [
    "hunks of an earlier state are left out",
    [{}, {}],
    [
      ["0", { hunks: [0], fingerprint: "old" }],
      ["1", { hunks: [1], fingerprint: "now" }],
    ],
    { files: [{ path: "1", hunks: [2] }], allowProtected: false },
  ],
  [
    "a ticked protected file does not stand for unlisted ones",
    [{ protected: true }],
    [["0", true]],
    { files: [{ path: "0" }], allowProtected: true },
  ],
])("of what is applied, %s", (_, files, ticks, wanted) => {
  const changes = files.map((file, index) => ({ path: String(index), merge: "clean", ...file }));
  expect(select({ changes, files: 3000, fingerprint: "now" }, new Map(ticks)).request).toEqual({
    fingerprint: "now",
    ...wanted,
  });
});
