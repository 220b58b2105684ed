import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { call, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";
import { answer, button, conversationUrl, finished, transcript } from "./steps.ts";

const openPage = shareBrowser();

test("a question, sources, an edited plan, a checklist and a memory, in the page", async () => {
  const results = [{ title: "Knots", url: "https://knots.example/a" }];
  const { url } = await serve((_, response) => response.end(JSON.stringify({ results })));
  const working = gate();
  await using app = await startApp({
    config: { search: { type: "searxng", url } },
    script: [
      call("ask", { questions: [{ question: "Which rope?", options: ["Thin", "Thick"] }, { question: "How long?" }] }),
      call("web_search", { query: "knots" }),
      say("1. Tie it"),
      call("update_plan", { plan: [{ step: "Tie it twice", status: "in_progress" }] }),
      reply(working, call("memory", { action: "add", target: "project", content: "Ropes are thick" })),
      say("Done"),
    ],
  });
  await using page = await openPage(conversationUrl(app, await app.start("Go", { mode: "plan" })));

  await page.getByRole("radio", { name: "Thick" }).check();
  await page.getByRole("textbox", { name: "Your answer" }).fill("60 m");
  await button(page, "Send answer").click();
  expect(await transcript(page).getByRole("link", { name: /Knots/ }).getAttribute("href")).toBe(results[0].url);
  expect(app.model.requests[1].toolResults[0]).toMatch(/→ Thick.*→ 60 m/s);

  await button(page, "Edit plan").click();
  const editor = page.getByRole("dialog");
  await editor.getByRole("textbox").fill(`${await editor.getByRole("textbox").inputValue()} twice`);
  await editor.getByRole("button", { name: "Approve plan" }).click();
  await page.locator("summary", { hasText: "Tie it twice" }).waitFor();
  expect(app.model.requests[3].messages.at(-1).text).toMatch(/1\. Tie it twice$/);

  working.release();
  await answer(page, "Ropes are thick");
  await finished(page, 2);

  await page.goto(`${app.address.origin}/settings/memory`);
  const memory = page.getByRole("textbox", { name: "About this folder" });
  expect(await memory.inputValue()).toBe("- Ropes are thick");
  await memory.fill("- Ropes are thin");
  await button(page, "Save").last().click();
  const stored = async () => (await app.api.listMemory({ query: { folder: app.workspace } }))[1].entries;
  await expect.poll(stored, { timeout: 20_000 }).toEqual(["Ropes are thin"]);
});
