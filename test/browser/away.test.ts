import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { startWithStandIn } from "../agents/subjects.ts";
import { button } from "./steps.ts";

const openPage = shareBrowser();

test("a schedule is made in plain words, and its approval and its report are met in the inbox", async () => {
  await using app = await startApp({
    script: [bash("echo x > made.txt; ./run-tests.sh"), say("## Done\n\n**All** tests pass")],
  });
  await using page = await openPage(await app.serve());

  await page.getByRole("link", { name: "Schedules" }).click();
  await button(page, "New schedule").click();
  await page.getByLabel("Task").fill("Run the tests");
  await page.getByLabel("When", { exact: true }).fill("every weekday at 9");
  await page.getByText("Every weekday at 9:00 AM").waitFor();
  expect(await page.getByRole("list", { name: "Next times" }).getByRole("listitem").count()).toBe(3);
  await button(page, "Save").click();
  await button(page, "Run now").click();
  await page.getByRole("region", { name: "History" }).getByText("Waiting for you").waitFor();

  await page.getByRole("link", { name: "New conversation" }).click();
  await page.getByRole("region", { name: "Needs you" }).getByRole("button", { name: "Allow once" }).click();
  const finished = page.getByRole("region", { name: "Finished" });
  await finished.getByText("Done: All tests pass").waitFor();
  await finished.getByText("exited 127").waitFor();

  await finished.getByRole("link").click();
  await page.getByRole("region", { name: "Receipt" }).getByText("exited 127").waitFor();
  await button(page, "Take back turn 1 alone").click();
  await page.getByRole("dialog").getByText("made.txt").waitFor();
  await page.getByRole("dialog").getByRole("button", { name: "Rewind" }).click();
  await page.getByText("The changes of turn 1 were taken back. 1 file put back.").waitFor();
  await page.getByRole("link", { name: /^Inbox/ }).click();
  await page.getByText("Nothing needs you").waitFor();
});

test("a schedule is given another agent, and its model does not come along", async () => {
  await using app = await startWithStandIn({});
  await app.serve();
  await app.api.addSchedule({ body: { prompt: "Tidy up", trigger: { every: "1d" }, model: "local/m2" } });
  await using page = await openPage(app.url);

  await page.getByRole("link", { name: "Schedules" }).click();
  await page.getByText("Tidy up").click();
  await button(page, "Edit the schedule").click();
  await page.getByLabel("Agent", { exact: true }).selectOption("aionrs");
  await button(page, "Save").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });

  const [{ agent, model }] = await app.api.listSchedules();
  expect([agent, model]).toEqual(["aionrs", undefined]);
});
