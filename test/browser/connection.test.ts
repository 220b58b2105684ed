import type { WebSocketRoute } from "playwright-core";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { gate, hang, reply, say } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, finished, said, see, send, storedConversation } from "./steps.ts";

const openPage = shareBrowser();

const banner = (page) => page.getByText("Connection lost.");

test("with the host dead nothing looks busy, and after a restart the turn goes on", async () => {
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
  await finished(page);
  expect(storedConversation(app).status).toBe("finished");
});

test("what happened while the connection was down shows once, in the middle of a reply and after it", async () => {
  const [first, second, held] = [gate(), gate(), gate()];
  await using app = await startApp({
    script: [reply(say("one "), first, say("two "), second, say("three "), held, say("four")), say("five"), hang()],
  });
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
  await said(page, ["Count", "one"]);

  async function disconnect() {
    reachable = false;
    await link.close({ code: 4001 });
    await banner(page).waitFor();
  }

  await disconnect();
  first.release();
  await second.reached;
  reachable = true;
  await said(page, ["Count", "one two"]);
  second.release();
  await said(page, ["Count", "one two three"]);

  await disconnect();
  held.release();
  await app.send(id, "More");
  await app.waitForEnd(id);

  reachable = true;
  await finished(page, 2);
  await said(page, ["Count", "one two three four", "More", "five"]);

  // The store still has this run going, as it has when the disk is full.
  await send(page, "Last");
  await page.getByRole("img", { name: "Running" }).waitFor();
  await expect.poll(() => app.model.requests.length).toBe(3);
  await button(page, "Stop").waitFor();
  const failure = { layer: "store", code: "DISK_FULL", message: "The disk is full." };
  link.send(JSON.stringify({ kind: "fault", conversationId: id, failure }));
  await page.getByRole("img", { name: "Failed" }).waitFor();
  await page.getByText("The disk is full.").waitFor();
  expect(await page.locator("[data-busy]").count()).toBe(0);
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
