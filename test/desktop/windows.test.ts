import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { Screen, startDesktop } from "../../src/testkit/desktop.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { startGateway } from "../../src/testkit/gateway.ts";
import { bash, fail, say } from "../../src/testkit/model-server/script.ts";
import { isAlive } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const { BELAY_TEST_NO_DESKTOP, BELAY_TEST_NO_NATIVE } = process.env;
const screen = new Screen();
beforeAll(() => BELAY_TEST_NO_DESKTOP || screen.start());
afterAll(() => screen[Symbol.asyncDispose]());

const refusal = fail(400, { error: { message: "The gateway hiccuped" } }, { "x-request-id": "req-42" });
const shows = (text) => `document.body?.innerText.includes(${JSON.stringify(text)})`;
const click = (selector, text = "") =>
  `[...document.querySelectorAll(${JSON.stringify(selector)})]
     .filter((found) => found.innerText.includes(${JSON.stringify(text)})).slice(0, 1).map((found) => found.click()).length`;
const record = (app) => JSON.parse(app.read(join(app.home, "server.json")));
const lapses = (app) => JSON.stringify(app.sql("SELECT * FROM events WHERE type = 'approval.ended'"));

describe.for(["native", "chromium"])("the %s window", { timeout: 120_000 }, (kind) => {
  const reason = BELAY_TEST_NO_DESKTOP ?? (kind === "native" ? BELAY_TEST_NO_NATIVE : undefined);

  test("starts a server, works through a gateway, notifies, and outlives the last window only while it has work", async ({
    skip,
  }) => {
    skip(Boolean(reason), reason);
    await using app = await startApp({
      script: [
        refusal,
        () => say(`Read [the manual](${app.model.baseUrl}/manual)`),
        refusal,
        refusal,
        refusal,
        bash("touch ran"),
        say("Done"),
      ],
    });
    await using gateway = await startGateway(app.model);
    const config = { routes: { buddy: gateway.route }, titles: { enabled: false }, defaultMode: "default" };
    writeFiles(app.home, { "config.json": JSON.stringify(config) });

    const { command, until, browsed } = startDesktop(app, screen, kind);
    await until(click("[role=combobox]", "Swift"));
    expect(command.stderr.includes("The native view cannot load: ")).toBe(kind === "chromium");
    app.url = record(app).url;
    const [window] = await screen.windows(1);

    await until(`document.querySelectorAll("[role=group] [role=option]").length === 3`);
    expect(await until(`document.querySelector("[role=group]:has([role=option])").innerText`)).toMatch(
      /buddy.*Swift · x0.11.*Deep · x2.20.*Plain/is,
    );
    await until(click("[role=option]", "Deep"));
    await until(`!document.querySelector("[role=option]")?.checkVisibility()`);

    async function send(text) {
      await until(`(document.querySelector("textarea").focus(), true)`);
      await screen.run("xdotool", "windowactivate", "--sync", window, "type", text);
      await until(`document.querySelector("textarea").value === "${text}"`);
      await screen.press(window, "Return");
    }

    await send("one");
    await until(shows("Finished in"));
    await until(`document.body.innerText.split("Read the manual").length === 2`);
    const [{ id }] = await app.api.listConversations();
    expect(app.model.requests.map(({ model }) => model)).toEqual(["deep", "deep"]);

    await until(click("a", "the manual"));
    expect(await waitFor("the browser", browsed)).toBe(`${app.model.baseUrl}/manual\n`);

    await send("two");
    await until(shows("Retried model request (2/2)"));
    await until(shows("Request id req-42"));
    expect(app.model.requests).toHaveLength(2 + 3);
    const retries = app.sql("SELECT * FROM events WHERE type = 'llm/retry'").map((row) => Object.values(row).join());
    expect(retries).toEqual(Array(1 + 2).fill(expect.stringMatching(/policyKey.*normal.{2},2,.*INVALID_REQUEST/)));

    // The person was looking, until now.
    expect(await screen.run("dunstctl", "count", "displayed")).toBe("0");
    await until(click("a", "New conversation"));
    expect((await app.cli(["desktop"], { env: screen.env })).stderr).toContain("already open");
    const second = (await screen.windows(2)).find((other) => other !== window);
    await screen.press(second, "alt+F4");
    await screen.windows(1);

    await app.api.changeConversation({ params: { conversationId: id }, body: { name: "<b>Tom</b> & Jerry" } });
    await app.send(id, "three");
    expect(await screen.takeNotification("click")).toMatch(/^&lt;b&gt;Tom&lt;\/b&gt; &amp; Jerry: .*Waiting for you/s);
    await until(shows("Allow once"));

    const started = command.descendants();
    expect(started.filter(({ args }) => args.join().includes(record(app).token))).toEqual([]);
    await screen.press(window, "alt+F4");
    await waitFor("it to stay", () => command.stderr.includes("keeps running while"));
    expect((await app.cli(["desktop"], { env: screen.env })).stderr).toContain("already open");
    await screen.press((await screen.windows(1))[0], "alt+F4");
    await screen.windows(0);

    await app.answer(await app.waitForApproval(id), "once");
    expect(await command.waitForExit()).toMatchObject({ code: 0 });
    await waitFor("its processes to end", () => !started.some(isAlive));
    expect(app.sql("SELECT state FROM effects")).toEqual([{ state: "completed" }]);
  });

  test("joins a running server, leaves it running with no approval pending, and keeps its size", async ({ skip }) => {
    skip(Boolean(reason), reason);
    await using app = await startApp({ script: [bash("touch ran")], config: { approvals: { closeGraceSeconds: 0 } } });
    const id = await app.start("Go", { name: "Joined" });

    const { command, until } = startDesktop(app, screen, kind);
    await until(click("a", "Joined"));
    await until(shows("Allow once"));
    const [window] = await screen.windows(1);
    expect((await screen.run("xdotool", "search", "--class", "^Belay$")).split("\n")).toContain(window);
    await screen.run("xdotool", "windowsize", "--sync", window, "900", "640");
    await until("innerWidth <= 900");
    if (kind === "native") {
      await screen.press(window, "ctrl+comma");
      await until(`location.pathname === "/settings"`);
      await screen.press(window, "ctrl+shift+n");
      await screen.windows(2);
    }
    await screen.press(window, kind === "native" ? "ctrl+q" : "ctrl+w");
    expect(await command.waitForExit()).toMatchObject({ code: 0, stderr: expect.stringContaining("Joined") });
    await app.waitForEnd(id);
    expect(lapses(app)).toContain("window_closed");

    const again = startDesktop(app, screen, kind);
    expect(await screen.size((await screen.windows(1))[0])).toBe("900x640");
    expect(await again.command.kill("SIGTERM")).toMatchObject({ code: 0 });
    expect(app.exists("ran")).toBe(false);
  });
});

