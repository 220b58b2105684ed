import type { WebSocketRoute } from "playwright-core";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { gate, hang, reply, say } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, finished, see, send, storedConversation } from "./steps.ts";

const openPage = shareBrowser();

const banner = (page) => page.getByText("Connection lost.");

test("with the host dead nothing looks busy, and after a restart the turn can be continued", async () => {
  await using app = await startApp({ script: [reply(say("Under way"), hang()), say("Picked up")] });
  await using page = await openPage(conversationUrl(app, await app.start("Go")));
  await see(page, "Under way");
  await page.getByRole("img", { name: "Running" }).waitFor();

  await app.kill();
  await banner(page).waitFor();
  expect(await page.locator("[data-busy]").count()).toBe(0);
  expect(await button(page, "Stop").count()).toBe(0);
  await send(page, "Anyone there?");
  await page.getByText("Belay did not answer.").waitFor();

  await app.serve();
  await banner(page).waitFor({ state: "detached" });
  await see(page, "Interrupted");
  expect(await page.getByRole("alert").allInnerTexts()).toEqual([]);
  await button(page, "Continue").click();
  await finished(page);
  expect(storedConversation(app).status).toBe("finished");
});

test("what happened while the connection was down shows once", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(say("one ", "two "), held, say("three")), say("four")] });
  const id = await app.start("Count");

  let reachable = true;
  let link: WebSocketRoute;
  const prepare = (page) =>
    page.routeWebSocket(/socket/, (socket) => {
      link = socket;
      if (reachable) socket.connectToServer();
      else void socket.close({ code: 4001 });
    });
  await using page = await openPage(conversationUrl(app, id), { prepare });
  await see(page, "one two");

  reachable = false;
  await link.close({ code: 4001 });
  await banner(page).waitFor();
  held.release();
  await app.send(id, "More");
  await app.waitForEnd(id);

  reachable = true;
  await finished(page, 2);
  expect(await page.locator("[data-position]").allInnerTexts()).toEqual(["Count", "one two three", "More", "four"]);
});

test("a connection that has gone silent is given up", async () => {
  await using app = await startApp();
  let sockets = 0;
  const prepare = async (page) => {
    await page.clock.install();
    await page.routeWebSocket(/socket/, () => void sockets++);
  };
  await using page = await openPage(await app.serve(), { prepare });
  await composer(page).waitFor();
  expect(sockets).toBe(1);

  await page.clock.runFor(26_000);
  await expect.poll(() => sockets, { timeout: 10_000 }).toBe(2);
});
