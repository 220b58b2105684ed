import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { browserTool } from "../../src/host/tools/browser/browser.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, edit, say } from "../../src/testkit/model-server/script.ts";
import { makePlace } from "../sandbox/place.ts";

const browser = (action, more = {}) => call("browser", { action, ...more });
const results = (app) => app.model.requests.at(-1).toolResults;
const SEES = (model) => ({
  routes: {
    local: { api: "openai-completions", baseUrl: model.baseUrl, models: [{ id: "m1", input: ["text", "image"] }] },
  },
});

const SERVER = `require("http").createServer((request, response) =>
  require("fs").readFile("." + request.url, (error, page) => response.writeHead(error ? 404 : 200).end(page))
).listen(4173, () => console.log("up"))`;
const SHOP = `<!doctype html><title>Shop</title><img src="/logo.png" alt="">
<label>Item <input id="item"></label><button onclick="add()">Add</button><ul id="list"></ul>
<script>
  document.write("Visit " + (localStorage.visits = Number(localStorage.visits ?? 0) + 1));
  function add() { lsit.innerHTML += "<li>Bought " + item.value + "</li>"; }
</script>`;

/** A site on this machine that is not the conversation's `localhost`. */
async function startSite(page) {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(200, { "content-type": "text/html" }).end(page);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { host: `localhost:${server.address().port}`, paths };
}

test("the browser finds a bug on the dev server unasked, reaches nothing else, and ends with the turn", async () => {
  const theirs = await startSite("The person's own service");
  const url = "localhost:4173/shop.html";
  await using app = await startApp({
    config: SEES,
    files: { "shop.html": SHOP, "server.cjs": SERVER },
    script: [
      bash("node server.cjs", { background: true }),
      bash("until (: > /dev/tcp/localhost/4173) 2> /dev/null; do sleep 0.05; done"),
      browser("open", { url }),
      browser("click", { target: "Add" }),
      edit("shop.html", "lsit", "list"),
      browser("open", { url }),
      browser("type", { target: "Item", text: "tea" }),
      ({ toolResults }) => browser("click", { target: /button "Add" \[ref=(\w+)/.exec(toolResults.at(-1))[1] }),
      browser("screenshot", { width: 375 }),
      browser("click", { target: "Remove" }),
      browser("open", { url: `http://${theirs.host}/` }),
      say("Fixed."),
    ],
  });

  const { code, stderr } = await app.run(["--mode", "auto", "Fix the shop"]);
  const [, , opened, broken, , again, , fixed, screenshot, missing, refused] = results(app);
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
  expect(theirs.paths).toEqual([]);
});

test("a page of the workspace shows no denied file and nothing of the home, and each turn has a fresh profile", async () => {
  await using app = await startApp({
    config: { rules: [{ tool: "read", match: "secret.txt", decision: "deny" }] },
    files: { "shop.html": SHOP, "secret.txt": "DENIED-TEXT" },
    script: [
      browser("open", { url: "missing.html" }),
      browser("open", { url: "shop.html" }),
      browser("open", { url: "secret.txt" }),
      browser("open", { url: "frames.html" }),
      say("Looked."),
      browser("snapshot"),
      browser("open", { url: "shop.html" }),
      say("Again."),
    ],
  });
  const frames = ["shop.html", "secret.txt", `${app.userHome}/notes.txt`].map(
    (path) => `<iframe src="${path}"></iframe>`,
  );
  app.write({ "frames.html": frames.join(""), [`${app.userHome}/notes.txt`]: "HOME-TEXT" });

  const id = await app.start("Look", { mode: "plan" });
  await app.waitForEnd(id);
  await app.send(id, "Once more");
  await app.waitForSnapshot(id, ({ messages }) => JSON.stringify(messages).includes("Again."));

  const [missing, first, denied, framed, closed, second] = results(app);
  expect(missing).toContain("ERR_FILE_NOT_FOUND");
  expect(first).toContain("Visit 1");
  expect(denied).toMatch(/rule/);
  expect(framed).toContain("Visit 2");
  expect(results(app).join()).not.toMatch(/DENIED-TEXT|HOME-TEXT/);
  expect(closed).toContain("No page is open");
  expect(second).toContain("Visit 1");
});

test("a host that a page wants asks once, and Stop ends a page that spins", async () => {
  const theirs = await startSite("<p>From the site</p>");
  const address = `http://${theirs.host}/`;
  await using app = await startApp({
    files: { "spin.html": `<button onclick="for (;;);">Spin</button>` },
    script: [
      browser("open", { url: address }),
      browser("open", { url: address }),
      browser("open", { url: "spin.html" }),
      browser("click", { target: "Spin" }),
    ],
  });

  const id = await app.start("Look", { mode: "auto" });
  const approval = await app.waitForApproval(id);
  expect([approval.items[0].wants, theirs.paths]).toEqual([theirs.host, []]);
  await app.answer(approval, "once");

  await app.waitForSnapshot(id, ({ messages }) => JSON.stringify(messages).includes("click Spin"));
  expect(results(app).slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining("From the site")));
  const browsers = () => app.server.descendants().filter(({ args }) => args.join().includes("--headless"));
  expect(browsers()).not.toEqual([]);
  await app.api.stopRun({ params: { conversationId: id } });
  await app.waitForEnd(id);
  await expect.poll(browsers, { timeout: 15_000 }).toEqual([]);
});

test("a named site is reached through the proxy, a click there needs its host, and few other hosts ask", async () => {
  const others = [1, 2, 3, 4, 5].map((index) => `ads${index}.example`);
  const site = await startSite(`<input><a href="/next">Next</a>${others.map((name) => `<img src="//${name}/x">`)}`);
  const host = site.host.replace("localhost", "shop.example");

  const { env, id, boundary, jobs } = await makePlace();
  const resolve = async () => ["127.0.0.1"];
  const sandbox = await openSandbox({ env, log: { warn() {} }, resolve });
  const tool = browserTool({ env: process.env, sandbox, jobs, distFolder: join(import.meta.dirname, "../../dist") });
  const run = new AbortController();
  onTestFinished(() => run.abort());

  const asked = [];
  async function ask(need) {
    if (need.approved || need.via) return { allowed: true, by: "person" };
    asked.push(need.host);
    return { allowed: false, by: "person" };
  }
  const hosts = { services: () => [], record() {} };
  const plan = (args) => tool.plan(args, { conversationId: id, boundary, hosts, allows: async ({ via }) => !!via });

  const opening = plan({ action: "open", url: `http://${host}/` });
  expect(opening.needs).toEqual([{ kind: "host", host }]);
  const { text } = await (await opening.prepare()).run({ id: "call", signal: run.signal, ask });

  expect(text).toContain('link "Next"');
  expect(text).toContain("the page wants many hosts");
  expect(others).toEqual(expect.arrayContaining(asked));
  expect(asked).toHaveLength(3);
  expect(plan({ action: "click", target: "Next" }).needs).toEqual([{ kind: "host", host }]);
  expect(plan({ action: "snapshot" }).needs).toEqual([{ kind: "own", host }]);
});

test("with no Chromium, the model is told how to get one", async () => {
  await using app = await startApp({
    env: { BELAY_CHROMIUM: "/missing/chromium" },
    script: [browser("open", { url: "localhost:3000" }), say("No browser.")],
  });
  await app.run(["--mode", "auto", "Look"]);
  expect(results(app)).toEqual([expect.stringMatching(/apt-get install chromium.*BELAY_CHROMIUM/)]);
});
