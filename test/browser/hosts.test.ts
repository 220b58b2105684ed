import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";
import { answer, button, conversationUrl, finished, panel } from "./steps.ts";

const SERVER = `node -e 'http.createServer((_, reply) => reply.end("mine")).listen(0, () => console.log("up"))'`;

const openPage = shareBrowser();

test("a host is asked about and listed, and the Jobs tab links a job's server", async () => {
  const { url } = await serve((_, reply) => reply.end("pong"));
  const { host } = new URL(url);
  await using app = await startApp({
    script: [bash(SERVER, { background: true }), bash(`curl -s ${url}`), say("Done")],
  });
  const id = await app.start("Go", { mode: "auto" });
  await using page = await openPage(conversationUrl(app, id));

  await answer(page, `Let it reach ${host}?`);
  await finished(page);

  await button(page, "1 job").click();
  const link = await panel(page)
    .getByRole("link", { name: /^Open port \d+/ })
    .getAttribute("href");
  expect(await (await fetch(link)).text()).toBe("mine");

  await panel(page).getByRole("tab", { name: "Audit" }).click();
  expect(await panel(page).getByRole("region", { name: "Hosts" }).innerText()).toMatch(`${host}\n`);
});
