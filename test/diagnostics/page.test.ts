import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { fail, read } from "../../src/testkit/model-server/script.ts";

const openPage = shareBrowser();

test("the panel follows what goes wrong, filters it, runs the checks, saves a bundle and leads to the trace", async () => {
  const refusal = fail(401, { error: { message: "<b>Bad key</b>" } });
  await using app = await startApp({ script: [read("a.txt"), read("b.txt"), refusal] });
  await using page = await openPage(await app.serve());
  await page.getByRole("link", { name: "Diagnostics" }).click();
  await page.getByText("Nothing has gone wrong lately.").waitFor();

  const { runs } = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));
  const entries = page.getByRole("region", { name: "What went wrong lately" }).getByRole("article");
  await expect
    .poll(() => entries.allInnerTexts())
    .toEqual([
      expect.stringMatching(/<b>Bad key<\/b>.*Model provider.*One turn · Recoverable.*What you can do/s),
      expect.stringMatching(/A call of read failed.*Tool.*b\.txt.*1 earlier time/s),
    ]);
  await page.getByRole("radio", { name: "Errors" }).check();
  await expect.poll(() => entries.count()).toBe(1);

  await page.getByRole("button", { name: "Run checks" }).click();
  await page.getByText("All 11 checks passed").waitFor();
  const saved = page.waitForEvent("download");
  await page.getByRole("button", { name: "Save support bundle" }).click();
  const bundle = readFileSync(await (await saved).path(), "utf8");
  expect(bundle).toContain(runs[0]?.id);
  expect(bundle).not.toContain(app.address.token);

  await entries.getByRole("link", { name: /^Trace/ }).click();
  await page.waitForURL(/\/conversation\/builtin\//);
});
