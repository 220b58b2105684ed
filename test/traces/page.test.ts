import { join } from "node:path";
import { expect, test } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { button, card, finished, panel } from "../browser/steps.ts";

const openPage = shareBrowser();

test("a link opens a run's waterfall, which follows the run, and any other id opens its log records", async () => {
  await using app = await startApp({ script: [bash("touch made"), say("Done")] });
  const id = await app.start("Make it");
  await app.waitForApproval(id);
  const runId = (await app.snapshot(id)).runs[0]?.id;
  const { origin, token } = app.address;

  await using page = await openPage(`${origin}/trace/${runId}?token=${token}`);
  const rows = panel(page).getByRole("list", { name: "Waterfall" }).getByRole("button");
  await rows.filter({ hasText: /Approval.*In progress/ }).waitFor();
  expect(page.url()).toBe(`${origin}/conversation/builtin/${id}?trace=${runId}`);

  await card(page).getByRole("button", { name: "Allow once" }).click();
  await finished(page);
  await expect
    .poll(async () => (await rows.allInnerTexts()).map((text) => text.split("\n").slice(0, 2).join(" ")))
    .toEqual([
      ...["Step 1 m1", "Approval bash", "Checkpoint before", "bash touch made", "Checkpoint after"],
      ...["Step 2 m1", "Checkpoint closing"],
    ]);
  await rows.first().click();
  await panel(page).getByText("First token", { exact: true }).waitFor();

  const capture = panel(page).getByRole("switch", { name: "Capture content" });
  await capture.click();
  await panel(page)
    .getByText(/^On until/)
    .waitFor();
  expect(app.exists(join(app.home, "logs/capture/until"))).toBe(true);
  await capture.click();
  await expect.poll(() => app.exists(join(app.home, "logs/capture"))).toBe(false);

  await button(page, "Close the panel").click();
  expect(new URL(page.url()).search).toBe("");
  await button(page, "Show where the time went").click();
  await rows.first().waitFor();

  const correlationId = crypto.randomUUID();
  openLog(openHome(app.env)).warn({ event: "diagnostic", correlationId, layer: "store", code: "DISK_FULL" });
  await page.goto(`${origin}/trace/${correlationId}`);
  await page.getByText("store: DISK_FULL").waitFor();
});
