import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, hang, reply, say, usage } from "../../src/testkit/model-server/script.ts";
import { button, card, composer, conversationUrl, panel, see } from "../browser/steps.ts";
import { cast, explore } from "./cast.ts";

const openPage = shareBrowser();

test("the page shows the team as it works, says who asks, and opens and stops a subagent", async () => {
  const script = cast({
    Lead: [reply(explore("Count"), explore("Wait")), say("All done")],
    Count: [reply(bash("echo 3"), usage(1000, 200)), reply(say("There are three"), usage(1200, 100))],
    Wait: [hang()],
  });
  await using app = await startApp({ script });
  const id = await app.start("Lead");
  await using page = await openPage(conversationUrl(app, id));

  await card(page).getByText("The subagent “Count” asks").waitFor();
  await button(page, "Allow once").click();
  await button(page, "1 subagent at work").click();
  await panel(page)
    .getByRole("link", { name: /Finished Count .*explorer · m1 · 2,500 tokens/ })
    .click();

  await see(page, "There are three");
  expect(await composer(page).count()).toBe(0);
  await button(page, "Stop “Wait”").click();
  await page.getByRole("link", { name: "Back to its parent" }).click();
  await see(page, "All done");
  expect(await page.locator("[data-conversations] li a").count()).toBe(1);

  const { rows } = await app.api.getUsage({ query: {} });
  const counted = Object.fromEntries(rows.map(({ purpose, requests }) => [purpose, requests]));
  expect(counted).toEqual({ reply: 2, subagent: 3 });
});
