import { openAsBlob, readFileSync, renameSync, rmSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { hang, reply, say, usage } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { aionrs, aionrsProcesses, type Start } from "../agents/subjects.ts";
import { answer, button, card, composer, finished, pickModel, see, storedCalls, storedMessages } from "./steps.ts";

const { read, write, bash } = aionrs;

const chip = (page: Page) => page.locator('[data-agent-backend="aionrs"]');
const chooser = (page: Page) => page.getByTestId("file-upload-input");
const tag = (page: Page, name: string) =>
  page.getByRole("list", { name: "Attachments" }).getByRole("button", { name: `Remove ${name}` });

async function pickMode(page: Page, mode: string) {
  await button(page, /^Mode:/).click();
  await page.getByTestId(`aionrs-mode-option-${mode}`).click();
}

async function attach(page: Page, folders: string[], files: string[]) {
  for (const folder of folders) {
    await button(page, "Attach").click();
    await page.getByRole("menuitem", { name: "Attach a folder" }).click();
    await page.getByLabel("Path").fill(folder);
    await button(page, "Use this folder").click();
    await tag(page, basename(folder)).waitFor();
  }
  await chooser(page).setInputFiles(
    files.map((name) => ({ name, mimeType: "text/plain", buffer: Buffer.from(`Inside ${name}`) })),
  );
  for (const name of files) await tag(page, name).waitFor();
}

const route = (baseUrl: string, ...ids: string[]) => ({
  api: "openai-completions",
  baseUrl,
  models: ids.map((id) => ({ id })),
});

const usableRoutes = ({ baseUrl }) => ({
  local: route(baseUrl, "m1", "m2"),
  off: { ...route(baseUrl, "x1"), enabled: false },
  other: { ...route(baseUrl, "a1"), api: "anthropic-messages" },
});

/** The home page with aionrs picked, and the steps that the tests share. */
async function openHome(start: Start, openPage: ReturnType<typeof shareBrowser>, routes) {
  const steps = [];
  await using owned = new AsyncDisposableStack();
  const app = owned.use(
    await start({
      script() {
        const step = steps.shift() ?? reply(say("Done"), usage(30, 4));
        return typeof step === "function" ? step() : step;
      },
      env: { PATH: "/usr/bin:/bin" },
      config: (model) => ({ routes: routes(model) }),
    }),
  );
  const page = owned.use(await openPage(await app.serve()));
  await chip(page).click();

  const id = () => basename(new URL(page.url()).pathname);
  function stored() {
    const [row] = app.sql("SELECT * FROM conversations WHERE id = ?", id());
    return { ...row, extra: JSON.parse(String(row.extra)) };
  }
  const sent = () => storedMessages(app).findLast(({ position }) => position === "right").content;
  const statuses = (count: number) =>
    storedCalls(app)
      .slice(-count)
      .map(({ status }) => status);
  const goHome = () =>
    page
      .getByRole("link", { name: /^New conversation/ })
      .first()
      .click();
  async function send(text: string, ...script) {
    steps.push(...script);
    await composer(page).fill(text);
    await page.getByTestId("aionrs-send-btn").click();
  }
  async function switchMode(mode: string) {
    await pickMode(page, mode);
    await waitFor("the mode", () => stored().extra.sessionMode === mode);
  }
  async function switchModel(model: string) {
    await pickModel(page, model);
    await waitFor("the model", () => stored().extra.model.useModel === model);
  }

  return Object.assign(owned.move(), { app, page, id, stored, sent, statuses, goHome, send, switchMode, switchModel });
}

/** Conversations with aionrs, held in the browser and checked in the database. */
export function describeConversations(start: Start) {
  const openPage = shareBrowser();
  const open = (routes: (model: { baseUrl: string }) => object = usableRoutes) => openHome(start, openPage, routes);

  test("the picker says what aionrs lacks, and a plain message is stored as documented", async () => {
    await using home = await open(({ baseUrl }) => ({
      google: { ...route(baseUrl, "g1"), platform: "gemini-with-google-auth" },
    }));
    const { app, page, id, stored, send } = home;
    const program = app.env.AION_CLI_PATH;
    renameSync(program, `${program}.away`);
    await page.reload();

    // Missing; then there, with no route that it can use; then with only those that it can.
    await chip(page).click();
    expect(await chip(page).getAttribute("data-agent-selected")).toBe("true");
    await page.getByText(/^Get it from .* set AION_CLI_PATH/).waitFor();
    renameSync(`${program}.away`, program);
    await button(page, "Look again").click();
    await page.getByText("aionrs has no model that it can use.").waitFor();
    await page.getByRole("link", { name: "Set up a provider" }).waitFor();
    await expect(app.start("Hello", { agent: "aionrs" })).rejects.toThrow('cannot use the provider "google"');

    const { baseUrl } = app.model;
    const config = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
    Object.assign(config.routes, usableRoutes(app.model));
    writeFiles(app.home, { "config.json": JSON.stringify(config) });
    await page.reload();
    await page
      .getByText(/cannot approve a call that it never asks about. Its Read, Glob, and Grep never ask/)
      .waitFor();
    await page.getByRole("combobox", { name: "Model: m1" }).click();
    await page.getByRole("option").first().waitFor();
    expect(await page.getByRole("option").evaluateAll((all) => all.map(({ title }) => title))).toEqual([
      "m1",
      "m2",
      "a1",
    ]);
    await page.keyboard.press("Escape");
    expect(await page.getByRole("switch", { name: "Network" }).count()).toBe(1);

    // A plain message with the defaults.
    await send("Hello");
    await finished(page);
    const first = stored();
    const model = { id: "local", useModel: "m1", name: "local", baseUrl, platform: expect.any(String) };
    const workspace = join(app.home, "conversations", id(), "workspace");
    expect(first).toMatchObject({ name: "Hello", type: "aionrs", model: "m1", status: "finished" });
    expect(first.extra).toMatchObject({
      workspace,
      sessionMode: "default",
      model,
      lastTokenUsage: { totalTokens: 34 },
    });
    expect(first.updated_at).toBeGreaterThan(first.created_at);
    const [asked, replied, ...others] = storedMessages(app);
    const common = { conversation_id: id(), type: "text", status: "finish", active: 1, msg_id: expect.any(String) };
    expect(asked).toMatchObject({ ...common, position: "right", parent_id: null, content: { content: "Hello" } });
    expect(replied).toMatchObject({ ...common, position: "left", parent_id: asked.id, content: { content: "Done" } });
    expect(others).toEqual([]);
  }, 60_000);

  test("aionrs follows the mode and the model that are picked, and survives noise and a kill", async () => {
    await using home = await open();
    const { app, page, stored, statuses, send, switchMode, switchModel } = home;

    // Each mode as its row says. A switch leaves a waiting approval waiting.
    await send(
      "Edit",
      read("/etc/passwd"),
      write("no.txt", "no"),
      write("yes.txt", "yes"),
      bash("touch no"),
      bash("touch yes"),
    );
    await card(page).getByText("no.txt").first().waitFor();
    await switchMode("auto_edit");
    await answer(page, "no.txt", "Deny");
    await card(page).getByText("touch no").first().waitFor();
    await switchMode("yolo");
    await answer(page, "touch no", "Deny");
    await finished(page);
    const { workspace, sessionId } = stored().extra;
    expect(statuses(5)).toEqual(["Success", "Canceled", "Success", "Canceled", "Success"]);
    const made = ["no.txt", "yes.txt", "no", "yes"].filter((name) => app.exists(join(workspace, name)));
    expect(made).toEqual(["yes.txt", "yes"]);

    // Another model is only set; another route restarts and resumes it. Lines that make no sense are logged.
    const [{ pid }] = aionrsProcesses(app);
    await switchModel("m2");
    await send("Nearby");
    await finished(page, 2);
    expect([app.model.requests.at(-1).model, aionrsProcesses(app)[0].pid]).toEqual(["m2", pid]);
    await switchModel("a1");
    writeFiles(workspace, { ".noisy": "" });
    await send("Elsewhere", reply(say("Some [noise]"), usage(30, 4)));
    await finished(page, 3);
    await see(page, "aionrs: only a warning");
    expect(app.read(join(app.home, "logs/belay.log")).match(/skipped a line from the agent/g)).toHaveLength(2);
    expect(app.model.requests.at(-1)).toMatchObject({ model: "a1", format: "anthropic" });
    expect(JSON.stringify(app.model.requests.at(-1).messages)).toMatch(/Edit.*Nearby.*Elsewhere/);
    expect(stored().extra.sessionId).toBe(sessionId);

    // Killed during a reply.
    await send("Slowly", reply(say("Half"), hang()));
    await see(page, "Half");
    process.kill(aionrsProcesses(app)[0].pid, "SIGKILL");
    await see(page, "aionrs exited with code 137.");
    expect(stored().status).toBe("error");
    expect(app.sql("SELECT type FROM events WHERE type = 'error'")).toHaveLength(1);
    await send("Back?");
    await finished(page, 4);
  }, 60_000);

  test("aionrs is given folders and uploads, and too much or a lost folder does not stop it", async () => {
    await using home = await open();
    const { app, page, id, stored, sent, send } = home;

    // A folder, an upload, a second model and Auto-Accept Edits together; then two folders and three uploads.
    writeFiles(app.root, {
      "red/note": "Inside red",
      "green/note": "Inside green",
      "blue/note": "Inside blue",
      huge: "",
    });
    const [red, green, blue] = ["red", "green", "blue"].map((name) => join(app.root, name));
    const readAttached = () =>
      reply(...[...sent().attachedFiles, ...sent().attachedDirs.map((folder) => join(folder, "note"))].map(read));
    await pickModel(page, "m2");
    await pickMode(page, "auto_edit");
    await attach(page, [red], ["a.txt"]);
    await send("Read these", readAttached, write(join(red, "made"), "made"));
    await finished(page);
    expect(stored()).toMatchObject({ extra: { sessionMode: "auto_edit", model: { useModel: "m2" } } });
    expect([app.model.requests.at(-1).model, app.read(join(red, "made"))]).toEqual(["m2", "made"]);
    await attach(page, [green, blue], ["b.txt", "c.txt", "d.txt"]);
    await send("And these", readAttached);
    await finished(page, 2);
    expect(sent().attachedDirs).toEqual([green, blue]);
    expect(app.model.requests.at(-1).toolResults.flatMap((text) => text.match(/Inside.*/) ?? [])).toEqual(
      ["a.txt", "red", "b.txt", "c.txt", "d.txt", "green", "blue"].map((name) => `Inside ${name}`),
    );

    // Too much is refused, a lost folder is explained, and sending still works.
    truncateSync(join(app.root, "huge"), 100 * 2 ** 20);
    await chooser(page).setInputFiles(join(app.root, "huge"));
    await page.getByRole("alert").getByText("huge is too large").waitFor();
    await composer(page).evaluate((field) => {
      const dataTransfer = new DataTransfer();
      for (let index = 0; index <= 1000; index++) dataTransfer.items.add(new File(["x"], `${index}.txt`));
      field.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    });
    await page.getByRole("alert").getByText("A message can have 1,000 files").waitFor();

    const params = { conversationId: id() };
    const huge = { stream: (await openAsBlob(join(app.root, "huge"))).stream() };
    await expect(app.api.upload({ params, query: { name: "huge" }, body: huge })).rejects.toThrow("too large");
    const body = { text: "Many", files: Array(1001).fill(sent().attachedFiles[0]) };
    await expect(app.api.sendMessage({ params, body })).rejects.toThrow("1000");
    rmSync(green, { recursive: true });
    await send("Still there?");
    await finished(page, 3);
    await see(page, /green is no longer there/);
  }, 60_000);

  test("two conversations with aionrs take turns, each in its own session", async () => {
    await using home = await open();
    const { app, page, stored, statuses, goHome, send } = home;
    await send("Hello");
    await finished(page);
    const first = stored();

    await goHome();
    await chip(page).waitFor();
    await pickMode(page, "yolo");
    await send("Run", bash("touch ran"));
    await finished(page);
    expect([stored().extra.sessionMode, statuses(1)]).toEqual(["yolo", ["Success"]]);

    expect(stored().extra.sessionId).not.toBe(first.extra.sessionId);
    await app.send(first.id, "Your turn");
    expect((await app.waitForEnd(first.id)).conversation.extra.sessionId).toBe(first.extra.sessionId);
    expect(JSON.stringify(app.model.requests.at(-1).messages)).toMatch(/^(?!.*touch ran).*Hello.*Your turn/);
    await app.api.deleteConversation({ params: { conversationId: first.id } });
    expect(app.sql("SELECT id FROM messages WHERE conversation_id = ?", first.id)).toEqual([]);
  }, 60_000);
}
