import { join } from "node:path";
import { expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { gate } from "../../src/testkit/model-server/script.ts";
import { button } from "./steps.ts";

const openPage = shareBrowser();
const configOf = (app: App) => JSON.parse(app.read(join(app.home, "config.json")));
const addressOf = (app: App, path: string) => `${app.address.origin}${path}?token=${app.address.token}`;
const twoModels = ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1" }, { id: "m2" }] } } });

/** Each has the screen, what to click first, what to type by the name of its control, and the English error of the last. */
const MISTAKES: [string, string[], Record<string, string>, string][] = [
  ["/usage", [], { "limits.maxSteps": "0" }, "Enter a number above 0."],
  ["/usage", [], { "limits.maxSteps": "" }, "Fill this in."],
  ["/usage", [], { "budgets.day.tokens": "1.5" }, "Enter a whole number."],
  ["/settings/general", [], { "resume.outageHours": "1000" }, "Enter 720 or less."],
  ["/settings/permissions", [], { "rules.0.tool": "shell" }, "No tool has this name."],
  ["/settings/permissions", [], { value: "notes" }, "is not a full path"],
  ["/settings/providers", ["li button"], { baseUrl: "not a url" }, "starts with http://"],
  ["/settings/providers", ["li button", "summary"], { "patience.retry.maxRetries": "-1" }, "Enter 0 or more."],
  ["/settings/providers", [], { apiKey: "密钥" }, "The key"],
  ["/settings/agents", [], { command: "mine", id: "my agent" }, "Use letters, digits and dashes"],
  ["/settings/agents", [], { command: "mine", id: "builtin" }, "This name is taken."],
  ["/settings/mcp", ["[type=radio] >> nth=1"], { name: "notes", url: "not a url" }, "starts with http://"],
  ["/settings/mcp", ["[type=radio] >> nth=2"], { json: "{ nothing" }, "line 1"],
  ["/settings/search", [], { url: "searx" }, "starts with http://"],
  ["/settings/channels", [], { url: "http://127.0.0.1/topic", name: "my phone" }, "Use up to 40 letters"],
  ["/settings/skills", [], { source: "/no/such/folder" }, "/no/such/folder"],
  ["/settings/extensions", [], { source: "/no/such/folder" }, "/no/such/folder"],
  ["/schedules", ["main button:has(.lucide-plus)"], { prompt: "Report", trigger: "sometimes" }, "sometimes"],
];

test.each(["en", "zh-CN"])(
  "in %s, each form words a mistake under its field, and keeps what was typed",
  async (locale) => {
    await using app = await startApp({ config: { rules: [{ tool: "bash", decision: "deny" }] } });
    await app.serve();
    const before = configOf(app);

    for (const [path, clicks, typed, english] of MISTAKES) {
      await using page = await openPage(addressOf(app, path), { locale });
      const control = (name: string) => page.locator(`form [name="${name}"]`).first();
      for (const selector of clicks)
        await page
          .locator(selector.startsWith("li") ? `main ${selector}` : selector)
          .first()
          .click();
      for (const [name, text] of Object.entries(typed)) await control(name).fill(text);

      const [name, text] = Object.entries(typed).at(-1);
      await page
        .locator("form")
        .filter({ has: page.locator(`[name="${name}"]`) })
        .first()
        .locator("[type=submit]")
        .click();
      const id = await control(name).and(page.locator("[aria-invalid]")).getAttribute("aria-describedby");
      const error = () => page.locator(`[id="${id}"]`).innerText();

      if (locale === "en") expect(await error(), path).toContain(english);
      else await expect.poll(error, { message: path }).toMatch(/\p{Script=Han}/u);
      expect(await control(name).inputValue()).toBe(text);
      expect(await page.getByRole("alert").count(), path).toBe(1);
    }
    expect(configOf(app)).toEqual(before);
  },
  180_000,
);

test("a retry policy and the general settings outlast a reload unsaved, and are then saved", async () => {
  await using app = await startApp();
  await app.serve();
  await using page = await openPage(addressOf(app, "/settings/providers"));

  await button(page, /^local/).click();
  await page.getByText("Retries and time limits").click();
  await page.getByLabel("Retries after a failure").fill("0");
  await page.reload();
  await button(page, "Save changes").click();
  await page.getByText("Changes saved").waitFor();
  expect(configOf(app).routes.local.retry).toEqual({ maxRetries: 0 });

  await page.getByRole("link", { name: "General" }).click();
  await page.getByLabel("Disk space").fill("100");
  await page.reload();
  await button(page, "Save").click();
  await page.getByText("Saved", { exact: true }).waitFor();
  expect(configOf(app).checkpoints).toEqual({ maxTotalMegabytes: 100 });

  await page.getByLabel("Disk space").fill("200");
  await app.api.saveGeneral({ body: { checkpoints: { maxTotalMegabytes: 300 } } });
  await button(page, "Save").click();
  await page.getByText("was changed elsewhere").waitFor();
  await button(page, "Discard changes").click();
  await expect.poll(() => page.getByLabel("Disk space").inputValue()).toBe("300");
});

test("a schedule's form and an assistant's skills come back after a reload", async () => {
  await using app = await startApp();
  writeFiles(app.home, { "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies a folder\n---\nTidy.\n" });
  await app.serve();
  await using page = await openPage(addressOf(app, "/settings/assistants"));

  await button(page, "New assistant").click();
  await page.getByLabel("Name").fill("Tidier");
  await page.getByLabel("Offer only some skills").check();
  await page.getByRole("checkbox", { name: "tidy" }).check();
  await page.reload();
  await button(page, "Save").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(configOf(app).assistants).toEqual({ tidier: { name: "Tidier", skills: ["tidy"] } });

  await app.api.removeSkill({ query: { name: "tidy" } });
  await page.reload();
  await page.getByText("These skills are missing or switched off: tidy").waitFor();
  await page.goto(app.address.origin);
  await page.getByTitle("These skills are missing or switched off: tidy").waitFor();

  await page.goto(`${app.address.origin}/schedules`);
  await page.locator("main button:has(.lucide-plus)").click();
  await page.locator("[name=prompt]").fill("Report");
  await page.locator("[name=trigger]").fill("every 2 days");
  await page.locator("summary").click();
  await page.locator("[name=allow]").fill("bash: git log");
  await page.reload();
  await button(page, "Save").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await app.api.listSchedules()).toMatchObject([
    { prompt: "Report", trigger: { seconds: 172_800 }, allow: [{ tool: "bash", match: "git log" }] },
  ]);
});

