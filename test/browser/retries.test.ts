import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, cut, fail, reply, say } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl, finished, see, send, transcript } from "./steps.ts";

const openPage = shareBrowser();

const refusal = fail(400, { error: { message: "The gateway hiccuped" } }, { "x-request-id": "req-42" });

test("retries show in the page, a reply shows once, and Retry after a final failure repeats no tool", async () => {
  await using app = await startApp({
    script: [
      ...[refusal, say("First answer")],
      ...[reply(say("Second ans"), cut()), say("Second answer")],
      ...[bash("printf x >> ran.txt"), refusal, refusal, refusal, say("Third answer")],
      fail(429, { error: { message: "Slow down" } }, { "retry-after": "30" }),
    ],
    config: ({ baseUrl }) => {
      const retry = { maxRetries: 2, alsoRetry: ["INVALID_REQUEST"], firstDelayMs: 20 };
      return { routes: { local: { baseUrl, models: [{ id: "m1" }], retry } } };
    },
  });
  const id = await app.start("One", { mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id), { permissions: ["clipboard-read", "clipboard-write"] });

  await finished(page);
  await see(page, "Retried model request (1/2)");
  expect(await transcript(page).getByText("First answer").count()).toBe(1);
  expect(await transcript(page).getByRole("alert").count()).toBe(0);
  expect(await button(page, /^(Continue|Retry)$/).count()).toBe(0);

  await send(page, "Two");
  await finished(page, 2);
  expect(await transcript(page).getByText("Second ans").allTextContents()).toEqual(["Second answer"]);
  await button(page, "Interrupted reply, asked again").click();
  await see(page, /^Second ans$/);

  await send(page, "Three");
  await see(page, "Retried model request (2/2)");
  await transcript(page).getByRole("alert").getByText("Request id req-42").waitFor();
  await button(page, "Copy the request id").click();
  await button(page, "Copied").waitFor();
  expect(await page.evaluate("navigator.clipboard.readText()")).toBe("req-42");
  expect(app.model.requests).toHaveLength(2 + 2 + 1 + 3);
  expect(app.sql("SELECT seq FROM events WHERE type = 'llm/retry'")).toHaveLength(1 + 1 + 2);

  await button(page, "Retry").click();
  await see(page, "Third answer");
  expect(app.read("ran.txt")).toBe("x");

  await send(page, "Four");
  await see(page, "Retrying 1 of 2");
  await see(page, "Slow down");
  const timer = page.getByRole("timer");
  const first = await timer.innerText();
  expect(first).toMatch(/^in \d+ s$/);
  await timer.filter({ hasNotText: first }).waitFor();
  await app.api.stopRun({ params: { conversationId: id } });
  await see(page, "Stopped retrying the model request (1/2)");
  expect(await timer.count()).toBe(0);
});
