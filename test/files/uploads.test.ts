import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MAX_UPLOAD_BYTES } from "../../src/protocol/conversations.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { read, reply, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";

let app: App;
const steps = [];

beforeAll(async () => {
  app = await startApp({ script: () => steps.shift() ?? reply(say("Done")) });
  await app.serve();
});
afterAll(() => app.close());

const folderOf = (id) => join(app.home, "conversations", id);
const arriving = () => readdirSync(join(app.home, "incoming")).filter((name) => name.endsWith(".part"));

function upload(conversationId, name, content = "x") {
  return app.api.upload({
    params: { conversationId },
    query: { name },
    body: { stream: new Blob([content]).stream() },
  });
}

function beginUpload(id, headers = {}) {
  const { origin, token } = app.address;
  const address = `${origin}/api/conversations/${id}/uploads?name=big.bin`;
  const sending = request(address, { method: "POST", headers: { authorization: `Bearer ${token}`, ...headers } });
  sending.on("error", () => {}).flushHeaders();
  return sending;
}

test("a file uploaded before its conversation exists reaches the agent, and can be removed only until it is sent", async () => {
  const id = randomUUID();
  const params = { conversationId: id };
  const [kept, dropped] = [await upload(id, "notes.txt", "first secret"), await upload(id, "notes.txt", "second")];
  expect([kept.name, dropped.name, dropped.sizeBytes]).toEqual(["notes.txt", "notes (2).txt", 6]);

  await app.api.removeUpload({ params, query: { path: dropped.path } });
  steps.push(reply(read(kept.path)));
  await app.start("Read it", { id, mode: "auto_edit", message: { text: "Read it", files: [kept.path] } });
  await app.waitForEnd(id);

  expect(JSON.stringify(app.model.requests.at(-1))).toContain("first secret");
  await expect(app.api.removeUpload({ params, query: { path: kept.path } })).rejects.toMatchObject({ status: 409 });
  for (const path of [
    join(app.home, "config.json"),
    `${dirname(kept.path)}/..`,
    `${dirname(kept.path)}/../../../config.json`,
  ]) {
    await expect(app.api.removeUpload({ params, query: { path } })).rejects.toMatchObject({ status: 404 });
  }
  expect(readdirSync(dirname(kept.path))).toEqual(["notes.txt"]);
});

test("any name becomes a harmless file name, and files of one name that arrive together all survive", async () => {
  const { id } = await app.api.createConversation({ body: {} });
  const names = [
    "../../config.json",
    "C:\\Users\\a.txt",
    "..",
    "",
    "-rf",
    "a\0b\nc",
    "gpj\u202e.exe",
    "CON",
    "a.txt",
    "a.txt",
  ];
  names.push(`${"报".repeat(300)}.pdf`, `a.${"😀".repeat(300)}`, "季度 报告.xlsx");

  const uploads = await Promise.all(names.map((name, index) => upload(id, name, String(index))));

  for (const [index, { path, name }] of uploads.entries()) {
    expect(path).toBe(join(folderOf(id), "uploads", name));
    expect(name).not.toMatch(/^-|[\p{C}\\/]/u);
    expect(readFileSync(path, "utf8")).toBe(String(index));
  }
  expect(uploads.at(-3).name).toMatch(/^报+\.pdf$/);
  expect(uploads.at(-1).name).toBe("季度 报告.xlsx");
});

test.each([
  ["is announced", { "content-length": MAX_UPLOAD_BYTES }, 0],
  ["only shows as it arrives", {}, MAX_UPLOAD_BYTES],
])(
  "an upload whose size of 100 MiB %s is refused before it ends, and leaves nothing",
  async (_, headers, sentBytes) => {
    const id = randomUUID();
    const sending = beginUpload(id, headers);
    sending.write(Buffer.alloc(sentBytes));

    const [response] = await once(sending, "response");

    expect(response.statusCode).toBe(413);
    expect((await json(response)).error.message).toBe("big.bin is too large: an upload must be under 100 MiB.");
    expect([existsSync(folderOf(id)), arriving()]).toEqual([false, []]);
  },
);

test.each([{ "content-length": 1000 }, {}])("a connection that breaks leaves nothing (%o)", async (headers) => {
  const id = randomUUID();
  const sending = beginUpload(id, headers);
  sending.write("the start");
  await waitFor("the upload to begin", () => arriving().length === 1);

  sending.destroy();

  await waitFor("the part to go", () => arriving().length === 0);
  expect(existsSync(folderOf(id))).toBe(false);
});

test("a message with over 1,000 files is refused, and sending still works", async () => {
  const id = randomUUID();
  const { path } = await upload(id, "a.txt");
  const start = (count) => app.start("Go", { id, message: { text: "Go", files: Array(count).fill(path) } });

  await expect(start(1001)).rejects.toThrow(/Files.*1000/);
  await start(1000);

  expect((await app.waitForEnd(id)).conversation.status).toBe("finished");
});

test("a start sweeps old uploads that never became a conversation, and nothing else", async () => {
  const [abandoned, started, recent, withWork] = [randomUUID(), randomUUID(), randomUUID(), randomUUID()];
  const uploads = await Promise.all([abandoned, started, recent, withWork].map((id) => upload(id, "a.txt")));
  await app.api.createConversation({ body: { id: started } });
  mkdirSync(join(folderOf(withWork), "workspace"));
  writeFileSync(join(app.home, "incoming", "crashed.part"), "half");
  for (const name of [abandoned, started, withWork, "crashed.part"]) utimesSync(join(app.home, "incoming", name), 1, 1);

  await app.restart();

  expect(uploads.map(({ path }) => existsSync(path))).toEqual([false, true, true, true]);
  expect(arriving()).toEqual([]);
  for (const id of [recent, withWork]) await app.api.createConversation({ body: { id } });
});
