import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { WebSearch } from "../../src/host/tools/web-search/web-search.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";

const KEY = "a-key-for-searching";
const PAGE = { title: "Knots", url: "https://knots.example/a" };
const RESULTS = [
  { title: "Script", url: "javascript:alert(1)" },
  { ...PAGE, content: "Vec<T> & rope" },
];

async function stub(status, answer, headers = {}) {
  const requests = [];
  const { url } = await serve(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await json(request).catch(() => undefined) });
    response.writeHead(status, headers).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  return { url: new URL(url).origin, requests };
}

async function open(setup) {
  const app = await startApp();
  onTestFinished(() => app.close());
  const home = openHome(app.env);
  const search = new WebSearch({ home, settings: openSettings(home), env: {}, version: "1" });
  search.save(setup);
  return { search, home };
}

test.for([
  ["searxng", "/searx/", { results: RESULTS }, { url: "/searx/search?q=a+%26+b&format=json" }],
  [
    "brave",
    "/res/v1",
    { web: { results: [{ ...PAGE, description: "Vec&lt;T&gt; &amp; <strong>rope</strong>" }] } },
    { url: "/res/v1/web/search?q=a+%26+b&count=8&text_decorations=false", headers: { "x-subscription-token": KEY } },
  ],
  [
    "tavily",
    "/search",
    { results: RESULTS },
    { url: "/search", headers: { authorization: `Bearer ${KEY}` }, body: { query: "a & b", max_results: 8 } },
  ],
])("%s is asked as its API wants", async ([type, path, answer, request]) => {
  const { url, requests } = await stub(200, answer);
  const { search } = await open({ type, url: url + path, key: KEY });
  expect(await search.prepare("a & b").run()).toEqual([{ ...PAGE, snippet: "Vec<T> & rope" }]);
  expect(requests).toMatchObject([request]);
});

test.for([
  ["searxng", 403, "Forbidden", "Add json to search.formats"],
  ["searxng", 200, "<html>", "did not answer with search results"],
  ["searxng", 200, { results: [], unresponsive_engines: [["bing", "timeout"]] }, "engines failed: bing: timeout"],
  ["brave", 200, {}, "did not answer with search results"],
  ["brave", 302, "", "redirects elsewhere"],
  ["tavily", 401, KEY, "refused the key"],
])("%s answering %i %j fails with the cause", async ([type, status, answer, cause]) => {
  const { url, requests } = await stub(status, answer, { location: "/other" });
  const { search } = await open({ type, url, key: KEY });
  await expect(search.prepare("rope").run()).rejects.toThrow(cause);
  expect(requests).toHaveLength(1);
});

test("a stored key stays out of config.json, and is not sent to another address", async () => {
  const [one, other] = [await stub(200, {}), await stub(200, {})];
  const { search, home } = await open({ type: "brave", url: one.url, key: KEY });
  expect(search.save({ type: "brave", url: `${one.url}/` })).toMatchObject({ keyFrom: "stored" });
  expect(readFileSync(home.configFile, "utf8")).not.toContain(KEY);

  openSettings(home).update(() => [{ path: ["search", "url"], value: other.url }]);
  expect(() => search.prepare("rope")).toThrow("needs a key");
  search.remove();
  expect(readFileSync(home.credentialsFile, "utf8")).not.toContain(KEY);
});

test("the tool is offered once it is set up, asks in Default, and shows its sources and its host", async () => {
  const { url, requests } = await stub(200, { results: RESULTS });
  const search = () => call("web_search", { query: "knots" });
  await using app = await startApp({ script: [say("No"), search(), say("No"), search(), say("Done")] });
  await app.run(["Go"]);
  expect((await app.cli(["search", "set", "searxng", "--url", url])).code).toBe(0);

  await app.run(["Go"]);
  expect(app.model.requests[2].toolResults[0]).toContain("allow it with --allow web_search");
  expect(requests).toEqual([]);

  const { stderr } = await app.run(["--mode", "auto", "Go"]);
  expect(app.model.requests.slice(0, 2).map(({ tools }) => tools.includes("web_search"))).toEqual([false, true]);
  expect(app.model.requests[4].toolResults).toEqual([`1. Knots\n${PAGE.url}\nVec<T> & rope`]);
  expect(stderr).toContain(`Knots ${PAGE.url}`);
  expect(JSON.parse((await app.cli(["receipt", "--json"])).stdout).hosts).toEqual([new URL(url).host]);
});