test("the native window undoes, grows its field, says where a download is, and keeps its zoom and language", {
  timeout: 120_000,
}, async ({ skip }) => {
  const reason = BELAY_TEST_NO_DESKTOP ?? BELAY_TEST_NO_NATIVE;
  skip(Boolean(reason), reason);
  await using app = await startApp({ script: [say("Hello")] });
  writeFiles(app.userHome, { "Downloads/old": "" });
  await app.waitForEnd(await app.start("Go", { name: "Talk" }));

  const { command, until } = startDesktop(app, screen, "native");
  // A page that is reloaded as soon as it shows must not hang.
  const isFresh = `!window.isOld && document.querySelector("textarea")`;
  for (let round = 0; round < 12; round++) await until(`${isFresh} && (location.reload(), window.isOld = true)`);
  await until(`${isFresh} && (localStorage.setItem("belay.language", "zh-CN"), true)`);
  const [window] = await screen.windows(1);
  await screen.press(window, "ctrl+r");
  await until(shows("新对话"));
  await until(click("a", "Talk"));
  await until(shows("Hello"));

  const field = `document.querySelector("textarea")`;
  const height = await until(`(${field}.focus(), ${field}.offsetHeight)`);
  await screen.press(window, "shift+Return");
  await until(`${field}.offsetHeight > ${height}`);
  await screen.press(window, "ctrl+z");
  await until(`${field}.value === "" && ${field}.offsetHeight === ${height}`);

  await screen.run("xdotool", "type", "/export markdown");
  await until(`${field}.value === "/export markdown"`);
  await screen.press(window, "Return");
  const downloads = join(app.userHome, "Downloads");
  expect(await screen.takeNotification("dismiss")).toBe(`${downloads}: 已下载到此文件夹`);
  expect(readdirSync(downloads)).toContainEqual(expect.stringMatching(/^Talk.*\.md$/));

  const width = await until("innerWidth");
  await screen.press(window, "ctrl+plus");
  await until(`innerWidth < ${width}`);
  await screen.press(window, "ctrl+q");
  await command.waitForExit();
  expect(JSON.parse(app.read(join(app.home, "desktop/size.json")))).toMatchObject({ language: "zh-CN" });

  const again = startDesktop(app, screen, "native");
  await again.until(`${field} && innerWidth < ${width}`);
  await again.command.kill("SIGTERM");
});
