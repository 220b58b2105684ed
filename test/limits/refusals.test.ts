import { once } from "node:events";
import { mkdirSync, readdirSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { parsePage } from "../../src/host/addons/skills/checks.ts";
import { parseDocument } from "../../src/host/base/config/json-file.ts";
import { readSession } from "../../src/host/conversations/library/pi/session.ts";
import { cutOutput, MAX_BYTES, MAX_KEPT_BYTES, MAX_KEPT_FILES } from "../../src/host/tools/output.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, hang, read, reply, say } from "../../src/testkit/model-server/script.ts";
import { addConversation, makeHome, withStore } from "../store/home.ts";

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

test("files that are too long or too deep are refused with the place and the limit", () => {
  const config = (text) => parseDocument("config.json", text, z.unknown());
  expect(config(nested(100))).toHaveLength(1);
  expect(() => config(`\n${nested(100_000)}`)).toThrow("line 2, column 101: this is nested more than 100 levels deep");
  expect(() => config(`"${"x".repeat(2_000_000)}"`)).toThrow("past 2,000,000 characters");

  const skill = (value) => english(parsePage(`---\nname: ${value}\n---\n`).mistake.message);
  expect(skill("x".repeat(20_000))).toContain("longer than 20,000 characters");
  expect(skill(nested(9000))).toContain("nested too deeply");

  const entry = `{"type":"custom","id":"a","parentId":null,"data":${nested(3000)}}`;
  const session = `{"type":"session","version":3}\r\n\r\n \r${entry}`;
  expect(() => readSession(session)).toThrow("Line 4 of the file is nested more than 200 levels deep");
  withStore(makeHome(), (store) => {
    expect(() => store.entries.append(addConversation(store, "deep"), JSON.parse(entry))).toThrow("200 levels");
  });
});

test("a conversation's oldest saved output makes room for the newest", async () => {
  const folder = join(makeHome().root, "output");
  const save = (id) => cutOutput("x".repeat(MAX_BYTES + 1), { folder, id, keep: "ends" });
  function addFile(name, time, size) {
    writeFileSync(join(folder, name), "");
    // A hole, which takes no room on the disk.
    truncateSync(join(folder, name), size);
    utimesSync(join(folder, name), time, time);
  }

  mkdirSync(folder);
  for (const time of [1, 2, 3]) addFile(`large-${time}`, time, MAX_KEPT_BYTES / 2);
  await save("new");
  expect(readdirSync(folder)).toEqual(["large-2", "large-3", "new.txt"]);

  for (let index = 0; index < MAX_KEPT_FILES; index++) addFile(`small-${index}`, 10 + index, 0);
  await save("newer");
  expect(readdirSync(folder)).toHaveLength(MAX_KEPT_FILES + 1);
  expect(readdirSync(folder)).not.toContain("small-0");
});

/** The path says how it goes too far. */
async function serveMcp() {
  const tool = (name, more = {}) => ({ name, inputSchema: { type: "object", ...more } });
  const listings = {
    "/many": many(5001, (index) => tool(`t${index}`)),
    "/deep": [tool("nest", { examples: JSON.parse(nested(200)) })],
    "/long": [tool("long", { description: "x".repeat(33 * 2 ** 20) })],
    "/plain": [tool("dump")],
  };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "s", version: "1" },
      },
      "tools/list": { tools: listings[request.url] },
      "tools/call": {
        content: many(101, () => ({ type: "audio", mimeType: "audio/wav", data: "AAAA" })),
        structuredContent: { inner: JSON.parse(nested(200)) },
      },
    }[method];
    response.writeHead(id === undefined ? 202 : 200, { "content-type": "application/json" });
    response.end(id === undefined ? undefined : JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return (path, more) => ({
    url: `http://127.0.0.1:${server.address().port}${path}`,
    type: "http",
    waitSeconds: 30,
    ...more,
  });
}

test("what a client, a model, a server or a pipe sends past a limit is refused, and Belay goes on", async () => {
  const at = await serveMcp();
  const mcpServers = {
    many: at("/many"),
    deep: at("/deep"),
    spared: at("/deep", { disabledTools: ["nest"] }),
    long: at("/long"),
    plain: at("/plain"),
  };
  await using app = await startApp({ config: { mcpServers }, files: { "a.txt": "hi" } });

  const tooDeep = call("read", `{"path":"a.txt","more":${nested(3000)}}`);
  app.model.append(reply(tooDeep, call("x".repeat(5000)), call("mcp__plain__dump")), say("Done"));
  const id = await app.start("Go", { mode: "yolo" });
  const { messages } = await app.waitForEnd(id);
  const [deep, unknown, dump] = messages.find(({ type }) => type === "tool_group").content;
  expect(deep.resultDisplay).toContain("nested more than 100 levels deep");
  expect(unknown.name).toHaveLength(1000);
  expect(dump.resultDisplay).toMatch(/Left out: a result may have 100 files.*Structured content is left out/s);
  expect(messages.filter(({ type }) => type === "notice").map(({ content }) => content.content)).toEqual([
    expect.stringMatching(/server many .*5,001 tools, and a server may have 5,000/s),
    expect.stringMatching(/server deep .*tool nest has more than 100,000 characters or 100 levels/s),
    expect.stringMatching(/server long .*more than 32 MB/s),
  ]);

  app.model.append(reply(...many(513, () => read("a.txt"))));
  await app.send(id, "Again");
  const { runs } = await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome);
  expect(runs[1].failure.message).toContain("past 512 tool calls");

  app.model.append(hang());
  await app.send(id, "Wait");
  const params = { conversationId: id, queuedId: "short" };
  await app.api.sendMessage({ params, body: { id: "short", text: "x" } });
  for (const text of ["x".repeat(1_000_000), '",['.repeat(333_333)]) await app.send(id, text);
  await expect(app.send(id, "x")).rejects.toThrow("2,000,000 characters in all");
  await expect(app.api.changeQueued({ params, body: { text: "xx" } })).rejects.toThrow("2,000,000 characters in all");

  const create = (body) => app.api.createConversation({ body });
  await expect(create({ name: JSON.parse(nested(101)) })).rejects.toThrow("nested more than 100 levels deep");
  await expect(create({ name: many(50_001, () => 1) })).rejects.toThrow("more than 50,000 values");
  await expect(create({ workspace: "/a".repeat(3000) })).rejects.toThrow("4096");

  await Promise.all(many(256, () => app.connect()));
  await expect(app.connect()).rejects.toThrow("429");

  // Neither pipe is ever closed, so the refusal cannot have waited for the end.
  const [key, chat] = [["auth", "add", "local"], ["chat"]].map((args) => app.spawn(args, { stdin: null }));
  for (const command of [key, chat]) command.type("x".repeat(1_100_000));
  expect(await key.waitForExit()).toMatchObject({ code: 2, stderr: expect.stringContaining("8,192 characters") });
  expect(await chat.waitForExit()).toMatchObject({ code: 2, stderr: expect.stringContaining("too long") });
});
