import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { browserTool } from "../../src/host/tools/browser/browser.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { makePlace } from "../sandbox/place.ts";
import { browser, results, SHOP, startSite } from "./pages.ts";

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

test("once a denied file has appeared, not even an error quotes the page", async () => {
  await using app = await startApp({
    config: { rules: [{ tool: "read", match: "secret.html", decision: "deny" }] },
    files: { "a.html": "<p>Next</p><p>Next</p>" },
    script: [
      browser("open", { url: "a.html" }),
      () => {
        app.write({ "secret.html": "Private" });
        return browser("click", { target: "Next" });
      },
      say("Done."),
    ],
  });

  await app.run(["--mode", "auto", "Look"]);
  expect(results(app)[1]).toContain("a rule denies reading it");
  expect(results(app)[1]).not.toContain("Next");
});

test("once the person's own server is refused, its port is free for the conversation's", async () => {
  const { host, paths } = await startSite("Theirs");
  const listen = `.listen(${host.split(":")[1]}, "127.0.0.1", () => require("fs").writeFileSync("up", ""))`;
  await using app = await startApp({
    files: { "server.cjs": `require("http").createServer((_, response) => response.end("Ours"))${listen}` },
    script: [
      browser("open", { url: host }),
      bash("node server.cjs; touch up", { background: true }),
      bash("until [ -e up ]; do sleep 0.05; done"),
      browser("open", { url: host }),
      say("Done."),
    ],
  });

  await app.run(["--mode", "auto", "Look"]);
  expect(results(app)[0]).toContain(`--allow-host ${host}`);
  expect(results(app)[3]).toContain("Ours");
  expect(paths).toEqual([]);
});
