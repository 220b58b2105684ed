import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, edit, say } from "../../src/testkit/model-server/script.ts";
import { browser, results, SHOP, startSite } from "./pages.ts";

const SEES = (model) => ({
  routes: {
    local: { api: "openai-completions", baseUrl: model.baseUrl, models: [{ id: "m1", input: ["text", "image"] }] },
  },
});

const SERVER = `require("http").createServer((request, response) =>
  require("fs").readFile("." + request.url, (error, page) => response.writeHead(error ? 404 : 200).end(page))
).listen(0, function () { require("fs").writeFileSync("port", String(this.address().port)); })`;

test("the browser finds a bug on the dev server unasked, reaches nothing else, and ends with the turn", async () => {
  const theirs = await startSite("The person's own service");
  const openShop = () => browser("open", { url: `localhost:${app.read("port")}/shop.html` });
  await using app = await startApp({
    config: SEES,
    files: {
      "shop.html": SHOP,
      "server.cjs": SERVER,
      "a b.html": "<p><script>document.write(location.search, location.hash)</script>",
    },
    script: [
      bash("node server.cjs", { background: true }),
      bash("until [ -s port ]; do sleep 0.05; done"),
      openShop,
      browser("click", { target: "Add" }),
      edit("shop.html", "lsit", "list"),
      openShop,
      browser("type", { target: "Item", text: "tea" }),
      ({ toolResults }) => browser("click", { target: /button "Add" \[ref=(\w+)/.exec(toolResults.at(-1))[1] }),
      browser("screenshot", { width: 375 }),
      browser("click", { target: "Remove" }),
      browser("open", { url: `http://${theirs.host}/` }),
      browser("open", { url: "a b.html?x=1#/cart" }),
      say("Fixed."),
    ],
  });

  const { code, stderr } = await app.run(["--mode", "auto", "Fix the shop"]);
  const [, , opened, broken, , again, , fixed, screenshot, missing, refused, routed] = results(app);
  expect(code).toBe(3);
  expect(stderr.match(/--allow-host [\w.:-]*\w/g)).toEqual([`--allow-host ${theirs.host}`]);
  expect(opened).toMatch(/\(Shop\)[\s\S]*logo\.png failed: status 404[\s\S]*Visit 1/);
  expect(broken).toContain("ReferenceError: lsit is not defined");
  expect(again).toContain("Visit 2");
  expect(fixed).toContain("Bought tea");
  expect(fixed).not.toContain("ReferenceError");
  expect(screenshot).toContain("375×800");
  expect(readFileSync(/\S+\.png/.exec(screenshot)[0], "latin1")).toMatch(/^.PNG/);
  expect(app.model.requests.at(-1).messages.flatMap(({ images }) => images)).toEqual(["image/png"]);
  expect(missing).toContain('Nothing on the page is "Remove"');
  expect(refused).toContain(`--allow-host ${theirs.host}`);
  expect(routed).toMatch(/paragraph.*\?x=1#\/cart/);
  expect(theirs.paths).toEqual([]);
});

test("with no Chromium, the model is told how to get one", async () => {
  await using app = await startApp({
    env: { BELAY_CHROMIUM: "/missing/chromium" },
    script: [browser("open", { url: "localhost:3000" }), say("No browser.")],
  });
  await app.run(["--mode", "auto", "Look"]);
  expect(results(app)).toEqual([expect.stringMatching(/apt-get install chromium.*BELAY_CHROMIUM/)]);
});
