import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, edit, reply, say, write } from "../../src/testkit/model-server/script.ts";
import {
  button,
  composer,
  conversationUrl,
  finished,
  panel,
  see,
  send,
  storedConversation,
  transcript,
} from "./steps.ts";

const openPage = shareBrowser();

test("a turn is reviewed, rewound round the person's own edit, and brought back", async () => {
  const [before, after] = ["host = local\nport = 80 # open\n", "host = local\nport = 8080 # open\n"];
  await using app = await startApp({
    files: { "app.conf": before, "old.txt": "old\n" },
    script: [
      reply(edit("app.conf", "80", "8080"), write("notes.txt", "one\n"), bash("rm old.txt")),
      say("Moved the port"),
      say("You are welcome"),
    ],
  });
  await using page = await openPage(conversationUrl(app, await app.start("Move the port", { mode: "yolo" })));
  const dialog = page.getByRole("dialog");
  const files = () => [app.read("app.conf"), app.read("notes.txt"), app.exists("old.txt")];
  await see(page, "3 files changed");
  await send(page, "Thanks");
  await finished(page, 2);

  await button(page, "Review").click();
  const changedRows = panel(page)
    .getByRole("row")
    .filter({ has: page.locator("ins, del") });
  await changedRows
    .filter({ has: page.locator("ins") })
    .filter({ has: page.locator("del") })
    .waitFor();
  expect(await changedRows.locator("del, ins").allInnerTexts()).toEqual(["80", "8080"]);
  await page.setViewportSize({ width: 375, height: 667 });
  await changedRows.nth(1).waitFor();
  expect((await panel(page).boundingBox()).width).toBe(375);
  await button(page, "Close the panel").click();
  await page.setViewportSize({ width: 1280, height: 800 });

  // A file that changes after the preview was shown is previewed again, as a conflict.
  await button(page, "Rewind to before turn 1").click();
  await dialog.getByText("2 turns leave the conversation.").waitFor();
  app.write({ "notes.txt": "mine\n" });
  await button(page, "Rewind").click();
  await dialog.getByText("Someone else has changed it since").waitFor();
  await dialog.getByRole("row").filter({ hasText: "mine" }).waitFor();
  expect(files()).toEqual([after, "mine\n", false]);

  await button(page, "Rewind").click();
  await dialog.getByRole("note").filter({ hasText: "Left as they were" }).getByText("notes.txt").waitFor();
  await button(page, "Close").click();
  await see(page, "Nothing here yet");
  expect(files()).toEqual([before, "mine\n", true]);
  expect(await composer(page).inputValue()).toBe("Move the port");

  await button(page, "Undo").click();
  await dialog.getByText("2 turns come back.").waitFor();
  await button(page, "Undo the rewind").click();
  await see(page, "You are welcome");
  expect(files()).toEqual([after, "mine\n", false]);
  await dialog.waitFor({ state: "detached" });
  expect(await composer(page).inputValue()).toBe("");

  await transcript(page).getByRole("button", { name: "Rewind…" }).click();
  await dialog.getByRole("radio", { name: "Files" }).check();
  await dialog.getByText("The conversation stays as it is.").waitFor();
  await dialog.getByRole("checkbox", { name: "Overwrite" }).check();
  await button(page, "Rewind").click();
  await page.getByText("Files rewound to before turn 1. 3 files put back.").waitFor();
  expect([app.read("app.conf"), app.exists("notes.txt")]).toEqual([before, false]);
  await see(page, "You are welcome");
});

test("a rewind that was cut short is finished from its strip, and one of the conversation alone keeps the files", async () => {
  await using app = await startApp({
    files: { a: "0", b: "0" },
    script: [bash("for f in a b; do printf 1 > $f; done"), say("Both changed")],
  });
  const contents = () => app.read("a") + app.read("b");
  await app.run(["--mode", "yolo", "Change them"]);
  const dying = { env: { NODE_OPTIONS: `--import=${new URL("../rewind/die-midway.js", import.meta.url)}` } };
  await app.cli(["rewind", "--yes", "--files-only"], dying);
  expect(contents()).toBe("01");

  await app.serve();
  await using page = await openPage(conversationUrl(app, storedConversation(app).id));
  await page.getByText("The rewind to before turn 1 has not finished").waitFor();
  await button(page, "Finish…").click();
  await button(page, "Rewind").click();
  await page.getByText("Files rewound to before turn 1.").waitFor();
  expect(contents()).toBe("00");
  await button(page, "Undo").click();
  await button(page, "Undo the rewind").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(contents()).toBe("11");

  await button(page, "Rewind to before turn 1").click();
  await page.getByRole("radio", { name: "Conversation", exact: true }).check();
  await button(page, "Rewind").click();
  await page.getByText("Conversation rewound to before turn 1.", { exact: true }).waitFor();
  await see(page, "Nothing here yet");
  expect([contents(), await composer(page).inputValue()]).toEqual(["11", "Change them"]);
});

test("a file that may be the person's is unticked, and the rewind is undone after the next message", async () => {
  await using app = await startApp({
    script: [bash("for f in $(seq 200) made thesis.md; do echo x > $f; done"), say("Made them"), say("Something else")],
  });
  await using page = await openPage(conversationUrl(app, await app.start("Make them", { mode: "yolo" })));
  const dialog = page.getByRole("dialog");
  const files = () => ["made", "thesis.md"].map((name) => app.exists(name));

  await transcript(page).getByRole("button", { name: "Rewind…" }).click();
  await dialog.getByText("cannot tell who changed them").waitFor();
  await button(page, "Show all 202 files").click();
  await dialog.getByRole("checkbox", { name: "thesis.md" }).uncheck();
  await button(page, "Rewind").click();
  await see(page, "Nothing here yet");
  expect(files()).toEqual([false, true]);

  await send(page, "Another task");
  await see(page, "Something else");
  await button(page, "Undo").click();
  await dialog.getByText("1 turn comes back. 1 turn is left behind").waitFor();
  await button(page, "Undo the rewind").click();
  await see(page, "Made them");
  expect(files()).toEqual([true, true]);

  await button(page, "Review").click();
  await panel(page).getByRole("button", { name: "Take back…" }).click();
  await button(page, "Undo the rewind").click();
  await see(page, "Something else");
  expect(files()).toEqual([false, true]);
});
