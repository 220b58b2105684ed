import { once } from "node:events";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { fetchTool } from "../../src/host/tools/fetch.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { fixture, open } from "../documents/bench.ts";
import { execution, hex, workbench } from "../tools/bench.ts";
import { html, openSite, redirect } from "./site.ts";

async function get(url, { env = {}, signal, parts, ...args } = {}) {
  const context = { boundary: workbench().boundary, allows: async () => true, hosts: { record() {} }, ...parts };
  const prepared = await fetchTool({ env, version: "1", jobs: { list: () => [] }, resolve: async () => [] })
    .plan({ url, ...args }, context)
    .prepare();
  return prepared.run(execution(signal));
}

const getPage = async (page, args) => get(`${(await openSite({ "/": page })).origin}/`, args);

test("HTML becomes text with whole links and table rows, unless it is wanted raw", async () => {
  const body = `<script>code()</script><h1>Prices &amp; more</h1><a href="/next">Next</a>
    <table><tr><th>Tea</th><td>3</td></tr><tr><th>Milk</th><td>4</td></tr></table>`;
  const { origin } = await openSite({ "/": html(body) });
  expect((await get(origin)).text).toBe(`Prices & more\n\nNext [${origin}/next]\nTea | 3 | \nMilk | 4 | `);
  expect((await get(origin, { raw: true })).text).toBe(body);
});

test.each(["application/pdf", "binary/octet-stream"])(
  "a document served as %s is read, and can be paged through",
  async (type) => {
    const bench = open("");
    const { origin } = await openSite({ "/": { body: fixture("contract.pdf"), "content-type": type } });
    const { text } = await get(origin, { parts: { boundary: bench.boundary, documents: bench.documents } });

    expect(text).toContain("Pay within ~~30~~60 days.");
    const path = /Saved as (.+), which/.exec(text)[1];
    expect(await bench.say("read", { path, page: 3 })).toMatch(/^--- Page 3 ---\n.*\nTwo columns/);
  },
);

test.each([
  ["the header", html(hex("d6d0cec4"), '; Charset="GBK"'), "中文"],
  ["a meta element", html(Buffer.from("<meta charset=windows-1252>caf\xe9", "latin1")), "café"],
  ["a byte-order mark", { body: Buffer.from("\uFEFFcafé", "utf16le"), "content-type": "text/plain" }, "café"],
  ["nothing", { body: '"<meta charset=gbk>é"', "content-type": "application/json" }, '"<meta charset=gbk>é"'],
])("an encoding named by %s is read", async (_, page, text) => {
  expect((await getPage(page)).text).toBe(text);
});

test.each([
  ["answered 500 Internal Server Error]\nOops", { status: 500, body: "Oops" }],
  ["video/mp4, not text", { body: "x", "content-type": "video/mp4" }],
  ["binary data", { body: "a\0b" }],
  ["larger than 5 MB", { body: gzipSync(Buffer.alloc(6 << 20, "a")), "content-encoding": "gzip" }],
  ["more than 10 times", redirect("/")],
  ["no valid http", redirect("data:,a")],
  ["other side closed", (response) => response.destroy()],
])("a failure says %j", async (words, page) => {
  expect(await getPage(page)).toMatchObject({ state: "failed", text: expect.stringContaining(words) });
});

test.each(["file:///a", "no address", "http://me:secret@127.0.0.1/"])("%s is refused before anyone is asked", (url) => {
  expect(() => fetchTool({ env: {}, version: "1" }).plan({ url }, {})).toThrow("The address");
});

test("a long page is cut for the model and saved whole", async () => {
  const body = "line\n".repeat(3000);
  const { text, outputFile } = await getPage({ body });
  expect(text).toContain("[Cut here");
  expect(readFileSync(outputFile, "utf8")).toBe(body);
});

test("Stop and the time limit each end a page that never finishes", async () => {
  const stop = new AbortController();
  const closed = [];
  const endless = (response) => {
    closed.push(once(response, "close"));
    response.write("start", () => stop.abort());
  };
  expect((await getPage(endless, { signal: stop.signal })).state).toBe("canceled");
  await closed[0];
  expect((await getPage(endless, { timeout: 0.2 })).text).toContain("within 0.2 seconds");
});

test("a proxy is used, and a public site cannot redirect to this machine", async () => {
  const local = await openSite({});
  const proxy = await openSite({ "http://site.test/": { body: "Hi" }, "http://site.test/in": redirect(local.origin) });
  const env = { HTTP_PROXY: proxy.origin };

  expect((await get("http://site.test/", { env })).text).toBe("Hi");
  expect((await get("http://site.test/in", { env })).text).toContain("may not lead to a private or loopback");
  expect(local.requests).toEqual([]);
});

test("approval is by host, and a redirect is followed only to an approved one", async () => {
  const other = await openSite({ "/page": html("<p>Arrived</p>") });
  const first = await openSite({ "/": redirect("/on"), "/on": redirect(`${other.origin}/page`) });
  const script = [first.origin, `${other.origin}/page`, first.origin].map((url) => call("fetch", { url }));
  await using app = await startApp({ script: [...script, say("Done")] });
  const id = await app.start("Go");

  const approval = await app.waitForApproval(id);
  expect(approval.items).toMatchObject([{ always: `connections to ${first.host}`, reasons: [{ code: "loopback" }] }]);
  expect(first.requests).toEqual([]);
  await app.answer(approval, "always");

  const { approvals } = await app.waitForSnapshot(id, ({ approvals: [next] }) => next && next.id !== approval.id);
  expect(app.model.requests[1].toolResults[0]).toContain(`${other.host} is not approved`);
  expect(other.requests).toEqual([]);
  await app.answer(approvals[0], "always");

  await app.waitForEnd(id);
  expect(app.model.requests[3].toolResults.slice(1)).toEqual([
    "Arrived",
    `[Redirected to ${other.origin}/page]\nArrived`,
  ]);
});