test("taking a model or a provider away says what uses it first, and then shows that as broken", async () => {
  const config = (model) => ({
    ...twoModels(model),
    defaultModel: "local/m1",
    assistants: { a: { name: "Writer", model: "local/m2" } },
  });
  await using app = await startApp({ config });
  await app.serve();
  await app.api.addSchedule({ body: { name: "Daily", prompt: "Report", model: "local/m1", trigger: { every: "1d" } } });
  await using page = await openPage(addressOf(app, "/settings/providers"));
  const dialog = page.getByRole("dialog");
  const listed = () => dialog.getByRole("listitem").allInnerTexts();

  await button(page, /^local/).click();
  await page.getByRole("checkbox", { name: "m2" }).uncheck();
  await button(page, "Save changes").click();
  await expect.poll(listed).toEqual(["The assistant “Writer”"]);
  await button(dialog, "Cancel").click();
  expect(configOf(app).routes.local.models).toHaveLength(2);

  await button(page, "Remove provider").click();
  await expect.poll(listed).toEqual(["The default model, local/m1", "The assistant “Writer”", "The schedule “Daily”"]);
  await button(dialog, "Remove").click();
  await page.getByText("No provider is set up yet.").waitFor();

  await page.getByRole("link", { name: "Assistants" }).click();
  await page.getByText("It cannot run: the model local/m2 is not available.").waitFor();
  await page.goto(`${app.address.origin}/schedules`);
  await page.getByText("It cannot run: the model local/m1 is not available.").waitFor();
});

test("an MCP server is renamed with its rules, and an agent is added, switched off and removed", async () => {
  const rules = [{ tool: "mcp__notes__wipe", decision: "deny" }];
  await using app = await startApp({ config: { rules, mcpServers: { notes: { command: "notes", disabled: true } } } });
  await app.serve();
  await using page = await openPage(addressOf(app, "/settings/mcp"));

  await button(page, /^notes/).click();
  await page.getByRole("listitem", { name: "notes" }).getByLabel("Name").fill("diary");
  await button(page, "Rename").click();
  await page.getByRole("listitem", { name: "diary" }).waitFor();
  expect(configOf(app).rules).toEqual([
    { tool: "mcp__notes__wipe", decision: "deny" },
    { tool: "mcp__diary__wipe", decision: "deny" },
  ]);

  await page.getByRole("link", { name: "Agents" }).click();
  await page.getByLabel("Name").fill("mine");
  await page.getByLabel("Program").fill("my-agent");
  await page.getByLabel("Arguments").fill("--acp\n");
  await button(page, "Add").click();
  await page.getByRole("switch", { name: "Use mine" }).click();
  await page.getByText("Off", { exact: true }).waitFor();
  expect(configOf(app).agents).toEqual({ mine: { command: "my-agent", args: ["--acp"], enabled: false } });

  await button(page, /^mine/).click();
  await button(page, "Remove its settings").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await page.getByRole("listitem", { name: "mine" }).waitFor({ state: "detached" });
  expect(configOf(app).agents).toEqual({});
});

test("a provider's compat is set line by line, a mistake is shown at the field, and typing during a save stays", async () => {
  await using app = await startApp();
  await app.serve();
  await using page = await openPage(addressOf(app, "/settings/providers"));
  await button(page, /^local/).click();
  await page.getByText("Where its server departs").click();

  async function save(text: string) {
    await page.getByLabel("Its compat settings").fill(text);
    await page.getByRole("button", { name: "Save changes" }).click();
  }

  await save("supportsFinishReasn: false");
  await page.locator("[name=compat][aria-invalid]").waitFor();
  const saving = gate();
  await page.route("**/api/routes/local", (route) => saving.pass().then(() => route.continue()));
  await save('"supportsFinishReason": false,\n\nthinkingFormat: qwen');
  await saving.reached;
  await page.getByLabel("Its compat settings").fill("");
  saving.release();
  await expect
    .poll(() => configOf(app).routes.local.compat)
    .toEqual({ supportsFinishReason: false, thinkingFormat: "qwen" });
  await page.getByRole("button", { name: "Save changes" }).click();
  await expect.poll(() => configOf(app).routes.local.compat).toBeUndefined();
});
