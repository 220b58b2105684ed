import { expect, test } from "vitest";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { button, composer, conversationUrl, finished, see } from "./steps.ts";

const openPage = shareBrowser();

test("the page shows an agent's plan, offers its commands, modes and models, and outlives it", async () => {
  await using app = await startWithPuppet();
  const entries = [
    { content: "Read <b>the log</b>", status: "completed", priority: "high" },
    { content: "Mend the port", status: "in_progress", priority: "high" },
    { content: "Run the check", status: "pending", priority: "low" },
  ];
  const id = await app.start(JSON.stringify([{ update: { sessionUpdate: "plan", entries } }]), { agent: "puppet" });
  await using page = await openPage(conversationUrl(app, id));

  await page.getByRole("list", { name: "Plan" }).getByText("Read <b>the log</b>").waitFor();
  await button(page, /1 of 3 done/).waitFor();
  await finished(page);

  const mode = page.getByLabel("Puppet's mode").first();
  expect(await mode.locator("option").allTextContents()).toEqual(["default", "plan"]);
  await mode.selectOption("plan");
  await page.getByLabel("Puppet's model").selectOption("large");
  await app.waitForSnapshot(
    id,
    ({ conversation: { extra } }) => extra.agentMode === "plan" && extra.model.useModel === "large",
  );

  await composer(page).fill("/ti");
  await page.getByRole("option", { name: /Tidies up/ }).waitFor();

  // Once the agent is removed, the page offers nothing that is the built-in agent's, and says why it cannot go on.
  const config = JSON.parse(app.read(`${app.home}/config.json`));
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, agents: {} }) });
  await page.reload();
  await composer(page).fill("More");
  await page.getByTestId("puppet-send-btn").click();
  await see(page, 'The agent "puppet" is no longer installed or configured.');
  expect(await page.getByRole("switch", { name: "Network" }).count()).toBe(1);
}, 60_000);
